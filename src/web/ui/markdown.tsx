import type { ComponentChildren, VNode } from "preact";
import { Clipped } from "./text.js";

const INLINE = /(`[^`\n]{1,300}`|\*\*[^*\n]{1,300}\*\*|^#{1,4} .{1,200}$)/m;
const BLOCK = /(^ {0,4}```[^\n]*\n[\s\S]*?(?:^ {0,4}```[ \t]*$|(?![\s\S]))|(?:^\|.*\|[ \t]*(?:\n|$)){2,})/m;

function inline(text: string): ComponentChildren {
  return text.split(INLINE).map((piece, index) => {
    if (index % 2 === 0) return piece;
    if (piece.startsWith("`")) return <code key={index}>{piece.slice(1, -1)}</code>;
    return (
      <strong key={index}>{inline(piece.startsWith("#") ? piece.replace(/^#+ /, "") : piece.slice(2, -2))}</strong>
    );
  });
}

function table(text: string, key: number): VNode {
  const lines = text.trim().split("\n");
  const [head = [], ...rows] = lines
    .filter((line) => !/^[-|:\s]+$/.test(line))
    .map((line) =>
      line
        .trim()
        .slice(1, -1)
        .split(/(?<!\\)\|/),
    );
  return (
    <table key={key}>
      <tr>
        {head.map((cell, column) => (
          <th key={column}>{inline(cell.trim())}</th>
        ))}
      </tr>
      {rows.map((cells, row) => (
        <tr key={row}>
          {cells.map((cell, column) => (
            <td key={column}>{inline(cell.trim())}</td>
          ))}
        </tr>
      ))}
    </table>
  );
}

function blocks(text: string): ComponentChildren {
  return text.split(BLOCK).map((piece, index) => {
    if (index % 2 === 0) return piece.trim() && <p key={index}>{inline(piece.replace(/^\n+/, "").trimEnd())}</p>;
    if (piece.startsWith("|")) return table(piece, index);
    return <pre key={index}>{piece.replace(/^ *```.*\n|```[ \t]*$/g, "").trimEnd()}</pre>;
  });
}

/** A message. Markdown's code, tables and emphasis are styled; links, images and HTML stay the text that they are. */
export function Prose({ text }: { text: string }): VNode {
  return (
    <div class="prose">
      <Clipped text={text} lines={30}>
        {blocks}
      </Clipped>
    </div>
  );
}
