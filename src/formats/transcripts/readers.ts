import { asArray, asObject, isObject, tryParseJson, valueToText } from "../text/json-values.js";
import { readClaude } from "./claude.js";
import { readCodex } from "./codex.js";
import { readGemini } from "./gemini.js";
import type { Item } from "./items.js";
import { readOpencode } from "./opencode.js";
import type { TranscriptRecord } from "./records.js";
import { readRoleMessage } from "./role-messages.js";

/** The first reader that recognises a record reads it, so the most general format comes last. */
const READERS = [readClaude, readCodex, readGemini, readOpencode, readRoleMessage];

/** The items of a parsed record, or undefined if no reader recognises its format. */
export function readKnownFormat(value: unknown): Item[] | undefined {
  if (!isObject(value)) return undefined;
  for (const read of READERS) {
    const items = read(value);
    if (items) return items;
  }
  return undefined;
}

/** Whether a list is one of messages: any of its first five elements is in a known format. */
export function isMessageList(list: unknown[]): boolean {
  return list.slice(0, 5).some((item) => readKnownFormat(item));
}

/** The items of a record of the form `{ messages }`, which holds a whole exchange. */
function exchangeItems(value: unknown): Item[] | undefined {
  const messages = asArray(asObject(value).messages);
  if (!isMessageList(messages)) return undefined;
  return messages.flatMap((message) => readKnownFormat(message) ?? { kind: "raw", text: valueToText(message, 0) });
}

/** The items of any record. One that cannot be parsed, or is in no known format, becomes a single `raw` item. */
export function itemsOfRecord({ text, warning }: Pick<TranscriptRecord, "text" | "warning">): Item[] {
  if (warning) return [{ kind: "raw", text, warning }];
  const value = tryParseJson(text);
  if (value !== undefined) return readKnownFormat(value) ?? exchangeItems(value) ?? [{ kind: "raw", text }];
  // A line of plain text, as in a log, is not an error. A line gets a warning only if it starts like a JSON object, or
  // shows damage: a NUL, or the U+FFFD that decoding puts in place of bytes that are not UTF-8.
  const isBroken = /^\s*\{/.test(text) || text.includes("\0") || text.includes("\ufffd");
  return [{ kind: "raw", text, warning: isBroken ? "Not valid JSON" : undefined }];
}
