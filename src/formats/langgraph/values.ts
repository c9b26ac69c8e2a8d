import { tryParseJson } from "../text/json-values.js";
import { decodeMsgpack, MsgpackError } from "./msgpack.js";
import { BOXED_JSON, isRecordsType, TRANSCRIPT_TYPE, typeOfPart } from "./parts.js";
import { dataOfObject } from "./python-objects.js";
import { decodeRecords, isWrite } from "./records.js";

/**
 * A value that a graph's serialiser wrote, as plain data. Nothing in it is revived or run. It is undefined if only that
 * serialiser can read it, as with one that encrypts or pickles, or if MessagePack has over `maxValues` values.
 */
export function decodeValue(type: string | undefined, bytes: Uint8Array, maxValues?: number): unknown {
  if (type === "null") return null;
  if (type === "json" || type === BOXED_JSON) return tryParseJson(new TextDecoder().decode(bytes));
  if (type !== "msgpack") return undefined;
  try {
    return decodeMsgpack(bytes, { extension: dataOfObject, maxValues });
  } catch (error) {
    if (error instanceof MsgpackError) return undefined;
    throw error;
  }
}

/** What a channel's part holds. For a delta channel's history it is the list of writes, each with its task. */
export function decodePart(contentType: string, bytes: Uint8Array): unknown {
  if (!isRecordsType(contentType)) return decodeValue(typeOfPart(contentType), bytes);
  return decodeRecords(bytes).map((record) => {
    const decoded = decodeValue(record.type, record.bytes);
    const value = decoded === undefined ? `(${record.bytes.length} bytes of ${record.type})` : decoded;
    if (contentType === TRANSCRIPT_TYPE) return value;
    return isWrite(record) ? { writtenBy: record.path.replace("~__pregel_pull, ", ""), value } : { snapshot: value };
  });
}
