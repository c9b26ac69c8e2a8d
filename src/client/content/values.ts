/// <reference lib="es2024.string" />
import { isJsonType } from "../../formats/text/content-type.js";
import { parsePartJson } from "../../formats/text/exact-numbers.js";
import { utf8Bytes, utf8Text } from "../base/bytes.js";
import { bytesOf, NUMBER_ARRAYS } from "../json/built-ins.js";
import { reviveTags } from "../json/tags.js";
import type { PartContent } from "./content.js";
import { copyAfter } from "./growing-bytes.js";
import { jsonBytes } from "./json.js";

const JSON_TYPE = "application/json";
const TEXT_TYPE = "text/plain; charset=utf-8";
const BYTES_TYPE = "application/octet-stream";
/** Ends the content type of JSON that has tags. */
export const TAGGED = "; cairn=tagged";
/** In the content type of a typed array's bytes, this comes before the name of its class. */
const ARRAY_OF = "; cairn-array=";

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
  // `instanceof` would miss an ArrayBuffer from another realm, such as a test runner's sandbox. The tag does not.
  const kind = Object.prototype.toString.call(value).slice("[object ".length, -1);
  if (ArrayBuffer.isView(value)) {
    const type = NUMBER_ARRAYS.has(kind) ? BYTES_TYPE + ARRAY_OF + kind : BYTES_TYPE;
    return { source: copyAfter(previous, bytesOf(value)), contentType: contentType ?? type };
  }
  if (kind.endsWith("ArrayBuffer"))
    return encodeValue(name, new Uint8Array(value as ArrayBuffer), previous, contentType);
  if (value instanceof Blob || value instanceof ReadableStream || Symbol.asyncIterator in Object(value)) {
    // A Node stream that fails with no error listener ends the process, and this one may wait behind other saves before
    // it is read. The listener prevents that. The error is still thrown when the stream is read.
    (value as { on?(event: string, listener: () => void): void }).on?.("error", () => {});
    return { source: value as PartContent["source"], contentType: contentType ?? BYTES_TYPE };
  }

  const { bytes, tagged } = jsonBytes(name, value, previous);
  const type = contentType ?? JSON_TYPE;
  return { source: bytes, contentType: tagged ? `${type}${TAGGED}` : type };
}

/**
 * Decodes a part by its content type: JSON to its value, and text to a string. Any other type comes as a copy of the
 * bytes, and so does content that is not valid for its type.
 */
export function decodeValue(bytes: Uint8Array, contentType: string): unknown {
  const isTagged = contentType.endsWith(TAGGED);
  if (isTagged || isJsonType(contentType)) {
    let json: unknown;
    try {
      json = parsePartJson(jsonDecoder.decode(bytes));
    } catch {
      return new Uint8Array(bytes);
    }
    return isTagged ? reviveTags(json) : json;
  }
  if (/^text\//i.test(contentType)) return utf8Text(bytes) ?? new Uint8Array(bytes);
  const copy = new Uint8Array(bytes);
  const Items = NUMBER_ARRAYS.get(contentType.split(ARRAY_OF)[1] ?? "");
  return Items && copy.length % Items.BYTES_PER_ELEMENT === 0 ? new Items(copy.buffer) : copy;
}
