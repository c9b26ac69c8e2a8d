/// <reference lib="es2024.string" />
import { utf8Bytes, utf8Text } from "../base/bytes.js";
import { localError } from "../base/errors.js";
import type { PartContent } from "./content.js";
import { copyAfter } from "./growing-bytes.js";
import { jsonBytes } from "./json.js";

const JSON_TYPE = "application/json";
const TEXT_TYPE = "text/plain; charset=utf-8";
const BYTES_TYPE = "application/octet-stream";

/** Unlike `utf8Text`, this drops a byte-order mark, which `JSON.parse` would refuse. */
const jsonDecoder = new TextDecoder("utf-8", { fatal: true });

/**
 * Encodes a value as a part. The bytes are a copy, so the caller may go on changing the value; only a Blob or a stream
 * is read later. The default content type records the kind of value, so that `decodeValue` returns the same kind.
 * `previous` is the part's last version, and only makes this faster.
 */
export function encodeValue(name: string, value: unknown, previous?: Uint8Array, contentType?: string): PartContent {
  if (typeof value === "string") {
    // Half a surrogate pair cannot be written as UTF-8, but JSON can escape it. The type must then be JSON, whatever
    // the caller asked for, so that `load` parses the escape.
    if (!value.isWellFormed()) return { source: utf8Bytes(JSON.stringify(value)), contentType: JSON_TYPE };
    return { source: utf8Bytes(value), contentType: contentType ?? TEXT_TYPE };
  }
  if (ArrayBuffer.isView(value)) {
    const source = copyAfter(previous, new Uint8Array(value.buffer, value.byteOffset, value.byteLength));
    return { source, contentType: contentType ?? BYTES_TYPE };
  }
  // `instanceof` would miss an ArrayBuffer from another realm, such as a test runner's sandbox. The tag does not.
  const kind = Object.prototype.toString.call(value).slice("[object ".length, -1);
  if (kind.endsWith("ArrayBuffer"))
    return encodeValue(name, new Uint8Array(value as ArrayBuffer), previous, contentType);
  if (value instanceof Blob || value instanceof ReadableStream || Symbol.asyncIterator in Object(value)) {
    // A Node stream that fails with no error listener ends the process, and this one may wait behind other saves before
    // it is read. The listener prevents that. The error is still thrown when the stream is read.
    (value as { on?(event: string, listener: () => void): void }).on?.("error", () => {});
    return { source: value as PartContent["source"], contentType: contentType ?? BYTES_TYPE };
  }

  const refuse = (why: string, cause?: unknown): Error =>
    localError("BAD_REQUEST", `The part ${JSON.stringify(name)} cannot be saved as JSON: ${why}`, { cause });
  if (typeof value === "number" && !Number.isFinite(value)) throw refuse(`it is ${value}`);
  let json: Uint8Array | undefined;
  try {
    json = jsonBytes(value, previous);
  } catch (cause) {
    throw refuse(cause instanceof Error ? cause.message : String(cause), cause);
  }
  if (json === undefined) throw refuse(`it is a ${typeof value}`);
  if (kind !== "Object" && json.length === 2 && utf8Text(json) === "{}") {
    throw refuse(`it is of type ${kind}, which would be saved as {}`);
  }
  return { source: json, contentType: contentType ?? JSON_TYPE };
}

export function isJsonType(contentType: string): boolean {
  return /^application\/([^;]+\+)?json *(;|$)/i.test(contentType);
}

/**
 * Decodes a part by its content type: JSON to its value, and text to a string. Any other type comes as a copy of the
 * bytes, and so does content that is not valid for its type.
 */
export function decodeValue(bytes: Uint8Array, contentType: string): unknown {
  if (/^text\//i.test(contentType)) return utf8Text(bytes) ?? new Uint8Array(bytes);
  if (!isJsonType(contentType)) return new Uint8Array(bytes);
  try {
    return JSON.parse(jsonDecoder.decode(bytes));
  } catch {
    return new Uint8Array(bytes);
  }
}
