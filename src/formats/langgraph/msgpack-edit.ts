import { concatBytes } from "../../protocol/delta.js";
import { stringifyExact } from "../text/exact-numbers.js";
import { isObject, type UnknownObject } from "../text/json-values.js";
import { decodeMsgpack, keyText, MsgpackError, MsgpackReader } from "./msgpack.js";
import { ARRAY, encodeExtension, encodeJson, MAP, NIL, replacePlain, startOf, withFields } from "./msgpack-write.js";
import { DELTA_SNAPSHOT, dataOfObject, WITH_FIELDS } from "./python-objects.js";

const dataOf = (bytes: Uint8Array): unknown => decodeMsgpack(bytes, { extension: dataOfObject });
const isExtension = (bytes: Uint8Array): boolean => new MsgpackReader(bytes).tokenAt(0).kind === "extension";

/** The bytes of an array's items, or of a map's keys and values in turn. */
function membersOf(bytes: Uint8Array): Uint8Array[] {
  const reader = new MsgpackReader(bytes);
  const members: Uint8Array[] = [];
  for (let at = reader.tokenAt(0).end; at < bytes.length; ) {
    const end = reader.endOfValue(at);
    members.push(bytes.subarray(at, end));
    at = end;
  }
  return members;
}

/** With `isFields` the map holds an object's fields, which cannot come or go. */
function editMap(bytes: Uint8Array, edited: UnknownObject, isFields: boolean): Uint8Array {
  const members = membersOf(bytes);
  const added = new Map(Object.entries(edited));
  const pairs: Uint8Array[][] = [];
  for (let index = 0; index < members.length; index += 2) {
    const [key, value] = members.slice(index, index + 2) as [Uint8Array, Uint8Array];
    const name = keyText(dataOf(key));
    if (added.delete(name)) pairs.push([key, editMsgpack(value, edited[name])]);
    else if (isFields) throw new MsgpackError(`a Python object in it needs its field ${JSON.stringify(name)}`);
  }
  for (const [name, value] of added) {
    if (isFields) throw new MsgpackError(`a Python object in it has no field ${JSON.stringify(name)}`);
    pairs.push([...encodeJson(name), ...encodeJson(value)]);
  }
  return concatBytes([startOf(MAP, pairs.length), ...pairs.flat()]);
}

/** What tells the classes in a list apart, as far as their data can: the fields, and for a message its `type`. */
function shapeOf(data: unknown): string {
  return isObject(data) ? stringifyExact([data.type, Object.keys(data).sort()]) : typeof data;
}

/** Items may be changed, moved, removed and copied. Each is made from the stored item that it is most like. */
function editList(bytes: Uint8Array, edited: unknown[]): Uint8Array {
  const stored = membersOf(bytes).map((item) => {
    const data = dataOf(item);
    return { item, text: stringifyExact(data), shape: shapeOf(data) };
  });
  const byText = new Map(stored.map((one) => [one.text, one]));
  const byShape = new Map(stored.map((one) => [one.shape, one]));
  const items = edited.map((value, index) => {
    const [here, text, shape] = [stored[index], stringifyExact(value), shapeOf(value)];
    const same = here?.text === text ? here : byText.get(text);
    if (same) return same.item;
    const like = here?.shape === shape ? here : byShape.get(shape);
    if (like) return editMsgpack(like.item, value);
    if (stored.some(({ item }) => isExtension(item)))
      throw new MsgpackError(`item ${index + 1} of a list of Python objects lacks the type and fields of any of them`);
    return editMsgpack(here?.item ?? NIL, value);
  });
  return concatBytes([startOf(ARRAY, items.length), ...items]);
}

/**
 * Rewrites a value in MessagePack so that it decodes to `edited`. What is unchanged keeps its bytes, and a message, a
 * model or a dataclass keeps its class. An edit that would make a Python object plain data throws `MsgpackError`.
 */
export function editMsgpack(bytes: Uint8Array, edited: unknown): Uint8Array {
  if (stringifyExact(dataOf(bytes)) === stringifyExact(edited)) return bytes;
  const token = new MsgpackReader(bytes).tokenAt(0);
  if (token.kind === "array" && Array.isArray(edited)) return editList(bytes, edited);
  if (token.kind === "map" && isObject(edited)) return editMap(bytes, edited, false);
  if (token.kind === "extension" && isObject(edited)) {
    const content = bytes.subarray(token.start, token.end);
    if (WITH_FIELDS.includes(token.type))
      return withFields(token.type, content, (fields) => editMap(fields, edited, true));
    if (token.type === DELTA_SNAPSHOT) return encodeExtension(token.type, editMsgpack(content, edited.value ?? null));
  }
  return replacePlain(bytes, edited);
}
