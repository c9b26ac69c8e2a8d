import type { ComponentChildren, VNode } from "preact";
import { useState } from "preact/hooks";
import { formatCount } from "../lib/numbers.js";
import { printable } from "../lib/printable.js";

interface TruncatedTextProps {
  text: string;
  /** How many lines are shown before the person asks for more. */
  lines: number;
  children: (shown: string) => ComponentChildren;
}

/** The characters allowed for each line that is shown, so that a text with few line breaks is shortened too. */
const LINE_CHARACTERS = 120;

/**
 * Shows the start of a text, and a button that shows more. Laying out megabytes of text at once would freeze the page.
 */
export function TruncatedText({ text, lines, children }: TruncatedTextProps): VNode {
  const [maxLines, setMaxLines] = useState(lines);
  const start = text
    .slice(0, maxLines * LINE_CHARACTERS)
    .split("\n", maxLines)
    .join("\n");
  const shown = text.length - start.length < LINE_CHARACTERS ? text : start;
  return (
    <>
      {children(printable(shown.length < text.length ? `${shown}…` : text))}
      {shown.length < text.length && (
        <button type="button" class="link more" onClick={() => setMaxLines(maxLines + 1000)}>
          Show more ({formatCount(text.length - shown.length, "character")})
        </button>
      )}
    </>
  );
}

export function Code({ text, lines = 24 }: { text: string; lines?: number }): VNode {
  return (
    <TruncatedText text={text} lines={lines}>
      {(shown) => <pre>{shown}</pre>}
    </TruncatedText>
  );
}
