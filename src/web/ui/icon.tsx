import type { VNode } from "preact";

/** The SVG path of each icon, drawn as a stroke on a 16 by 16 grid. */
const PATHS = {
  back: "M10 3 5 8l5 5",
  chevron: "m6 4 4 4-4 4",
  close: "m4 4 8 8M12 4l-8 8",
  compare: "M2 5h11m-2.5-2.5L13 5l-2.5 2.5M14 11H3m2.5-2.5L3 11l2.5 2.5",
  copy: "M5.5 5.5h8v8h-8zM10.5 3V2.5h-8v8H3",
  down: "m4 6 4 4 4-4",
  download: "M8 2v8.5M4.5 7 8 10.5 11.5 7M3 13.5h10",
  fork: "M4.5 14V2M4.5 11c0-4 7-2 7-7M9.5 5.5l2-2 2 2",
  pin: "M5.5 2h5M6.5 2v4L4 9.5h8L9.5 6V2M8 9.5V14",
  restore: "M2.5 3v3.5H6M2.8 6.5A5.3 5.3 0 1 1 3 10.5",
  search: "M7 2.5a4.5 4.5 0 1 0 0 9 4.5 4.5 0 0 0 0-9ZM10.5 10.5 14 14",
  share: "M8 10V2M5 4.8 8 2l3 2.8M3 8.5v5h10v-5",
  swap: "M5 13V3M2.5 5.5 5 3l2.5 2.5M11 3v10m-2.5-2.5L11 13l2.5-2.5",
  trash: "M2.5 4.5h11M6 4.5v-2h4v2M4 4.5l.6 9h6.8l.6-9",
  up: "m4 10 4-4 4 4",
} as const;
export type IconName = keyof typeof PATHS;

export function Icon({ name }: { name: IconName }): VNode {
  return (
    <svg class={`icon icon-${name}`} viewBox="0 0 16 16" aria-hidden="true">
      <path d={PATHS[name]} />
    </svg>
  );
}

export function Logo(): VNode {
  return (
    <svg class="logo" viewBox="0 0 24 24" aria-hidden="true">
      <rect x="9" y="2.5" width="7.5" height="5" rx="2.5" />
      <rect x="5" y="9" width="13" height="5.5" rx="2.75" />
      <rect x="3" y="16" width="18" height="6" rx="3" />
    </svg>
  );
}
