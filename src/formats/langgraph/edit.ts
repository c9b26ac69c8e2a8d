import { stringifyExact } from "../text/exact-numbers.js";
import { asArray, asObject } from "../text/json-values.js";
import { editMsgpack } from "./msgpack-edit.js";
import { NIL } from "./msgpack-write.js";
import { contentTypeOf, isRecordsType, TRANSCRIPT_TYPE, typeOfPart } from "./parts.js";
import { decodeRecords, encodeRecords, isWrite, type Serialised } from "./records.js";
import { decodeValue } from "./values.js";

/** An edit of a list of records that does not leave each in its place. */
export class RecordsEditError extends Error {}

function editValue({ type, bytes }: Serialised, edited: unknown): Serialised {
  const [before, after] = [decodeValue(type, bytes), edited].map((value) => stringifyExact(value, 0));
  // A record that only the graph's serialiser can read is shown as a note, and kept as it is.
  if (before === undefined || before === after) return { type, bytes };
  if (type === "msgpack" || type === "null")
    return { type: "msgpack", bytes: editMsgpack(type === "null" ? NIL : bytes, edited) };
  return { type, bytes: new TextEncoder().encode(after) };
}

function editRecords(contentType: string, bytes: Uint8Array, edited: unknown): Uint8Array {
  const [records, entries] = [decodeRecords(bytes), asArray(edited)];
  if (entries.length !== records.length)
    throw new RecordsEditError(`its entries can be changed, but there must still be ${records.length}`);
  return encodeRecords(
    records.map((record, index) => {
      const entry = asObject(entries[index]);
      if (contentType === TRANSCRIPT_TYPE)
        return { ...record, ...editValue(record, entry), messageId: entry.id ?? null };
      const field = isWrite(record) ? "value" : "snapshot";
      if (!(field in entry)) throw new RecordsEditError(`entry ${index + 1} needs its "${field}"`);
      return { ...record, ...editValue(record, entry[field]) };
    }),
  );
}

/**
 * The inverse of `decodePart`: the part that a channel needs in order to hold `edited`. It throws `MsgpackError` or
 * `RecordsEditError` for an edit that the graph could not read back.
 */
export function editPart(
  contentType: string,
  bytes: Uint8Array,
  edited: unknown,
): { contentType: string; bytes: Uint8Array } {
  if (isRecordsType(contentType)) return { contentType, bytes: editRecords(contentType, bytes, edited) };
  const value = editValue({ type: typeOfPart(contentType) ?? "", bytes }, edited);
  return { contentType: contentTypeOf(value.type), bytes: value.bytes };
}
