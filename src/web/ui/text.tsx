import type { ComponentChildren, VNode } from "preact";
import { useState } from "preact/hooks";
import { count } from "../lib/numbers.js";
import { legible } from "../lib/printable.js";

interface ClippedProps {
  text: string;
  /** How many lines to start with. */
  lines: number;
  children: (shown: string) => ComponentChildren;
}

const LINE_CHARACTERS = 120;

/** Shows the start of a text, and more on request: laying out 13 MB at once would freeze the page. */
export function Clipped({ text, lines, children }: ClippedProps): VNode {
  const [most, setMost] = useState(lines);
  const start = text
    .slice(0, most * LINE_CHARACTERS)
    .split("\n", most)
    .join("\n");
  const shown = text.length - start.length < LINE_CHARACTERS ? text : start;
  return (
    <>
      {children(legible(shown.length < text.length ? `${shown}…` : text))}
      {shown.length < text.length && (
        <button type="button" class="link more" onClick={() => setMost(most + 1000)}>
          Show more ({count(text.length - shown.length, "character")})
        </button>
      )}
    </>
  );
}

export function Code({ text, lines = 24 }: { text: string; lines?: number }): VNode {
  return (
    <Clipped text={text} lines={lines}>
      {(shown) => <pre>{shown}</pre>}
    </Clipped>
  );
}
