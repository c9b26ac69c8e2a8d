// Writes MessagePack into a value that LangGraph for Python stored, without unmaking the Python objects in it.

import { concatBytes } from "../../protocol/delta.js";
import { isObject } from "../text/json-values.js";
import { MsgpackError, MsgpackReader } from "./msgpack.js";

export const NIL = Uint8Array.of(0xc0);
export const [ARRAY, MAP] = [0xdd, 0xdf];
const [TEXT, EXTENSION] = [0xdb, 0xc9];

/** The start of a value of one of the widest formats, which give their length in four bytes. */
export function startOf(format: number, length: number): Uint8Array {
  return Uint8Array.of(format, length >>> 24, length >>> 16, length >>> 8, length);
}

function encodeNumber(value: number, asFloat: boolean): Uint8Array {
  const isInteger = !asFloat && Number.isSafeInteger(value);
  const view = new DataView(new ArrayBuffer(9));
  view.setUint8(0, isInteger ? 0xd3 : 0xcb);
  if (isInteger) view.setBigInt64(1, BigInt(value));
  else view.setFloat64(1, value);
  return new Uint8Array(view.buffer);
}

export function encodeJson(value: unknown): Uint8Array[] {
  if (value === null) return [NIL];
  if (typeof value === "boolean") return [Uint8Array.of(value ? 0xc3 : 0xc2)];
  if (typeof value === "number") return [encodeNumber(value, false)];
  if (Array.isArray(value)) return [startOf(ARRAY, value.length), ...value.flatMap(encodeJson)];
  if (isObject(value))
    return [startOf(MAP, Object.keys(value).length), ...Object.entries(value).flat().flatMap(encodeJson)];
  if (typeof value !== "string") throw new MsgpackError(`the number ${value} has too many digits`);
  const text = new TextEncoder().encode(value);
  return [startOf(TEXT, text.length), text];
}

export function encodeExtension(type: number, content: Uint8Array): Uint8Array {
  return concatBytes([startOf(EXTENSION, content.length), Uint8Array.of(type), content]);
}

/** Makes an object again with other fields. `content` is that of its extension, `[module, class, fields, ...]`. */
export function withFields(type: number, content: Uint8Array, change: (fields: Uint8Array) => Uint8Array): Uint8Array {
  const reader = new MsgpackReader(content);
  const start = reader.endOfValue(reader.endOfValue(reader.tokenAt(0).end));
  const end = reader.endOfValue(start);
  if (reader.tokenAt(start).kind !== "map") throw new MsgpackError("a Python object in it has no fields");
  const fields = change(content.subarray(start, end));
  return encodeExtension(type, concatBytes([content.subarray(0, start), fields, content.subarray(end)]));
}

/** Encodes plain data in place of a stored value. It throws if that holds a Python object, which the graph expects. */
export function replacePlain(stored: Uint8Array, value: unknown): Uint8Array {
  const reader = new MsgpackReader(stored);
  for (const { kind } of reader.tokensOf(0)) {
    if (kind === "extension" || kind === "bytes")
      throw new MsgpackError("plain data would replace a Python object, such as a message, a date or bytes");
  }
  if (typeof value === "number") return encodeNumber(value, reader.tokenAt(0).kind === "float");
  return concatBytes(encodeJson(value));
}
