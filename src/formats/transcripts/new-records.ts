import { commonStart } from "../../protocol/delta.js";
import { type History, type HistoryRecord, readBefore } from "./records.js";

const MAX_STRETCHES = 8;

function sameBytes(one: Uint8Array, other: Uint8Array): boolean {
  return one.length === other.length && commonStart(one, other) === one.length;
}

/**
 * Which of a stretch's records the parent's history lacks. Usually a history only grew, and a record is old if the
 * parent has it in the same place. Where it was rewritten, records are looked for by their text instead, as far from
 * the parent's end as they are from the end of their own history, of `size` bytes.
 */
export async function findNew(records: HistoryRecord[], size: number, parent: History): Promise<boolean[]> {
  const [first, last] = [records[0], records.at(-1)];
  if (!first || !last || first.start >= parent.size) return records.map(() => true);
  const before = await parent.read(first.start, Math.min(parent.size, last.start + last.bytes.length));
  const isNew = records.map(({ start, bytes }) => {
    return !sameBytes(bytes, before.subarray(start - first.start, start - first.start + bytes.length));
  });
  const moved = records.some(({ start, bytes }, index) => isNew[index] && start + bytes.length <= parent.size);
  if (!moved) return isNew;

  const inPlace = new Set(records.filter((_, index) => !isNew[index]).map((record) => record.start));
  const copies = new Map<string, number>();
  const floor = Math.max(0, Math.min(first.start, first.start + parent.size - size));
  let end = parent.size;
  for (let stretches = 0; end > floor && stretches < MAX_STRETCHES; stretches++) {
    const stretch = await readBefore(parent, end);
    for (const { start, text } of stretch.records) {
      if (start >= floor && !inPlace.has(start)) copies.set(text, (copies.get(text) ?? 0) + 1);
    }
    end = stretch.start;
  }
  return records.map(({ text }, index) => {
    const left = copies.get(text) ?? 0;
    if (!isNew[index]) return false;
    copies.set(text, left - 1);
    return left <= 0;
  });
}
