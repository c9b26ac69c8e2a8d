import type { VNode } from "preact";
import { findDifferences, type Piece } from "../lib/differences.js";
import { MarkedText } from "./marked-text.js";
import { TruncatedList } from "./truncated-list.js";

/** For each line that replaces another, or is replaced by one: the index of that other line. */
function pairLines(lines: string[]): Map<number, number> {
  const partners = new Map<number, number>();
  let unpaired: number[] = [];
  for (const [index, [sign]] of lines.entries()) {
    const removed = sign === "+" ? unpaired.shift() : undefined;
    if (removed !== undefined) partners.set(index, removed).set(removed, index);
    else if (sign === "-") unpaired.push(index);
    else if (sign !== "\\") unpaired = [];
  }
  return partners;
}

function piecesOf(line: string, partner: string | undefined): Piece[] {
  if (partner === undefined) return [{ text: line.slice(1).replace(/\r$/, ""), differs: false }];
  const [text, other] = [line.slice(1), partner.slice(1)];
  return line.startsWith("-") ? findDifferences(text, other)[0] : findDifferences(other, text)[1];
}

/** Shows the lines of a unified diff. Where one line replaces another, what differs between them is marked. */
export function Patch({ lines }: { lines: string[] }): VNode {
  const partners = pairLines(lines);
  const renderLine = (line: string, index: number): VNode => {
    const Line = line.startsWith("+") ? "ins" : line.startsWith("-") ? "del" : "span";
    return (
      <Line key={index} class={line.startsWith("@@") ? "hunk" : undefined}>
        {line[0]}
        <MarkedText pieces={piecesOf(line, lines[partners.get(index) ?? -1])} />
      </Line>
    );
  };
  return (
    <div class="patch">
      <TruncatedList of={lines} step={300}>
        {renderLine}
      </TruncatedList>
    </div>
  );
}
