import type { VNode } from "preact";
import { printable } from "../lib/printable.js";
import { TruncatedList } from "../ui/truncated-list.js";

const MAX_LINE_CHARACTERS = 2000;

function renderLine(text: string, index: number): VNode {
  const shown = printable(text.length > MAX_LINE_CHARACTERS ? `${text.slice(0, MAX_LINE_CHARACTERS)}…` : text);
  if (text.startsWith("+")) return <ins key={index}>{shown}</ins>;
  if (text.startsWith("-")) return <del key={index}>{shown}</del>;
  return (
    <span key={index} class={text.startsWith("@@") ? "hunk" : ""}>
      {shown}
    </span>
  );
}

/** Shows the lines of a unified diff. */
export function Patch({ lines }: { lines: string[] }): VNode {
  return (
    <div class="patch">
      <TruncatedList of={lines} step={300}>
        {renderLine}
      </TruncatedList>
    </div>
  );
}
