import type { VNode } from "preact";
import { useState } from "preact/hooks";

interface TruncatedListProps<Value> {
  of: Value[];
  /** How many values are shown at first. Each press of the button shows four times as many. */
  step?: number;
  children: (value: Value, index: number) => VNode;
}

/**
 * Renders the first values of a list, and a button that shows more, so that a very long list cannot freeze the page.
 */
export function TruncatedList<Value>({ of, step = 100, children }: TruncatedListProps<Value>): VNode {
  const [shown, setShown] = useState(step);
  return (
    <>
      {of.slice(0, shown).map(children)}
      {of.length > shown && (
        <button type="button" class="link more" onClick={() => setShown(shown * 4)}>
          Show more ({(of.length - shown).toLocaleString("en")} left)
        </button>
      )}
    </>
  );
}
