import { asObject, asString, isObject, valueToText } from "../text/json-values.js";
import { isMessageList } from "../transcripts/readers.js";
import { asRoleMessage, langChainTypeOf } from "../transcripts/role-messages.js";
import { isHistoryType } from "./parts.js";
import { decodeRecords, isWrite } from "./records.js";
import { decodePart, decodeValue } from "./values.js";

const REMOVE_ALL = "__remove_all__";
const OVERWRITE = "__overwrite__";

/** The value in a delta channel's snapshot. Any other value is returned as it is. */
function withoutSnapshot(value: unknown): unknown {
  return isObject(value) && value.type === "delta_snapshot" ? value.value : value;
}

/** The value that a write puts in place of the whole channel, if it is an `Overwrite`. */
function overwrittenBy(write: unknown): unknown {
  const fields = asObject(write);
  if (OVERWRITE in fields) return fields[OVERWRITE] ?? [];
  return fields.type === OVERWRITE ? (fields.value ?? []) : undefined;
}

/** LangGraph's reducer takes a string as the user's message, and a pair as a role and its message. */
function expandShorthand(item: unknown): unknown {
  if (typeof item === "string") return { role: "user", content: item };
  return Array.isArray(item) && item.length === 2 ? { role: item[0], content: item[1] } : item;
}

/**
 * Applies a delta channel's history as LangGraph's reducer for messages does: a message replaces the one with its id,
 * and a `RemoveMessage` takes it out. The result is undefined if a record cannot be decoded.
 */
function replay(history: Uint8Array): unknown[] | undefined {
  // A map keeps a replaced entry in its place. A message without an id gets a key that equals no other.
  const messages = new Map<string | symbol, unknown>();
  for (const record of decodeRecords(history)) {
    const value = withoutSnapshot(decodeValue(record.type, record.bytes));
    if (value === undefined) return undefined;
    const replacement = isWrite(record) ? overwrittenBy(value) : value;
    if (replacement !== undefined) messages.clear();
    for (const item of [replacement ?? value ?? []].flat()) {
      const fields = asObject(item);
      const id = asString(asObject(fields.kwargs).id ?? fields.id);
      if (langChainTypeOf(fields) !== "remove" && fields.role !== "remove") messages.set(id ?? Symbol(), item);
      else if (id === REMOVE_ALL) messages.clear();
      else messages.delete(id ?? "");
    }
  }
  return [...messages.values()];
}

/**
 * The messages in a channel's part, each as a line of JSON. A message gives the same line whether it is stored as a
 * write, in a snapshot or as a run's input, so that two checkpoints can be compared line by line. The result is
 * undefined if the channel holds anything else, or cannot be decoded.
 */
export function messageLines(contentType: string, bytes: Uint8Array): string[] | undefined {
  const value = isHistoryType(contentType) ? replay(bytes) : withoutSnapshot(decodePart(contentType, bytes));
  if (!Array.isArray(value) || (value.length > 0 && !isMessageList(value))) return undefined;
  return value.map(expandShorthand).map((item) => valueToText(asRoleMessage(asObject(item)) ?? item, 0));
}
