import type { VNode } from "preact";
import type { EntryChange, DiffEntry as Line } from "../../client/index.js";
import { readRecordsAfter } from "../../formats/transcripts/compare.js";
import { attachResultsToCalls, entriesOfRecord } from "../../formats/transcripts/entries.js";
import { itemsOfRecord } from "../../formats/transcripts/readers.js";
import { decodeRecord, type TranscriptRecord } from "../../formats/transcripts/records.js";
import { searchedText } from "../../formats/transcripts/scan.js";
import { EntryView } from "../conversation/entry-view.js";
import { changeSince, openConversation } from "../data/conversation.js";
import { formatCount } from "../lib/numbers.js";
import { useLoad } from "../lib/use-load.js";
import { Loaded } from "../ui/load-states.js";
import { TruncatedList } from "../ui/truncated-list.js";
import type { Side, Sides } from "./sides.js";
import { ValueChanges } from "./value-changes.js";

type ShownRecord = Omit<TranscriptRecord, "bytes">;

const MAX_REREAD_BYTES = 8_000_000;
/** Two entries whose text starts alike for this long are taken for one that was edited. */
const ALIKE_CHARACTERS = 80;

function OnlyIn({ side, records, kind }: { side: Side; records: ShownRecord[]; kind: string }): VNode | null {
  if (records.length === 0) return null;
  const entries = attachResultsToCalls(records.flatMap((record) => entriesOfRecord(record, false)));
  const withoutEvents = entries.filter(({ item }) => item.kind !== "event");
  const shown = withoutEvents.length > 0 ? withoutEvents : entries;
  return (
    <section class={`only-in ${kind}`}>
      <h3>Only in {side.label}</h3>
      <TruncatedList of={shown} as="ol">
        {(entry) => <EntryView key={entry.key} entry={entry} />}
      </TruncatedList>
      {shown.length < entries.length && (
        <p class="muted small">And {formatCount(entries.length - shown.length, "internal event")}.</p>
      )}
    </section>
  );
}

/**
 * The records of some lines. The server's diff shortens long lines, and a shortened line cannot be parsed. If there are
 * any, the range that holds the lines is read from the part itself, unless it is larger than `MAX_REREAD_BYTES`.
 */
async function readLines(
  side: Side,
  name: string,
  lines: Line[],
  signal: AbortSignal,
): Promise<Map<Line, ShownRecord>> {
  const start = Math.min(...lines.map((line) => line.offset));
  const length = Math.max(...lines.map((line) => line.offset + line.size)) - start;
  const reread = length <= MAX_REREAD_BYTES && lines.some((line) => line.shortened);
  const bytes = reread ? await side.contents.read(name, { offset: start, length, signal }) : undefined;
  const recordOf = ({ offset, size, text, shortened }: Line): ShownRecord =>
    bytes
      ? decodeRecord(offset, bytes.subarray(offset - start, offset - start + size))
      : { start: offset, text, warning: shortened && "Only an excerpt" };
  return new Map(lines.map((line) => [line, recordOf(line)]));
}

/** Whether two records would look the same at a glance, so that showing both would hide what differs. */
function lookAlike(before: ShownRecord | undefined, after: ShownRecord | undefined): boolean {
  const glance = (record: ShownRecord): string =>
    itemsOfRecord(record).map(searchedText).join("\n").slice(0, ALIKE_CHARACTERS);
  return before !== undefined && after !== undefined && glance(before) === glance(after);
}

function EditedEntry({ before, after, changes, moreChanges }: EntryChange): VNode {
  const shortened = before?.shortened ?? after?.shortened;
  const whole = { change: "changed" as const, path: [], before: before?.text, after: after?.text, shortened };
  return (
    <section class="only-in edited">
      <h3>Changed: the entry at byte {after?.offset.toLocaleString("en")}</h3>
      {(before?.notUtf8 || after?.notUtf8) && <p class="cut">It has bytes that are not UTF-8, and they may differ.</p>}
      <ValueChanges changes={changes ?? [whole]} />
      {moreChanges && <p class="cut">More of this entry changed than is listed.</p>}
    </section>
  );
}

/** Shows the server's diff of a part that holds lines of JSON. */
export function LineChanges({ name, changes, from, to }: Sides & { name: string; changes: EntryChange[] }): VNode {
  const load = useLoad(JSON.stringify([from.contents.key, to.contents.key, name]), async (signal) => {
    const [before, after] = await Promise.all([
      readLines(
        from,
        name,
        changes.flatMap((change) => change.before ?? []),
        signal,
      ),
      readLines(
        to,
        name,
        changes.flatMap((change) => change.after ?? []),
        signal,
      ),
    ]);
    const pairs = changes.map((change) => {
      const [old, current] = [change.before && before.get(change.before), change.after && after.get(change.after)];
      return { change, old, current, isEdit: lookAlike(old, current) };
    });
    const others = pairs.filter(({ isEdit }) => !isEdit);
    return {
      edits: pairs.filter(({ isEdit }) => isEdit).map(({ change }) => change),
      removed: others.flatMap(({ old }) => old ?? []),
      added: others.flatMap(({ current }) => current ?? []),
    };
  });
  return (
    <Loaded load={load} what="the entries">
      {({ edits, removed, added }) => (
        <>
          <OnlyIn side={from} records={removed} kind="before" />
          <OnlyIn side={to} records={added} kind="after" />
          <TruncatedList of={edits} step={10}>
            {(edit, index) => <EditedEntry key={index} {...edit} />}
          </TruncatedList>
        </>
      )}
    </Loaded>
  );
}

/**
 * Compares the messages that a LangGraph channel holds on each side, if it is not stored as JSON. Of a delta channel, the
 * server's diff would list the writes.
 * `otherwise` is shown if the channel holds no messages.
 */
export function ChannelChanges({ name, from, to, otherwise }: Sides & { name: string; otherwise: VNode }): VNode {
  const load = useLoad(JSON.stringify([from.contents.key, to.contents.key, name]), async (signal) => {
    const conversation = await openConversation(to.contents, name, signal);
    const change = conversation?.transcript.isExtracted && (await changeSince(from.contents, conversation, signal));
    if (!change) return null;
    return { ...change, added: (await readRecordsAfter(conversation.transcript, change.shared)).filter(change.isNew) };
  });
  return (
    <Loaded load={load} what="the messages">
      {(change) =>
        change ? (
          <>
            <OnlyIn side={from} records={change.removed} kind="before" />
            <OnlyIn side={to} records={change.added} kind="after" />
            {change.removed.length + change.added.length === 0 && <p class="muted">It holds the same messages.</p>}
          </>
        ) : (
          otherwise
        )
      }
    </Loaded>
  );
}
