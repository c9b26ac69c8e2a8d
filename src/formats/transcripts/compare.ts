import { endOf, recordsAfter, type Transcript, type TranscriptRecord } from "./records.js";

/** The most that is read of each transcript, past the start that they share. */
export const MAX_COMPARED_BYTES = 16_000_000;

export interface TranscriptChange {
  /** Whether a record of the later transcript is one that the earlier lacks. */
  isNew(record: TranscriptRecord): boolean;
  /** The records of the earlier transcript that the later lacks, oldest first. */
  removed: TranscriptRecord[];
}

/**
 * The items that `others` lacks. Each of those accounts for one item only, so a message that is repeated once more
 * counts.
 */
export function itemsNotIn<Item>(items: Item[], others: Item[], identify: (item: Item) => unknown): Item[] {
  const copies = new Map<unknown, number>();
  for (const identity of others.map(identify)) copies.set(identity, (copies.get(identity) ?? 0) + 1);
  return items.filter((item) => {
    const left = copies.get(identify(item)) ?? 0;
    copies.set(identify(item), left - 1);
    return left <= 0;
  });
}

/** The records that end after an offset, oldest first. */
export async function readRecordsAfter(transcript: Transcript, offset: number): Promise<TranscriptRecord[]> {
  let records: TranscriptRecord[] = [];
  for await (const slice of recordsAfter(transcript, offset)) records = slice.concat(records);
  return records;
}

/**
 * Compares two transcripts whose first `shared` bytes are equal. Usually that is all of the earlier one, and nothing is
 * read. Otherwise the records after those bytes are matched by their text, since they may have moved, as they do when
 * the oldest messages are dropped. The result is undefined if that would take more than `MAX_COMPARED_BYTES`.
 */
export async function compareTranscripts(
  before: Transcript,
  after: Transcript,
  shared: number,
): Promise<TranscriptChange | undefined> {
  if (before.size - shared > MAX_COMPARED_BYTES) return undefined;
  const earlier = await readRecordsAfter(before, shared);
  if (earlier.length === 0) return { isNew: (record) => endOf(record) > shared, removed: [] };
  if (after.size - shared > MAX_COMPARED_BYTES) return undefined;
  const later = await readRecordsAfter(after, shared);
  const textOf = ({ text }: TranscriptRecord): string => text;
  const newStarts = new Set(itemsNotIn(later, earlier, textOf).map(({ start }) => start));
  return { isNew: ({ start }) => newStarts.has(start), removed: itemsNotIn(earlier, later, textOf) };
}
