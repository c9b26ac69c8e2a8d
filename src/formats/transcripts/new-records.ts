import { commonStart } from "../../protocol/delta.js";
import { readRecordsBefore, type Transcript, type TranscriptRecord } from "./records.js";

/** Limits how much of the parent's transcript is read to look for records that have moved. */
const MAX_SLICES_SEARCHED = 8;

function sameBytes(one: Uint8Array, other: Uint8Array): boolean {
  return one.length === other.length && commonStart(one, other) === one.length;
}

/**
 * Says for each record whether it is new, which means that the parent checkpoint's transcript does not have it.
 * `records` are consecutive records of a transcript of `size` bytes.
 *
 * Usually a transcript has only grown, so a record is old if the parent has the same bytes at the same offset. If the
 * parent has other bytes there, the transcript was rewritten, for example by dropping its oldest messages, and old
 * records may have moved. The records that did not match are then looked for in the parent by their text.
 */
export async function findNewRecords(
  records: TranscriptRecord[],
  size: number,
  parent: Transcript,
): Promise<boolean[]> {
  const [first, last] = [records[0], records.at(-1)];
  if (!first || !last || first.start >= parent.size) return records.map(() => true);
  const parentBytes = await parent.read(first.start, Math.min(parent.size, last.start + last.bytes.length));
  const isNew = records.map(({ start, bytes }) => {
    return !sameBytes(bytes, parentBytes.subarray(start - first.start, start - first.start + bytes.length));
  });
  const wasRewritten = records.some(({ start, bytes }, index) => isNew[index] && start + bytes.length <= parent.size);
  if (!wasRewritten) return isNew;

  // Count the parent's records by their text, leaving out those that already matched in place. The search goes back
  // from the parent's end to the first record's offset, and further by as many bytes as the transcript has grown.
  const unchangedStarts = new Set(records.filter((_, index) => !isNew[index]).map((record) => record.start));
  const unmatchedCopies = new Map<string, number>();
  const searchStart = Math.max(0, Math.min(first.start, first.start + parent.size - size));
  let end = parent.size;
  for (let searched = 0; end > searchStart && searched < MAX_SLICES_SEARCHED; searched++) {
    const slice = await readRecordsBefore(parent, end);
    for (const { start, text } of slice.records) {
      if (start >= searchStart && !unchangedStarts.has(start))
        unmatchedCopies.set(text, (unmatchedCopies.get(text) ?? 0) + 1);
    }
    end = slice.start;
  }
  // Each copy in the parent accounts for one record only, so a message that is repeated once more counts as new.
  return records.map(({ text }, index) => {
    const copiesLeft = unmatchedCopies.get(text) ?? 0;
    if (!isNew[index]) return false;
    unmatchedCopies.set(text, copiesLeft - 1);
    return copiesLeft <= 0;
  });
}
