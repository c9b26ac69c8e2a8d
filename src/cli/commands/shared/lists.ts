import { Option } from "commander";
import type { Checkpoint } from "../../../client/index.js";
import { stringifyExact } from "../../../formats/text/exact-numbers.js";
import { table } from "../../base/text.js";
import { parseCount } from "./options.js";
import type { Output } from "./output.js";

export const limitOption = (fallback = 50): Option =>
  new Option("-n, --limit <count>", "show at most this many; 0 for all").argParser(parseCount).default(fallback);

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
  return Object.keys(value).length > 0 ? stringifyExact(value) : "";
}

/** The labels of a checkpoint in a list, such as `head, pinned, TAG`. */
export function labelsOf({ id, pinned, tags }: Checkpoint, head: string | null): string {
  return [...(id === head ? ["head"] : []), ...(pinned ? ["pinned"] : []), ...tags].join(", ");
}
