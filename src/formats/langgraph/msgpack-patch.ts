import { concatBytes } from "../../protocol/delta.js";
import { isObject, type UnknownObject } from "../text/json-values.js";
import { decodeMsgpack, keyText, MsgpackError, MsgpackReader } from "./msgpack.js";
import { dataOfObject, WITH_FIELDS } from "./python-objects.js";

const NIL = Uint8Array.of(0xc0);
const [TEXT, ARRAY, MAP, EXTENSION] = [0xdb, 0xdd, 0xdf, 0xc9];

/** The start of a value of one of the widest formats, which give their length in four bytes. */
function startOf(format: number, length: number): Uint8Array {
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

function encodeJson(value: unknown): Uint8Array[] {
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

/** Patches the map that `reader` starts with. With `isFields` it holds an object's fields, which cannot come or go. */
function patchMap(reader: MsgpackReader, count: number, patch: UnknownObject, isFields: boolean): Uint8Array {
  const { bytes } = reader;
  const unused = new Map(Object.entries(patch));
  const pieces: Uint8Array[] = [];
  let members = count;
  let copiedTo = reader.tokenAt(0).end;
  for (let [index, at] = [0, copiedTo]; index < count; index++) {
    const valueStart = reader.endOfValue(at);
    const end = reader.endOfValue(valueStart);
    const key = keyText(decodeMsgpack(bytes.subarray(at, valueStart), { extension: dataOfObject, maxValues: 1000 }));
    const change = unused.get(key);
    if (unused.delete(key)) {
      const isRemoved = change === null && !isFields;
      pieces.push(bytes.subarray(copiedTo, isRemoved ? at : valueStart));
      if (isRemoved) members--;
      else pieces.push(change === null ? NIL : patchMsgpack(bytes.subarray(valueStart, end), change));
      copiedTo = end;
    }
    at = end;
  }
  pieces.push(bytes.subarray(copiedTo));
  for (const [key, value] of unused) {
    if (value === null) continue;
    if (isFields) throw new MsgpackError(`a Python object in it has no field ${JSON.stringify(key)}`);
    pieces.push(...encodeJson(key), patchMsgpack(NIL, value));
    members++;
  }
  return concatBytes([startOf(MAP, members), ...pieces]);
}

/** Patches the fields in the content of an extension, `[module, class, fields, ...]`. */
function patchFields(type: number, content: Uint8Array, patch: UnknownObject): Uint8Array {
  const reader = new MsgpackReader(content);
  const start = reader.endOfValue(reader.endOfValue(reader.tokenAt(0).end));
  const end = reader.endOfValue(start);
  const fields = reader.tokenAt(start);
  if (fields.kind !== "map") throw new MsgpackError("a Python object in it has no fields");
  const patched = patchMap(new MsgpackReader(content.subarray(start, end)), fields.count, patch, true);
  const length = content.length - (end - start) + patched.length;
  const head = [startOf(EXTENSION, length), Uint8Array.of(type)];
  return concatBytes([...head, content.subarray(0, start), patched, content.subarray(end)]);
}

/**
 * Applies a JSON merge patch (RFC 7396) to a value in MessagePack. What it does not touch keeps its bytes. It goes into
 * the fields of a pydantic model or a dataclass, where null sets a field to None. It never puts plain data in place of
 * a Python object, which the graph would then trip over: that throws `MsgpackError`.
 */
export function patchMsgpack(bytes: Uint8Array, patch: unknown): Uint8Array {
  // LangGraph for Python stores None as no bytes at all.
  const reader = new MsgpackReader(bytes.length > 0 ? bytes : NIL);
  const token = reader.tokenAt(0);
  if (isObject(patch) && token.kind === "map") return patchMap(reader, token.count, patch, false);
  if (isObject(patch) && token.kind === "extension" && WITH_FIELDS.includes(token.type))
    return patchFields(token.type, bytes.subarray(token.start, token.end), patch);
  for (const { kind } of reader.tokensOf(0)) {
    if (kind === "extension" || kind === "bytes")
      throw new MsgpackError("plain data would replace a Python object, such as a message, a date or bytes");
  }
  if (isObject(patch)) return patchMsgpack(startOf(MAP, 0), patch);
  return typeof patch === "number" ? encodeNumber(patch, token.kind === "float") : concatBytes(encodeJson(patch));
}
