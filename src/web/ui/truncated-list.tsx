import type { VNode } from "preact";
import { useState } from "preact/hooks";

interface SomeProps<Value> {
  of: Value[];
  step?: number;
  children: (value: Value, index: number) => VNode;
}

/** The start of a list of any length, with a button for more. */
export function Some<Value>({ of, step = 100, children }: SomeProps<Value>): VNode {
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
