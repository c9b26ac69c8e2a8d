import { shellWord } from "../../formats/text/shell.js";
import { oneLine } from "../format.js";
import { isFields, parseJson, showValue } from "../json.js";
import { readClaude } from "./claude.js";
import { readCodex } from "./codex.js";
import type { Item, ToolResult } from "./items.js";
import type { HistoryRecord } from "./records.js";
import { readLangChain, readPlain } from "./roles.js";

const READERS = [readClaude, readCodex, readLangChain, readPlain];

/** The items of a value in any known format, or undefined. */
export function knownItems(value: unknown): Item[] | undefined {
  if (!isFields(value)) return undefined;
  for (const read of READERS) {
    const items = read(value);
    if (items) return items;
  }
  return undefined;
}

export function itemsOf({ text, fault }: Pick<HistoryRecord, "text" | "fault">): Item[] {
  if (fault) return [{ kind: "raw", text, fault }];
  const value = parseJson(text);
  if (value !== undefined) return knownItems(value) ?? [{ kind: "raw", text }];
  return [{ kind: "raw", text, fault: /^\s*\{/.test(text) || text.includes("\0") ? "Not valid JSON" : undefined }];
}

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

const TELLING_ARGUMENTS = ["command", "cmd", "file_path", "pattern", "path", "query", "url", "description", "prompt"];

/** A command that is given as a list of words, as it would be typed. Any other value as it is. */
export function asTyped(value: unknown): unknown {
  if (!Array.isArray(value) || !value.every((word) => typeof word === "string")) return value;
  const isShellScript = value.length === 3 && /^-l?c$/.test(value[1] ?? "");
  return isShellScript ? value[2] : value.map(shellWord).join(" ");
}

/** What a call did, in a line: its command, its file, or else its arguments. */
export function summarise(input: unknown): string {
  if (!isFields(input)) return oneLine(showValue(input, 0));
  const telling = TELLING_ARGUMENTS.map((name) => input[name]).find(Boolean);
  // The end of a long path says more than its start.
  if (telling) return oneLine(showValue(asTyped(telling), 0)).replace(/^(?:\/[^/ ]+){2,}((?:\/[^/ ]+){3})$/, "…$1");
  const pairs = Object.entries(input).slice(0, 8);
  return oneLine(pairs.map(([name, value]) => `${name}: ${oneLine(showValue(value, 0))}`).join(", "));
}
