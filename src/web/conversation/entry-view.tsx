import type { VNode } from "preact";
import { isFields, showValue } from "../../formats/text/json-values.js";
import { oneLine } from "../../formats/text/one-line.js";
import { type Entry, hasFailed } from "../../formats/transcripts/entries.js";
import type { ToolCall, ToolResult } from "../../formats/transcripts/items.js";
import { asTyped, summarise } from "../../formats/transcripts/tool-summary.js";
import { legible } from "../lib/printable.js";
import { Fold } from "../ui/collapsible.js";
import { JsonTree } from "../ui/json-tree.js";
import { Prose } from "../ui/markdown.js";
import { Code } from "../ui/text.js";
import { Some } from "../ui/truncated-list.js";

const EDIT_SIDES = new Map([
  ["old_string", "before"],
  ["new_string", "after"],
]);

function Arguments({ input }: { input: unknown }): VNode {
  const fields: [string, unknown][] = isFields(input)
    ? Object.entries(input).map(([name, value]) => [name, name === "command" ? asTyped(value) : value])
    : [["input", input]];
  return (
    <Some of={fields} step={20}>
      {([name, value]) => (
        <div class={`tool-field ${EDIT_SIDES.get(name) ?? ""}`} key={name}>
          <span>{legible(oneLine(name, 40))}</span>
          <div>
            {typeof value === "object" ? <JsonTree value={value} /> : <Code text={showValue(value)} lines={12} />}
          </div>
        </div>
      )}
    </Some>
  );
}

function Tool({ call, result }: { call?: ToolCall; result?: ToolResult }): VNode {
  const summary = (
    <>
      <span class="tool-name">{legible(oneLine(call?.name ?? result?.name ?? "Result", 60))}</span>
      <span class="gist mono">{legible(call ? summarise(call.input) : oneLine(result?.text ?? ""))}</span>
      {result?.failed && <span class="badge bad">failed</span>}
      {!result && <span class="badge">no result</span>}
    </>
  );
  return (
    <Fold class="tool" summary={summary} startOpen={result?.failed}>
      {() => (
        <>
          {call && <Arguments input={call.input} />}
          {result && (
            <div class="tool-field tool-result">
              <span>{result.failed ? "error" : "result"}</span>
              <div>
                <Code text={result.text.trimEnd() || "(empty)"} lines={16} />
              </div>
            </div>
          )}
        </>
      )}
    </Fold>
  );
}

function labelled(label: string, gist: string): VNode {
  return (
    <>
      <span class="aside-label">{legible(oneLine(label, 60))}</span>
      <span class="gist">{legible(oneLine(gist).replace(/\*\*|`/g, ""))}</span>
    </>
  );
}

function Body({ entry: { item, result } }: { entry: Entry }): VNode {
  switch (item.kind) {
    case "message":
      return <Prose text={item.text} />;
    case "aside":
      return <Fold summary={labelled(item.label, item.text)}>{() => <Prose text={item.text} />}</Fold>;
    case "call":
      return <Tool call={item} result={result} />;
    case "result":
      return <Tool result={item} />;
    case "notice":
      return <p class="notice">{legible(oneLine(item.text, 600))}</p>;
    case "event":
      return <Fold summary={labelled(item.label, "")}>{() => <JsonTree value={item.value} />}</Fold>;
    case "raw":
      return (
        <>
          {item.fault && <span class="badge warn">{item.fault}</span>}
          <Code text={item.text} lines={4} />
        </>
      );
  }
}

export function EntryView({ entry }: { entry: Entry }): VNode {
  const { item, isNew } = entry;
  const role = item.kind === "message" ? item.role : undefined;
  const marks = [role === "user" && "from-user", isNew && "new", hasFailed(entry) && "failed"].filter(Boolean);
  return (
    <li class={`entry entry-${item.kind} ${marks.join(" ")}`} data-key={entry.key} tabIndex={-1}>
      <span class="entry-role">
        {isNew && <span class="visually-hidden">New: </span>}
        {role && legible(oneLine(role, 24))}
      </span>
      <div class="entry-body">
        <Body entry={entry} />
      </div>
    </li>
  );
}
