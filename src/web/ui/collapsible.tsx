import type { ComponentChildren, VNode } from "preact";
import { useState } from "preact/hooks";
import { Icon } from "./icon.js";

interface CollapsibleProps {
  summary: ComponentChildren;
  /** Renders the body. It is called only while the section is open, so a closed section renders and loads nothing. */
  children: () => ComponentChildren;
  class?: string;
  startOpen?: boolean;
}

/** A section that opens and closes when its summary is clicked. */
export function Collapsible({ summary, children, class: className = "", startOpen = false }: CollapsibleProps): VNode {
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
