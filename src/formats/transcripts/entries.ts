import { firstCopies, type Item, type ToolResult } from "./items.js";
import { itemsOfRecord } from "./readers.js";
import type { TranscriptRecord } from "./records.js";

/** An item, with what a view needs in order to list it. */
export interface Entry {
  /** Unique within a transcript: the offset of the item's record, and the item's index in that record. */
  key: string;
  item: Item;
  /** True if the parent checkpoint's transcript does not have this item. */
  isNew: boolean;
  /** The result of a tool call. `attachResultsToCalls` sets it. */
  result?: ToolResult;
  /** The key that the result had as an entry of its own. */
  resultKey?: string;
}

export function entriesOfRecord(record: Omit<TranscriptRecord, "bytes">, isNew: boolean): Entry[] {
  return itemsOfRecord(record).map((item, index) => ({ key: `${record.start}.${index}`, item, isNew }));
}

/**
 * Takes each tool result out of the list and sets it as the `result` of its call, so that the two are shown together. A
 * result whose call is not in the list stays as an entry of its own, and an item that is recorded more than once is
 * listed once. The given entries are not changed.
 */
export function attachResultsToCalls(entries: Entry[]): Entry[] {
  const awaitingResult = new Map<string, Entry>();
  const paired: Entry[] = [];
  const isFirstCopy = firstCopies();
  for (const entry of entries) {
    const { item } = entry;
    if (!isFirstCopy(item)) continue;
    const call = item.kind === "result" && item.id !== undefined ? awaitingResult.get(item.id) : undefined;
    if (call && item.kind === "result") {
      call.result = item;
      call.resultKey = entry.key;
      call.isNew ||= entry.isNew;
      awaitingResult.delete(item.id ?? "");
      continue;
    }
    const copy = { ...entry };
    if (item.kind === "call" && item.id !== undefined) awaitingResult.set(item.id, copy);
    paired.push(copy);
  }
  return paired;
}

/** Whether an entry is a failed tool call, a failed result or a notice of an error. */
export function hasFailed({ item, result }: Pick<Entry, "item" | "result">): boolean {
  return result?.failed ?? ("failed" in item && item.failed);
}
