import type { EntryChange, PartDiff, ValueChange } from "../../../client/index.js";
import { oneLine } from "../../../formats/text/one-line.js";
import { pathSteps } from "../../../formats/text/value-path.js";
import type { Item } from "../../../formats/transcripts/items.js";
import { summariseToolInput } from "../../../formats/transcripts/tool-summary.js";
import type { ConversationDiff } from "../../actions/conversation-diff.js";
import type { Comparison } from "../../actions/diff.js";
import { formatBytes, plural } from "../../base/text.js";
import type { VolumeDiff } from "../../workspace/stored/diff.js";

/** A part that is in `conversations` is shown as messages and tool calls, and not as its lines. */
export function describeComparison(
  { fields, vars, volumes, parts, workspaces, truncated }: Comparison,
  conversations?: Map<string, ConversationDiff>,
): string[] {
  const sections = Object.entries({ fields, vars, volumes }).filter(([, changes]) => changes.length > 0);
  return [
    ...sections.flatMap(([title, changes]) => [title, ...changes.map(describeValue)]),
    ...parts.flatMap((part) => describePart(part, conversations?.get(part.name))),
    ...describeWorkspaceDiffs(workspaces),
    ...(truncated ? ["Not every change is listed."] : []),
  ];
}

const SIGNS = { added: "+", removed: "-", changed: "~" };

function describeValue({ change, path, before, after }: ValueChange): string {
  const values = [before, after].filter((value) => value !== undefined).join(" -> ");
  return `  ${SIGNS[change]} ${pathSteps(path) || "."}: ${values}`;
}

function describeEntry({ before, after, changes, moreChanges }: EntryChange): string[] {
  if (after && changes?.length)
    return [
      `  ~ the entry at byte ${after.offset}`,
      ...changes.map((change) => `  ${describeValue(change)}`),
      ...(moreChanges ? ["    (and more in this entry)"] : []),
    ];
  return Object.entries({ "-": before, "+": after }).flatMap(([sign, entry]) =>
    entry ? [`  ${sign} ${entry.notUtf8 ? "(not UTF-8) " : entry.invalid ? "(not JSON) " : ""}${entry.text}`] : [],
  );
}

const describeConversation = ({ removed, added }: ConversationDiff): string[] => [
  ...removed.map((item) => `  - ${describeItem(item)}`),
  ...added.map((item) => `  + ${describeItem(item)}`),
];

const LONGEST_MESSAGE = 1000;

function describeItem(item: Item): string {
  switch (item.kind) {
    case "message":
      return `${item.role}: ${oneLine(item.text, LONGEST_MESSAGE)}`;
    case "call":
      return `call ${item.name}: ${summariseToolInput(item.input)}`;
    case "result":
    case "notice":
      return `${item.failed ? "error" : item.kind}: ${oneLine(item.text)}`;
    case "aside":
      return `${item.label.toLowerCase()}: ${oneLine(item.text)}`;
    case "event":
      return item.label;
    case "raw":
      return item.text;
  }
}

function describePart(
  { name, change, before, after, counts, changes, entries, patch, patchOffset, format, cut }: PartDiff,
  conversation: ConversationDiff | undefined,
): string[] {
  const sizes = [before, after].flatMap((side) => (side ? [formatBytes(side.size)] : [])).join(" -> ");
  const tally = Object.entries(counts ?? {}).flatMap(([kind, count]) => (count > 0 ? [`${count} ${kind}`] : []));
  return [
    `part ${name}: ${change === "unknown" ? "too large to compare" : change}, ${sizes}${tally.length > 0 ? `; entries: ${tally.join(", ")}` : ""}`,
    ...(format === "binary" && !conversation ? ["  (binary, or text that is not UTF-8)"] : []),
    ...(conversation
      ? describeConversation(conversation)
      : [...(changes?.map(describeValue) ?? []), ...(entries?.flatMap(describeEntry) ?? [])]),
    ...(patchOffset ? [`  (lines are counted from byte ${patchOffset})`] : []),
    ...(patch ? patch.replace(/\n$/, "").split("\n") : []),
    ...(cut ? [`  (${cut})`] : []),
  ];
}

const OMITTED = { binary: "binary", "too-large": "too large to compare", limit: "no patch: too many changes" };

/** Lines for a person: each volume's changed files, then their patches. */
function describeWorkspaceDiffs(diffs: VolumeDiff[]): string[] {
  return diffs.flatMap(({ name, files }) => [
    `volume ${name}: ${plural(files.length, "file")} changed`,
    ...files.map(({ path, change, before, after, reason, omitted }) => {
      const mode =
        before && after && before.mode !== after.mode && `mode ${before.mode.toString(8)} to ${after.mode.toString(8)}`;
      const remarks = [mode, reason, omitted && OMITTED[omitted]].filter(Boolean).join(", ");
      return `  ${change.padEnd(7)}  ${path}${remarks && ` (${remarks})`}`;
    }),
    ...files.flatMap(({ patch }) => patch?.replace(/\n$/, "").split("\n") ?? []),
  ]);
}
