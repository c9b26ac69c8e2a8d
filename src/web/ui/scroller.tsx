import type { ComponentChildren, Ref, VNode } from "preact";

interface ScrollerProps {
  label: string;
  class?: string;
  /** Set for a box that opens at its end, and not at its start. */
  opensAtEnd?: boolean;
  box?: Ref<HTMLElement>;
  children: ComponentChildren;
}

/** Within this many pixels of where a box opens, the person has not scrolled away. */
const SLACK = 30;

/** Whether a `Scroller` is scrolled to where it opened. */
export function isWhereItOpened(box: HTMLElement): boolean {
  const distance = "opensAtEnd" in box.dataset ? box.scrollHeight - box.clientHeight - box.scrollTop : box.scrollTop;
  return distance <= SLACK;
}

/** A box that scrolls, by keyboard too. */
export function Scroller({ label, class: className = "", opensAtEnd, box, children }: ScrollerProps): VNode {
  return (
    // biome-ignore lint/a11y/noNoninteractiveTabindex: a box must take the focus for the arrow keys to scroll it
    <section class={`scroll ${className}`} aria-label={label} tabIndex={0} data-opens-at-end={opensAtEnd} ref={box}>
      {children}
    </section>
  );
}
