import type { VNode } from "preact";
import { compareWorkspaces, type DiffEntry as Line, type PartDiff } from "../../client/index.js";
import type { Contents } from "../checkpoint/contents.js";
import { readIndex } from "../checkpoint/workspace.js";
import { entriesOf, pairCalls } from "../conversation/entries.js";
import { EntryView } from "../conversation/entry-view.js";
import { recordOf } from "../conversation/records.js";
import { count, formatBytes, legible } from "../format.js";
import { Fold, Some } from "../ui/fold.js";
import { Loaded } from "../ui/states.js";
import { useLoad } from "../ui/use-load.js";
import { FilePatch } from "./file-patch.js";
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
const MOST_FILES_OPEN = 5;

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

export function VolumeChanges({ volume, from, to }: Sides & { volume: string }): VNode {
  const load = useLoad(JSON.stringify([from.contents.key, to.contents.key]), async (signal) => {
    const [before, after] = await Promise.all([
      readIndex(from.contents, volume, signal),
      readIndex(to.contents, volume, signal),
    ]);
    return compareWorkspaces(before.files, after.files);
  });
  const summary = (
    <>
      <span class="card-title">{legible(volume)}</span>
      {load.value && <span class="muted end">{count(load.value.length, "file differs", "files differ")}</span>}
    </>
  );
  return (
    <Fold class="card" summary={summary} startOpen>
      {() => (
        <Loaded load={load} what="the files">
          {(changes) => (
            <>
              {changes.length === 0 && <p class="muted">Only its git state, or what was left out, differs.</p>}
              <Some of={changes}>
                {(change) => (
                  <Fold
                    key={change.path}
                    class="file-change"
                    startOpen={changes.length <= MOST_FILES_OPEN}
                    summary={
                      <>
                        <span class="mono">{legible(change.path)}</span>
                        <span class={`badge ${change.change}`}>{change.change}</span>
                      </>
                    }
                  >
                    {() => <FilePatch from={from.contents} to={to.contents} volume={volume} change={change} />}
                  </Fold>
                )}
              </Some>
            </>
          )}
        </Loaded>
      )}
    </Fold>
  );
}
