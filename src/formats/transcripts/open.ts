import { isJsonLinesType, isJsonType } from "../text/content-type.js";
import { isObject, tryParseJson, valueToText } from "../text/json-values.js";
import { readKnownFormat } from "./readers.js";
import type { ByteSource, Transcript } from "./records.js";

/** The largest JSON document that is parsed. Unlike lines or an array, a document has to be read whole. */
export const MAX_DOCUMENT_BYTES = 16_000_000;
/** How many bytes from the start of a part are read to find its layout. */
const PREFIX_BYTES = 4096;

export function sourceOfBytes(bytes: Uint8Array): ByteSource {
  return { size: bytes.length, read: async (start, end) => bytes.subarray(start, end) };
}

/**
 * The longest list of messages in a value, such as `state.messages`, up to `depth` levels down. A list counts as
 * messages if any of its first five elements is in a known format.
 */
function findMessages(value: unknown, depth = 3): unknown[] {
  if (Array.isArray(value)) return value.slice(0, 5).some((item) => readKnownFormat(item)) ? value : [];
  if (!isObject(value) || depth === 0) return [];
  return Object.values(value)
    .map((field) => findMessages(field, depth - 1))
    .reduce((longest, list) => (list.length > longest.length ? list : longest), []);
}

/** Puts messages from a document into a transcript in memory, one on each line, so that the same code reads them. */
function transcriptOfMessages(messages: unknown[]): Transcript {
  const text = messages.map((message) => valueToText(message, 0)).join("\n");
  return { ...sourceOfBytes(new TextEncoder().encode(text)), layout: "lines" };
}

/**
 * Whether a value is the header of a write in a LangGraph delta channel. The LangGraph saver stores such a channel as a
 * list of writes. Each is a header line, `{ "type": "json", "size": N }`, followed by a line with the value.
 */
function isWriteHeader(value: unknown): boolean {
  return isObject(value) && value.type === "json" && typeof value.size === "number";
}

/**
 * Finds out how a part lays out its records, and returns it as a transcript. The part may hold lines, a JSON array, a
 * JSON document with a list of messages inside, or a LangGraph delta channel. Anything else is read as lines, except
 * that a JSON document with no messages gives undefined.
 */
export async function openTranscript(source: ByteSource, contentType: string): Promise<Transcript | undefined> {
  const asLines: Transcript = { ...source, layout: "lines" };
  if (source.size === 0) return asLines;
  const prefix = new TextDecoder().decode(await source.read(0, Math.min(source.size, PREFIX_BYTES))).trim();
  const firstLine = prefix.split("\n", 1)[0] ?? "";
  const canReadWhole = source.size <= MAX_DOCUMENT_BYTES;
  const readAll = async (): Promise<string> => new TextDecoder().decode(await source.read(0, source.size));
  if (canReadWhole && isWriteHeader(tryParseJson(firstLine))) {
    const values = (await readAll()).split("\n").map(tryParseJson);
    const messages = values.flatMap((value) => (readKnownFormat(value) ? [value] : findMessages(value)));
    if (messages.length > 0) return transcriptOfMessages(messages);
  }
  if (isJsonLinesType(contentType)) return asLines;

  // A file that was sent with curl often has no useful content type, so the first bytes are consulted too. A whole JSON
  // value on the first of several lines means lines, `[{` means an array, and `{` alone on a line means an indented
  // document.
  const isDeclaredJson = isJsonType(contentType);
  if (firstLine !== prefix && tryParseJson(firstLine) !== undefined) return asLines;
  if (isDeclaredJson ? prefix.startsWith("[") : /^\[\s*\{/.test(prefix)) return { ...source, layout: "array" };
  if (!isDeclaredJson && !/^\{\s*\n/.test(prefix)) return asLines;
  const value = canReadWhole ? tryParseJson(await readAll()) : undefined;
  if (value === undefined || typeof value === "string") return asLines;
  const messages = findMessages(value);
  if (messages.length > 0) return transcriptOfMessages(messages);
  return readKnownFormat(value) ? transcriptOfMessages([value]) : undefined;
}
