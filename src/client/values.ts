/// <reference lib="es2024.string" />
import { utf8Bytes, utf8Text } from "./bytes.js";
import type { PartContent } from "./content.js";
import { localError } from "./errors.js";
import { jsonBytes } from "./json.js";

const JSON_TYPE = "application/json";
const TEXT_TYPE = "text/plain; charset=utf-8";
const BYTES_TYPE = "application/octet-stream";

/** A value as bytes that later changes to it cannot reach. The content type records which kind of value it was. */
export function encodeValue(name: string, value: unknown, previous?: Uint8Array): PartContent {
  // Half a surrogate pair has no UTF-8 form, but JSON can escape it.
  if (typeof value === "string" && value.isWellFormed()) return { source: utf8Bytes(value), contentType: TEXT_TYPE };
  if (ArrayBuffer.isView(value)) {
    const source = new Uint8Array(value.buffer, value.byteOffset, value.byteLength).slice();
    return { source, contentType: BYTES_TYPE };
  }
  if (value instanceof ArrayBuffer) return encodeValue(name, new Uint8Array(value));
  if (value instanceof Blob || value instanceof ReadableStream || Symbol.asyncIterator in Object(value)) {
    // A Node stream that fails while it waits for its turn would end the process. Reading it throws the error later.
    (value as { on?(event: string, listener: () => void): void }).on?.("error", () => {});
    return { source: value as PartContent["source"], contentType: BYTES_TYPE };
  }

  const refuse = (why: string, cause?: unknown): Error =>
    localError("BAD_REQUEST", `The part ${JSON.stringify(name)} cannot be saved as JSON: ${why}`, { cause });
  if (value instanceof Map || value instanceof Set || value instanceof Promise) {
    throw refuse(`it is a ${value.constructor.name}, which would be saved as {}`);
  }
  let json: Uint8Array | undefined;
  try {
    json = jsonBytes(value, previous);
  } catch (cause) {
    throw refuse(cause instanceof Error ? cause.message : String(cause), cause);
  }
  if (json === undefined) throw refuse(`it is a ${typeof value}`);
  return { source: json, contentType: JSON_TYPE };
}

/** JSON as its value, text as a string, and anything else, or whatever is not what its type says, as a copy of the bytes. */
export function decodeValue(bytes: Uint8Array, contentType: string): unknown {
  const isJson = /^application\/([^;]+\+)?json *(;|$)/i.test(contentType);
  const text = isJson || /^text\//i.test(contentType) ? utf8Text(bytes) : undefined;
  if (text === undefined) return new Uint8Array(bytes);
  if (!isJson) return text;
  try {
    return JSON.parse(text.startsWith("\ufeff") ? text.slice(1) : text);
  } catch {
    return new Uint8Array(bytes);
  }
}
