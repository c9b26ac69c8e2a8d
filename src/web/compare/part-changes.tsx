import type { VNode } from "preact";
import type { DiffEntry as Line, PartDiff } from "../../client/index.js";
import { formatBytes } from "../../formats/text/byte-size.js";
import { entriesOf, pairCalls } from "../../formats/transcripts/entries.js";
import { recordOf } from "../../formats/transcripts/records.js";
import { EntryView } from "../conversation/entry-view.js";
import type { Contents } from "../data/contents.js";
import { count } from "../lib/numbers.js";
import { legible } from "../lib/printable.js";
import { useLoad } from "../lib/use-load.js";
import { Fold } from "../ui/collapsible.js";
import { Loaded } from "../ui/load-states.js";
import { Patch } from "./patch.js";
import { ValueChanges } from "./value-changes.js";

/** One of the two checkpoints. */
export interface Side {
  contents: Contents;
  label: string;
}

export interface Sides {
  from: Side;
  to: Side;
}

const MAX_REREAD_BYTES = 8_000_000;

/** The lines that only one side has. The diff gives excerpts of long ones, so their stretch is read to show them whole. */
function OnlyIn({ side, name, lines, kind }: { side: Side; name: string; lines: Line[]; kind: string }): VNode {
  const start = Math.min(...lines.map((line) => line.offset));
  const length = Math.max(...lines.map((line) => line.offset + line.size)) - start;
  const load = useLoad(JSON.stringify([side.contents.key, start, length]), async (signal) => {
    const reread = length <= MAX_REREAD_BYTES && lines.some((line) => line.shortened);
    const bytes = reread ? await side.contents.read(name, { offset: start, length, signal }) : undefined;
    const records = lines.map(({ offset, size, text, shortened }) =>
      bytes
        ? recordOf(offset, bytes.subarray(offset - start, offset - start + size))
        : { start: offset, text, fault: shortened && "Only an excerpt" },
    );
    const entries = pairCalls(records.flatMap((record) => entriesOf(record, false)));
    const spoken = entries.filter(({ item }) => item.kind !== "event");
    return spoken.length > 0 ? { entries: spoken, hidden: entries.length - spoken.length } : { entries, hidden: 0 };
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
            {hidden > 0 && <p class="muted small">And {count(hidden, "internal event")}.</p>}
          </>
        )}
      </Loaded>
    </section>
  );
}

function Detail({ part, from, to }: Sides & { part: PartDiff }): VNode {
  const { name, changes, entries, patch } = part;
  if (changes?.length) return <ValueChanges changes={changes} />;
  if (patch) return <Patch lines={patch.trimEnd().split("\n")} />;
  if (entries?.length) {
    const removed = entries.flatMap((entry) => entry.before ?? []);
    const added = entries.flatMap((entry) => entry.after ?? []);
    return (
      <>
        {removed.length > 0 && <OnlyIn side={from} name={name} lines={removed} kind="before" />}
        {added.length > 0 && <OnlyIn side={to} name={name} lines={added} kind="after" />}
      </>
    );
  }
  if (part.format === "binary") return <p class="muted">Binary data.</p>;
  const isSpacing = (changes || entries) && !part.cut;
  return (
    <p class="muted">{isSpacing ? "Only spacing or the order of keys differs." : "Open the checkpoint to read it."}</p>
  );
}

export function PartChanges({ part, from, to }: Sides & { part: PartDiff }): VNode {
  const summary = (
    <>
      <span class="card-title">{legible(part.name)}</span>
      <span class={`badge ${part.change}`}>{part.change === "unknown" ? "not compared" : part.change}</span>
      <span class="muted end">
        {[part.before, part.after].flatMap((side) => (side ? formatBytes(side.size) : [])).join(" → ")}
      </span>
    </>
  );
  return (
    <Fold class="card" summary={summary} startOpen>
      {() => (
        <>
          <Detail part={part} from={from} to={to} />
          {part.cut && <p class="cut">{part.cut}</p>}
        </>
      )}
    </Fold>
  );
}
