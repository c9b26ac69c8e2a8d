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
 * A value as bytes that later changes to it cannot reach. Unless a `contentType` is given, it records which kind of
 * value this was.
 */
export function encodeValue(name: string, value: unknown, previous?: Uint8Array, contentType?: string): PartContent {
  if (typeof value === "string") {
    // Half a surrogate pair has no UTF-8 form. JSON can escape it, and only JSON's type makes `load` undo that.
    if (!value.isWellFormed()) return { source: utf8Bytes(JSON.stringify(value)), contentType: JSON_TYPE };
    return { source: utf8Bytes(value), contentType: contentType ?? TEXT_TYPE };
  }
  if (ArrayBuffer.isView(value)) {
    const source = copyAfter(previous, new Uint8Array(value.buffer, value.byteOffset, value.byteLength));
    return { source, contentType: contentType ?? BYTES_TYPE };
  }
  // Unlike `instanceof`, the tag also knows a value from another realm, such as a test runner's sandbox.
  const kind = Object.prototype.toString.call(value).slice("[object ".length, -1);
  if (kind.endsWith("ArrayBuffer"))
    return encodeValue(name, new Uint8Array(value as ArrayBuffer), previous, contentType);
  if (value instanceof Blob || value instanceof ReadableStream || Symbol.asyncIterator in Object(value)) {
    // A Node stream that fails while it waits for its turn would end the process. Reading it throws the error later.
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

/** JSON as its value, text as a string, and anything else, or whatever is not what its type says, as a copy of the bytes. */
export function decodeValue(bytes: Uint8Array, contentType: string): unknown {
  if (/^text\//i.test(contentType)) return utf8Text(bytes) ?? new Uint8Array(bytes);
  if (!isJsonType(contentType)) return new Uint8Array(bytes);
  try {
    return JSON.parse(jsonDecoder.decode(bytes));
  } catch {
    return new Uint8Array(bytes);
  }
}
