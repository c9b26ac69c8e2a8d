import { isJsonLinesType, isJsonType } from "../text/content-type.js";
import { isObject, tryParseJson, valueToText } from "../text/json-values.js";
import { isMessageList, readKnownFormat } from "./readers.js";
import { type ByteSource, readRecordsBefore, type Transcript } from "./records.js";

/** The largest JSON document that is parsed. Unlike lines or an array, a document has to be read whole. */
export const MAX_DOCUMENT_BYTES = 16_000_000;
/** How many bytes from the start of a part are read to find its layout. */
const PREFIX_BYTES = 4096;

export function sourceOfBytes(bytes: Uint8Array): ByteSource {
  return { size: bytes.length, read: async (start, end) => bytes.subarray(start, end) };
}

/** The longest list of messages in a value, such as `state.messages`, up to `depth` levels down. */
function findMessages(value: unknown, depth = 3): unknown[] {
  if (Array.isArray(value)) return isMessageList(value) ? value : [];
  if (!isObject(value) || depth === 0) return [];
  return Object.values(value)
    .map((field) => findMessages(field, depth - 1))
    .reduce((longest, list) => (list.length > longest.length ? list : longest), []);
}

/** Puts messages into a transcript in memory, so that the same code reads them as reads a stored one. */
export function transcriptOfLines(lines: string[]): Transcript {
  return { ...sourceOfBytes(new TextEncoder().encode(lines.join("\n"))), layout: "lines", isExtracted: true };
}

/** The messages inside a JSON document. It is undefined if there are none. */
function transcriptOfDocument(value: unknown): Transcript | undefined {
  const found = findMessages(value);
  const messages = found.length === 0 && readKnownFormat(value) ? [value] : found;
  return messages.length > 0 ? transcriptOfLines(messages.map((message) => valueToText(message, 0))) : undefined;
}

/** The text of a transcript of lines, if it has only one. */
async function onlyLineOf(transcript: Transcript): Promise<string | undefined> {
  const [last] = (await readRecordsBefore(transcript, transcript.size, { most: 1 })).records;
  return last?.start === 0 ? last.text : undefined;
}

/**
 * Finds out how a part lays out its records, and returns it as a transcript. The part may hold lines, a JSON array, or
 * a JSON document with a list of messages inside. Anything else is read as lines, except that a JSON document with no
 * messages gives undefined.
 */
export async function openTranscript(source: ByteSource, contentType: string): Promise<Transcript | undefined> {
  const asLines: Transcript = { ...source, layout: "lines" };
  if (source.size === 0) return asLines;
  const prefix = new TextDecoder().decode(await source.read(0, Math.min(source.size, PREFIX_BYTES))).trim();
  const firstLine = prefix.split("\n", 1)[0] ?? "";
  const canReadWhole = source.size <= MAX_DOCUMENT_BYTES;
  const isDeclaredJson = isJsonType(contentType);
  if (!isDeclaredJson && canReadWhole && firstLine === prefix && prefix.startsWith("{")) {
    const value = tryParseJson((await onlyLineOf(asLines)) ?? "");
    return (!readKnownFormat(value) && transcriptOfDocument(value)) || asLines;
  }
  if (isJsonLinesType(contentType)) return asLines;

  // A file that was sent with curl often has no useful content type, so the first bytes are consulted too. A whole JSON
  // value on the first of several lines means lines, `[{` means an array, and `{` alone on a line means an indented
  // document.
  if (firstLine !== prefix && tryParseJson(firstLine) !== undefined) return asLines;
  if (isDeclaredJson ? prefix.startsWith("[") : /^\[\s*\{/.test(prefix)) return { ...source, layout: "array" };
  if (!isDeclaredJson && !/^\{\s*\n/.test(prefix)) return asLines;
  const value = canReadWhole ? tryParseJson(new TextDecoder().decode(await source.read(0, source.size))) : undefined;
  return value === undefined || typeof value === "string" ? asLines : transcriptOfDocument(value);
}
