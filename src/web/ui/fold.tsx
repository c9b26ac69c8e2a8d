import type { ComponentChildren, VNode } from "preact";
import { useState } from "preact/hooks";
import { Icon } from "./icon.js";

interface FoldProps {
  summary: ComponentChildren;
  /** Called only while it is open, so that what is folded away costs nothing. */
  children: () => ComponentChildren;
  class?: string;
  startOpen?: boolean;
}

export function Fold({ summary, children, class: className = "", startOpen = false }: FoldProps): VNode {
  const [open, setOpen] = useState(startOpen);
  return (
    <details class={`fold ${className}`} open={open} onToggle={(event) => setOpen(event.currentTarget.open)}>
      <summary>
        <Icon name="chevron" />
        {summary}
      </summary>
      {open && <div class="fold-body">{children()}</div>}
    </details>
  );
}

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
