import { isFields, parseJson } from "../text/json-values.js";
import { readClaude } from "./claude.js";
import { readCodex } from "./codex.js";
import type { Item } from "./items.js";
import type { HistoryRecord } from "./records.js";
import { readLangChain, readPlain } from "./role-messages.js";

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
