import type { VNode } from "preact";
import { isObject, valueToText } from "../../formats/text/json-values.js";
import { oneLine } from "../../formats/text/one-line.js";
import { type Entry, hasFailed } from "../../formats/transcripts/entries.js";
import type { ToolCall, ToolResult } from "../../formats/transcripts/items.js";
import { asCommandLine, summariseToolInput } from "../../formats/transcripts/tool-summary.js";
import { printable } from "../lib/printable.js";
import { Collapsible } from "../ui/collapsible.js";
import { JsonTree } from "../ui/json-tree.js";
import { Markdown } from "../ui/markdown.js";
import { TruncatedList } from "../ui/truncated-list.js";
import { Code, TruncatedText } from "../ui/truncated-text.js";

/** The CSS classes that colour the two arguments of an edit like the two sides of a diff. */
const EDIT_ARGUMENT_CLASSES = new Map([
  ["old_string", "before"],
  ["new_string", "after"],
]);

function Arguments({ input }: { input: unknown }): VNode {
  const fields: [string, unknown][] = isObject(input)
    ? Object.entries(input).map(([name, value]) => [name, name === "command" ? asCommandLine(value) : value])
    : [["input", input]];
  return (
    <TruncatedList of={fields} step={20}>
      {([name, value]) => (
        <div class={`tool-field ${EDIT_ARGUMENT_CLASSES.get(name) ?? ""}`} key={name}>
          <span>{printable(oneLine(name, 40))}</span>
          <div>
            {typeof value === "object" ? <JsonTree value={value} /> : <Code text={valueToText(value)} lines={12} />}
          </div>
        </div>
      )}
    </TruncatedList>
  );
}

function ToolView({
  call,
  result,
  isCurrent,
  reachesEnd,
}: { call?: ToolCall; result?: ToolResult } & Omit<EntryProps, "entry">): VNode {
  const summary = (
    <>
      <span class="tool-name">{printable(oneLine(call?.name ?? result?.name ?? "Result", 60))}</span>
      <span class="item-preview mono">
        {printable(call ? summariseToolInput(call.input) : oneLine(result?.text ?? ""))}
      </span>
      {result?.failed && <span class="badge bad">failed</span>}
      {!result && reachesEnd && <span class="badge">no result</span>}
    </>
  );
  return (
    <Collapsible class="tool" summary={summary} startOpen={isCurrent || result?.failed}>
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
    </Collapsible>
  );
}

function labelAndPreview(label: string, preview: string): VNode {
  return (
    <>
      <span class="aside-label">{printable(oneLine(label, 60))}</span>
      <span class="item-preview">{printable(oneLine(preview))}</span>
    </>
  );
}

interface EntryProps {
  entry: Entry;
  /** True for the entry that the person has gone to. It is unfolded. */
  isCurrent?: boolean;
  /** True if all that follows the entry is shown too. Only then is a call that lacks its result known to have none. */
  reachesEnd?: boolean;
}

function EntryBody({ entry: { item, result }, isCurrent, reachesEnd }: EntryProps): VNode {
  switch (item.kind) {
    case "message":
      return <Markdown text={item.text} />;
    case "aside":
      return (
        <Collapsible summary={labelAndPreview(item.label, item.text)} startOpen={isCurrent}>
          {() => <Markdown text={item.text} />}
        </Collapsible>
      );
    case "call":
      return <ToolView call={item} result={result} isCurrent={isCurrent} reachesEnd={reachesEnd} />;
    case "result":
      return <ToolView result={item} isCurrent={isCurrent} />;
    case "notice":
      return (
        <TruncatedText text={item.text} lines={5}>
          {(shown) => <p class="notice">{shown}</p>}
        </TruncatedText>
      );
    case "event":
      return (
        <Collapsible summary={labelAndPreview(item.label, "")}>{() => <JsonTree value={item.value} />}</Collapsible>
      );
    case "raw":
      return (
        <>
          {item.warning && <span class="badge warn">{item.warning}</span>}
          <Code text={item.text} lines={4} />
        </>
      );
  }
}

export function EntryView({ entry, isCurrent, reachesEnd }: EntryProps): VNode {
  const { item, isNew } = entry;
  const role = item.kind === "message" ? item.role : undefined;
  const classes = [role === "user" && "from-user", isNew && "new", hasFailed(entry) && "failed"].filter(Boolean);
  return (
    <li class={`entry entry-${item.kind} ${classes.join(" ")}`} aria-current={isCurrent || undefined}>
      <span class="entry-role">
        {isNew && <span class="visually-hidden">New: </span>}
        {role && printable(oneLine(role, 24))}
      </span>
      <div class="entry-body">
        <EntryBody key={isCurrent} entry={entry} isCurrent={isCurrent} reachesEnd={reachesEnd} />
      </div>
    </li>
  );
}
