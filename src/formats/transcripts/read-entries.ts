import { type Entry, entriesOfRecord } from "./entries.js";
import { readRecordsBefore, type Transcript, type TranscriptRecord } from "./records.js";

/** Reading stops once it has this many entries that are not events, or has covered `ENOUGH_BYTES`. */
const ENOUGH_ENTRIES = 60;
const ENOUGH_BYTES = 1_000_000;

/** Consecutive entries of a transcript, oldest first. */
export interface EntrySlice {
  entries: Entry[];
  /** The `end` to pass to `readEntriesBefore` for the entries before these. It is 0 if there are none. */
  start: number;
}

/** Reads enough entries to fill a screen from just before the offset `end`, and marks those that are new. */
export async function readEntriesBefore(
  transcript: Transcript,
  end: number,
  isNew: (record: TranscriptRecord) => boolean = () => false,
): Promise<EntrySlice> {
  let entries: Entry[] = [];
  let start = end;
  const visibleCount = (): number => entries.filter(({ item }) => item.kind !== "event").length;
  while (start > 0 && end - start < ENOUGH_BYTES && visibleCount() < ENOUGH_ENTRIES) {
    const { records, start: sliceStart } = await readRecordsBefore(transcript, start);
    const earlier = records.flatMap((record) => entriesOfRecord(record, isNew(record)));
    entries = [...earlier, ...entries];
    start = sliceStart;
  }
  return { entries, start };
}
