import type { VNode } from "preact";
import type { DiffEntry as Line, PartDiff } from "../../client/index.js";
import { formatBytes } from "../../formats/text/byte-size.js";
import { attachResultsToCalls, entriesOfRecord } from "../../formats/transcripts/entries.js";
import { decodeRecord } from "../../formats/transcripts/records.js";
import { EntryView } from "../conversation/entry-view.js";
import type { CheckpointContents } from "../data/contents.js";
import { formatCount } from "../lib/numbers.js";
import { printable } from "../lib/printable.js";
import { useLoad } from "../lib/use-load.js";
import { Collapsible } from "../ui/collapsible.js";
import { Loaded } from "../ui/load-states.js";
import { Patch } from "./patch.js";
import { ValueChanges } from "./value-changes.js";

/** One of the two checkpoints that are being compared. */
export interface Side {
  contents: CheckpointContents;
  label: string;
}

export interface Sides {
  from: Side;
  to: Side;
}

const MAX_REREAD_BYTES = 8_000_000;

/**
 * Shows the lines of a part that only one side has, as conversation entries. The server's diff shortens long lines, and
 * a shortened line cannot be parsed. If there are any, the range that holds the lines is read from the part itself,
 * unless it is larger than `MAX_REREAD_BYTES`.
 */
function EntriesOnlyIn({ side, name, lines, kind }: { side: Side; name: string; lines: Line[]; kind: string }): VNode {
  const start = Math.min(...lines.map((line) => line.offset));
  const length = Math.max(...lines.map((line) => line.offset + line.size)) - start;
  const load = useLoad(JSON.stringify([side.contents.key, start, length]), async (signal) => {
    const reread = length <= MAX_REREAD_BYTES && lines.some((line) => line.shortened);
    const bytes = reread ? await side.contents.read(name, { offset: start, length, signal }) : undefined;
    const records = lines.map(({ offset, size, text, shortened }) =>
      bytes
        ? decodeRecord(offset, bytes.subarray(offset - start, offset - start + size))
        : { start: offset, text, warning: shortened && "Only an excerpt" },
    );
    const entries = attachResultsToCalls(records.flatMap((record) => entriesOfRecord(record, false)));
    const withoutEvents = entries.filter(({ item }) => item.kind !== "event");
    return withoutEvents.length > 0
      ? { entries: withoutEvents, hidden: entries.length - withoutEvents.length }
      : { entries, hidden: 0 };
  });
  return (
    <section class={`only-in ${kind}`}>
      <h3>Only in {side.label}</h3>
      <Loaded load={load} what="the entries">
        {({ entries, hidden }) => (
          <>
            <ol>
              {entries.map((entry) => (
                <EntryView key={entry.key} entry={entry} />
              ))}
            </ol>
            {hidden > 0 && <p class="muted small">And {formatCount(hidden, "internal event")}.</p>}
          </>
        )}
      </Loaded>
    </section>
  );
}

function PartChangeDetail({ part, from, to }: Sides & { part: PartDiff }): VNode {
  const { name, changes, entries, patch } = part;
  if (changes?.length) return <ValueChanges changes={changes} />;
  if (patch) return <Patch lines={patch.trimEnd().split("\n")} />;
  if (entries?.length) {
    const removed = entries.flatMap((entry) => entry.before ?? []);
    const added = entries.flatMap((entry) => entry.after ?? []);
    return (
      <>
        {removed.length > 0 && <EntriesOnlyIn side={from} name={name} lines={removed} kind="before" />}
        {added.length > 0 && <EntriesOnlyIn side={to} name={name} lines={added} kind="after" />}
      </>
    );
  }
  if (part.format === "binary")
    return <p class="muted">{part.notUtf8 ? "Binary data. It is not UTF-8 text." : "Binary data."}</p>;
  const onlyFormattingDiffers = (changes || entries) && !part.cut;
  return (
    <p class="muted">
      {onlyFormattingDiffers ? "Only spacing or the order of keys differs." : "Open the checkpoint to read it."}
    </p>
  );
}

export function PartChanges({ part, from, to }: Sides & { part: PartDiff }): VNode {
  const summary = (
    <>
      <span class="card-title">{printable(part.name)}</span>
      <span class={`badge ${part.change}`}>{part.change === "unknown" ? "not compared" : part.change}</span>
      <span class="muted end">
        {[part.before, part.after].flatMap((side) => (side ? formatBytes(side.size) : [])).join(" → ")}
      </span>
    </>
  );
  return (
    <Collapsible class="card" summary={summary} startOpen>
      {() => (
        <>
          <PartChangeDetail part={part} from={from} to={to} />
          {part.cut && <p class="cut">{part.cut}</p>}
        </>
      )}
    </Collapsible>
  );
}
