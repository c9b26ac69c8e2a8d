import { isFields, parseJson, showValue } from "../text/json-values.js";
import { knownItems } from "./readers.js";
import type { History, Source } from "./records.js";

/** A JSON object has to be read whole to find the messages in it. */
export const MAX_DOCUMENT_BYTES = 16_000_000;
const SNIFF_BYTES = 4096;

export function sourceOf(bytes: Uint8Array): Source {
  return { size: bytes.length, read: async (start, end) => bytes.subarray(start, end) };
}

/** The longest list of messages in a value, such as `state.messages`. */
function findMessages(value: unknown, depth = 3): unknown[] {
  if (Array.isArray(value)) return value.slice(0, 5).some((item) => knownItems(item)) ? value : [];
  if (!isFields(value) || depth === 0) return [];
  return Object.values(value)
    .map((field) => findMessages(field, depth - 1))
    .reduce((longest, list) => (list.length > longest.length ? list : longest), []);
}

function historyOf(messages: unknown[]): History {
  const text = messages.map((message) => showValue(message, 0)).join("\n");
  return { ...sourceOf(new TextEncoder().encode(text)), framing: "lines" };
}

/** The LangGraph saver keeps a delta channel as its writes: a line like this, then the value on a line of its own. */
function isWriteHeader(value: unknown): boolean {
  return isFields(value) && value.type === "json" && typeof value.size === "number";
}

/** Works out how a part holds its records. Undefined for a JSON document without messages. */
export async function openHistory(source: Source, contentType: string): Promise<History | undefined> {
  const lines: History = { ...source, framing: "lines" };
  if (source.size === 0) return lines;
  const start = new TextDecoder().decode(await source.read(0, Math.min(source.size, SNIFF_BYTES))).trim();
  const firstLine = start.split("\n", 1)[0] ?? "";
  const fits = source.size <= MAX_DOCUMENT_BYTES;
  const readAll = async (): Promise<string> => new TextDecoder().decode(await source.read(0, source.size));
  if (fits && isWriteHeader(parseJson(firstLine))) {
    const values = (await readAll()).split("\n").map(parseJson);
    const messages = values.flatMap((value) => (knownItems(value) ? [value] : findMessages(value)));
    if (messages.length > 0) return historyOf(messages);
  }
  if (/ndjson|jsonl/.test(contentType)) return lines;

  // Files sent with curl have no useful content type, so the first bytes decide.
  const isJson = /^application\/(?:.+\+)?json/.test(contentType);
  if (firstLine !== start && parseJson(firstLine) !== undefined) return lines;
  if (isJson ? start.startsWith("[") : /^\[\s*\{/.test(start)) return { ...source, framing: "array" };
  if (!isJson && !/^\{\s*\n/.test(start)) return lines;
  const value = fits ? parseJson(await readAll()) : undefined;
  if (value === undefined || typeof value === "string") return lines;
  const messages = findMessages(value);
  if (messages.length > 0) return historyOf(messages);
  return knownItems(value) ? historyOf([value]) : undefined;
}
