import type { Item, ToolResult } from "./items.js";
import { itemsOf } from "./readers.js";
import type { HistoryRecord } from "./records.js";

/** An item in its place in a history. */
export interface Entry {
  key: string;
  item: Item;
  /** Whether the parent checkpoint lacks it. */
  isNew: boolean;
  /** A call's result, once they are paired. */
  result?: ToolResult;
}

export function entriesOf(record: Omit<HistoryRecord, "bytes">, isNew: boolean): Entry[] {
  return itemsOf(record).map((item, index) => ({ key: `${record.start}.${index}`, item, isNew }));
}

/** Moves each result into its call. A result whose call is not in the list stays where it is. */
export function pairCalls(entries: Entry[]): Entry[] {
  const open = new Map<string, Entry>();
  const paired: Entry[] = [];
  for (const entry of entries) {
    const { item } = entry;
    const call = item.kind === "result" && item.id !== undefined ? open.get(item.id) : undefined;
    if (call && item.kind === "result") {
      call.result = item;
      call.isNew ||= entry.isNew;
      open.delete(item.id ?? "");
      continue;
    }
    const copy = { ...entry };
    if (item.kind === "call" && item.id !== undefined) open.set(item.id, copy);
    paired.push(copy);
  }
  return paired;
}

export function hasFailed({ item, result }: Entry): boolean {
  return result?.failed ?? ("failed" in item && item.failed);
}
