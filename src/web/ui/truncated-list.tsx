import type { VNode } from "preact";
import { useState } from "preact/hooks";

interface TruncatedListProps<Value> {
  of: Value[];
  /** How many values are shown at first. Each press of the button shows four times as many. */
  step?: number;
  /** The element to put the values in, if they are items of a list. */
  as?: "ol";
  children: (value: Value, index: number) => VNode;
}

/**
 * Renders the first values of a list, and a button that shows more, so that a very long list cannot freeze the page.
 */
export function TruncatedList<Value>({ of, step = 100, as: List, children }: TruncatedListProps<Value>): VNode {
  const [shown, setShown] = useState(step);
  const items = of.slice(0, shown).map(children);
  return (
    <>
      {List ? <List>{items}</List> : items}
      {of.length > shown && (
        <button type="button" class="link more" onClick={() => setShown(shown * 4)}>
          Show more ({(of.length - shown).toLocaleString("en")} left)
        </button>
      )}
    </>
  );
}
