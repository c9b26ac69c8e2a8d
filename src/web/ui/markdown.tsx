import type { ComponentChildren, VNode } from "preact";
import { TruncatedText } from "./truncated-text.js";

/**
 * Matches a code span, bold text or a heading. Splitting by it puts the matches at the odd indexes. Asterisks count as
 * bold only around whole words, so that those of `2**8 + 3**2`, `f(**a, **b)` or a glob stay.
 */
const INLINE_SYNTAX =
  /(`[^`\n]{1,300}`|(?<![^\s(["'“‘])\*\*(?![\s/])[^*\n]{1,300}(?<![\s/,(])\*\*(?![\p{L}\p{N}*(/])|^#{1,4} .{1,200}$)/mu;
/**
 * Matches a fenced code block, which may be unclosed, or a table. Splitting by it puts the matches at the odd indexes.
 */
const BLOCK_SYNTAX =
  /(^ {0,4}```[^\n]*\n[\s\S]*?(?:^ {0,4}```[ \t]*$|(?![\s\S]))|^\|.*\|[ \t]*\n\|[-|: ]+\|[ \t]*(?:\n|$)(?:\|.*\|[ \t]*(?:\n|$))*)/m;

function renderInline(text: string): ComponentChildren {
  return text.split(INLINE_SYNTAX).map((piece, index) => {
    if (index % 2 === 0) return piece;
    if (piece.startsWith("`")) return <code key={index}>{piece.slice(1, -1)}</code>;
    // A heading keeps its `#`, since the line may as well be a comment in code.
    const isHeading = piece.startsWith("#");
    return <strong key={index}>{isHeading ? piece : renderInline(piece.slice(2, -2))}</strong>;
  });
}

function renderTable(text: string, key: number): VNode {
  const lines = text.trim().split("\n");
  const [headings = [], ...rows] = lines.toSpliced(1, 1).map((line) =>
    line
      .trim()
      .slice(1, -1)
      .split(/(?<!\\)\|/),
  );
  return (
    <table key={key}>
      <tr>
        {headings.map((cell, column) => (
          <th key={column}>{renderInline(cell.trim())}</th>
        ))}
      </tr>
      {rows.map((cells, row) => (
        <tr key={row}>
          {cells.map((cell, column) => (
            <td key={column}>{renderInline(cell.trim())}</td>
          ))}
        </tr>
      ))}
    </table>
  );
}

function renderBlocks(text: string): ComponentChildren {
  return text.split(BLOCK_SYNTAX).map((piece, index) => {
    if (index % 2 === 0) return piece.trim() && <p key={index}>{renderInline(piece.replace(/^\n+/, "").trimEnd())}</p>;
    if (piece.startsWith("|")) return renderTable(piece, index);
    return <pre key={index}>{piece.replace(/^ *```.*\n|```[ \t]*$/g, "").trimEnd()}</pre>;
  });
}

/**
 * Shows a message with Markdown's code, tables, headings and bold text styled. Links, images and HTML are shown as they
 * were typed, because stored text must not be able to run a script or make a request.
 */
export function Markdown({ text }: { text: string }): VNode {
  return (
    <div class="prose">
      <TruncatedText text={text} lines={30}>
        {renderBlocks}
      </TruncatedText>
    </div>
  );
}
