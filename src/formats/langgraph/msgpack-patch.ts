import { concatBytes } from "../../protocol/delta.js";
import { isObject, type UnknownObject } from "../text/json-values.js";
import { decodeMsgpack, keyText, MsgpackError, MsgpackReader } from "./msgpack.js";
import { encodeJson, MAP, NIL, replacePlain, startOf, withFields } from "./msgpack-write.js";
import { dataOfObject, WITH_FIELDS } from "./python-objects.js";

/** Patches the map in `bytes`. With `isFields` it holds an object's fields, which cannot come or go. */
function patchMap(bytes: Uint8Array, patch: UnknownObject, isFields: boolean): Uint8Array {
  const reader = new MsgpackReader(bytes);
  const { count } = reader.tokenAt(0) as { count: number };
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

/**
 * Applies a JSON merge patch (RFC 7396) to a value in MessagePack. What it does not touch keeps its bytes. It goes into
 * the fields of a pydantic model or a dataclass, where null sets a field to None. It never puts plain data in place of
 * a Python object, which the graph would then trip over: that throws `MsgpackError`.
 */
export function patchMsgpack(bytes: Uint8Array, patch: unknown): Uint8Array {
  // LangGraph for Python stores None as no bytes at all.
  const stored = bytes.length > 0 ? bytes : NIL;
  if (!isObject(patch)) return replacePlain(stored, patch);
  const token = new MsgpackReader(stored).tokenAt(0);
  if (token.kind === "extension" && WITH_FIELDS.includes(token.type))
    return withFields(token.type, stored.subarray(token.start, token.end), (fields) => patchMap(fields, patch, true));
  return patchMap(token.kind === "map" ? stored : replacePlain(stored, {}), patch, false);
}
