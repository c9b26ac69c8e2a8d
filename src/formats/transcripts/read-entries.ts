import { type Entry, entriesOfRecord } from "./entries.js";
import { findNewRecords } from "./new-records.js";
import { readRecordsBefore, type Transcript } from "./records.js";

/** Reading stops once it has this many entries that are not events, or has covered `ENOUGH_BYTES`. */
const ENOUGH_ENTRIES = 60;
const ENOUGH_BYTES = 1_000_000;

/**
 * What a transcript is compared with, to mark its new entries. Usually this is the parent checkpoint's transcript. With
 * `same` no entry is new: the parent's is identical, or cannot be read. With `none` all are: the parent has no
 * transcript.
 */
export type Baseline = Transcript | "same" | "none";

/** Consecutive entries of a transcript, oldest first. */
export interface EntrySlice {
  entries: Entry[];
  /** The `end` to pass to `readEntriesBefore` for the entries before these. It is 0 if there are none. */
  start: number;
}

/** Reads enough entries to fill a screen from just before the offset `end`, and marks those that are new. */
export async function readEntriesBefore(transcript: Transcript, end: number, baseline: Baseline): Promise<EntrySlice> {
  let entries: Entry[] = [];
  let start = end;
  const visibleCount = (): number => entries.filter(({ item }) => item.kind !== "event").length;
  while (start > 0 && end - start < ENOUGH_BYTES && visibleCount() < ENOUGH_ENTRIES) {
    const { records, start: sliceStart } = await readRecordsBefore(transcript, start);
    const isNew = typeof baseline === "string" ? undefined : await findNewRecords(records, transcript.size, baseline);
    const earlier = records.flatMap((record, index) => entriesOfRecord(record, isNew?.[index] ?? baseline === "none"));
    entries = [...earlier, ...entries];
    start = sliceStart;
  }
  return { entries, start };
}
