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
/** Ends a content type that would otherwise be decoded to another kind of value than was saved. */
const KIND_MARK = /; cairn=(json|text|bytes)$/;
/** In the content type of a typed array's bytes, this comes before the name of its class. */
const ARRAY_OF = "; cairn-array=";
/** The classes, other than `Uint8Array`, that a part of bytes can load as. */
const BINARY_CLASSES = new Map<string, { itemBytes: number; make(buffer: ArrayBuffer): unknown }>([
  ["ArrayBuffer", { itemBytes: 1, make: (buffer) => buffer }],
  ["DataView", { itemBytes: 1, make: (buffer) => new DataView(buffer) }],
  ...[...NUMBER_ARRAYS].map(
    ([name, Type]) =>
      [name, { itemBytes: Type.BYTES_PER_ELEMENT, make: (buffer: ArrayBuffer) => new Type(buffer) }] as const,
  ),
]);

/** Unlike `utf8Text`, this drops a byte-order mark, which `JSON.parse` would refuse. */
const jsonDecoder = new TextDecoder("utf-8", { fatal: true });

type Kind = "json" | "text" | "bytes";

function kindOf(contentType: string): Kind {
  const marked = KIND_MARK.exec(contentType)?.[1] as Kind | undefined;
  if (marked) return marked;
  if (contentType.includes(ARRAY_OF)) return "bytes";
  if (contentType.endsWith(TAGGED) || isJsonType(contentType)) return "json";
  return /^text\//i.test(contentType) ? "text" : "bytes";
}

/** A caller may pass on the content type of an earlier version, whose marks describe that version's value. */
const withoutMarks = (contentType: string): string => contentType.replace(/; cairn(-array)?=\w+/g, "");

/** The content type, with a mark if it needs one to be decoded as `kind`. */
function typeFor(kind: Kind, contentType: string): string {
  const type = withoutMarks(contentType);
  return kindOf(type) === kind ? type : `${type}; cairn=${kind}`;
}

/**
 * Encodes a value as a part. The bytes are a copy, so the caller may go on changing the value; only a Blob or a stream
 * is read later. The content type records the kind of value, so that `decodeValue` returns the same kind.
 * `previous` is the part's last version, and only makes this faster.
 */
export function encodeValue(name: string, value: unknown, previous?: Uint8Array, contentType?: string): PartContent {
  if (typeof value === "string") {
    // Half a surrogate pair cannot be written as UTF-8, but JSON can escape it. The type must then be JSON, whatever
    // the caller asked for, so that `load` parses the escape.
    if (!value.isWellFormed()) return { source: utf8Bytes(JSON.stringify(value)), contentType: JSON_TYPE };
    return { source: utf8Bytes(value), contentType: typeFor("text", contentType ?? TEXT_TYPE) };
  }
  if (ArrayBuffer.isView(value) || isArrayBuffer(value)) {
    const bytes = ArrayBuffer.isView(value) ? bytesOf(value) : new Uint8Array(value);
    const kind = tagOf(value);
    const given = contentType ?? BYTES_TYPE;
    const type = BINARY_CLASSES.has(kind) ? withoutMarks(given) + ARRAY_OF + kind : typeFor("bytes", given);
    return { source: copyAfter(previous, bytes), contentType: type };
  }
  if (value instanceof Blob || value instanceof ReadableStream || Symbol.asyncIterator in Object(value)) {
    // A Node stream that fails with no error listener ends the process, and this one may wait behind other saves before
    // it is read. The listener prevents that. The error is still thrown when the stream is read.
    (value as { on?(event: string, listener: () => void): void }).on?.("error", () => {});
    return { source: value as PartContent["source"], contentType: typeFor("bytes", contentType ?? BYTES_TYPE) };
  }

  const { bytes, tagged } = jsonBytes(name, value, previous);
  const type = contentType ?? JSON_TYPE;
  return { source: bytes, contentType: tagged ? withoutMarks(type) + TAGGED : typeFor("json", type) };
}

/**
 * Decodes a part by its content type: JSON to its value, and text to a string. Any other type comes as a copy of the
 * bytes, and so does content that is not valid for its type.
 */
export function decodeValue(bytes: Uint8Array, contentType: string): unknown {
  const kind = kindOf(contentType);
  if (kind === "json") {
    let json: unknown;
    try {
      json = parsePartJson(jsonDecoder.decode(bytes));
    } catch {
      return new Uint8Array(bytes);
    }
    return contentType.endsWith(TAGGED) ? reviveTags(json) : json;
  }
  if (kind === "text") return utf8Text(bytes) ?? new Uint8Array(bytes);
  const copy = new Uint8Array(bytes);
  const binary = BINARY_CLASSES.get(contentType.split(ARRAY_OF)[1] ?? "");
  return binary && copy.length % binary.itemBytes === 0 ? binary.make(copy.buffer) : copy;
}

/** The name of a built-in's class. Unlike `instanceof`, it works for a value from another realm, such as a sandbox. */
function tagOf(value: unknown): string {
  return Object.prototype.toString.call(value).slice("[object ".length, -1);
}

function isArrayBuffer(value: unknown): value is ArrayBuffer {
  return tagOf(value).endsWith("ArrayBuffer");
}
