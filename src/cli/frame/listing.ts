import { Option } from "commander";
import type { List } from "../../client/index.js";
import { parseCount } from "./options.js";
import type { Output } from "./output.js";
import { table } from "./text.js";

export const limitOption = (fallback = 50): Option =>
  new Option("-n, --limit <count>", "show at most this many; 0 for all").argParser(parseCount).default(fallback);

/** The largest page that the API gives. */
export const PAGE = { limit: 100 };

/** The start of a list. Says so if there is more. */
export async function take<Item>(out: Output, list: List<Item>, limit: number): Promise<Item[]> {
  if (limit === 0) return list.toArray();
  const items = await list.toArray(limit + 1);
  if (items.length > limit) out.note(`Showing the first ${limit}. Use --limit 0 for all.`);
  return items.slice(0, limit);
}

/** Prints items as a JSON array, or as a table with these columns. */
export function printItems<Item>(out: Output, items: Item[], columns: Record<string, (item: Item) => string>): void {
  if (items.length === 0 && !out.json) out.note("Nothing found.");
  const cells = Object.values(columns);
  const rows = items.map((item) => cells.map((cell) => cell(item)));
  out.result(items, () => (rows.length > 0 ? table([Object.keys(columns), ...rows]) : []));
}

/** `label  value` lines, without those that have no value. */
export function fieldLines(fields: Record<string, string | number | null | undefined | false>): string[] {
  const present = Object.entries(fields).filter(([, value]) => value || value === 0);
  return table(present.map(([label, value]) => [label, String(value)]));
}

/** An object as one line of JSON, or nothing if it is empty. */
export function objectText(value: object): string {
  return Object.keys(value).length > 0 ? JSON.stringify(value) : "";
}
