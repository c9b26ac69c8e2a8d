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
