import { AIMessage, AIMessageChunk, HumanMessage, SystemMessage, ToolMessage } from "@langchain/core/messages";
import { JsonPlusSerializer, type SerializerProtocol } from "@langchain/langgraph-checkpoint";
import { concatBytes } from "../../protocol/delta.js";
import { ExactSerialiser } from "./serialiser.js";

// A turn adds a message or two, but LangGraph's serialiser would write the whole conversation twice and read it once,
// which takes most of a long thread's time. So this file serialises a list one message at a time, and caches the result
// for each message. The bytes are the same as the serialiser's.
//
// Graphs do change messages in place. So a cached result is used only after comparing the message with a snapshot of
// it, and callers get copies, never the cached objects.

interface SerialisedMessage {
  type: string;
  bytes: Uint8Array;
  /** What the serialiser reads from the bytes. Only copies of it are given out. */
  revived?: object;
}

/** Only these exact classes are cached. A subclass may have private state, which a copy would lose. */
const MESSAGES = new Set<unknown>(
  [AIMessage, AIMessageChunk, HumanMessage, SystemMessage, ToolMessage].map((type) => type.prototype),
);
const MAX_DEPTH = 32;
const UNCOPYABLE = Symbol("uncopyable");
const [OPEN, COMMA, CLOSE] = [Uint8Array.of(0x5b), Uint8Array.of(0x2c), Uint8Array.of(0x5d)];
const OBJECT_START = 0x7b;

/** For each message: its serialised form, and a snapshot of the message from when that was made. */
const written = new WeakMap<object, { piece: SerialisedMessage; snapshot: unknown }>();
/** For the bytes of a whole list: the serialised messages that they were joined from. */
const lists = new WeakMap<Uint8Array, SerialisedMessage[]>();

/** The JSON of a list of messages, or undefined if `value` must be serialised whole. It is read before any `await`. */
export function writeMessages(serde: SerializerProtocol, value: unknown): Promise<Uint8Array | undefined> | undefined {
  if (!isDefault(serde) || !Array.isArray(value) || value.length === 0) return undefined;
  for (const item of value) if (!item || !MESSAGES.has(Object.getPrototypeOf(item))) return undefined;
  return Promise.all(value.map((message) => serialiseMessage(serde, message))).then((pieces) => {
    // For a message that it cannot write, the serialiser gives a JSON string, and for one that holds a box, another
    // type. The list is then serialised whole.
    if (pieces.some(({ type, bytes }) => type !== "json" || bytes[0] !== OBJECT_START)) return undefined;
    const bytes = concatBytes([...pieces.flatMap((piece, index) => [index === 0 ? OPEN : COMMA, piece.bytes]), CLOSE]);
    lists.set(bytes, pieces);
    return bytes;
  });
}

/** If `writeMessages` made these bytes, returns new copies of their messages. Otherwise undefined. */
export async function readMessages(serde: SerializerProtocol, bytes: Uint8Array): Promise<unknown[] | undefined> {
  const pieces = isDefault(serde) ? lists.get(bytes) : undefined;
  if (!pieces) return undefined;
  const messages: unknown[] = [];
  for (const piece of pieces) {
    const revived: object = piece.revived ?? (await serde.loadsTyped("json", piece.bytes));
    const message = copy(revived);
    if (message !== UNCOPYABLE) {
      piece.revived = revived;
      written.set(message as object, { piece, snapshot: revived });
    }
    messages.push(message === UNCOPYABLE ? revived : message);
  }
  return messages;
}

/** A message as it is now, which nobody will change. Undefined for any other value, and if it cannot be copied. */
export function snapshotOfMessage(value: unknown): object | undefined {
  if (!value || !MESSAGES.has(Object.getPrototypeOf(value))) return undefined;
  const before = written.get(value);
  if (before && isUnchanged(value, before.snapshot)) {
    written.set(before.snapshot as object, before);
    return before.snapshot as object;
  }
  const snapshot = copy(value);
  return snapshot === UNCOPYABLE ? undefined : (snapshot as object);
}

/** Whether messages are cached for these bytes. Together they then take about three times the bytes' size. */
export function hasMessages(bytes: Uint8Array): boolean {
  return lists.has(bytes);
}

function isDefault(serde: SerializerProtocol): boolean {
  return [ExactSerialiser.prototype, JsonPlusSerializer.prototype].includes(Object.getPrototypeOf(serde));
}

function serialiseMessage(serde: SerializerProtocol, message: object): SerialisedMessage | Promise<SerialisedMessage> {
  const before = written.get(message);
  if (before && isUnchanged(message, before.snapshot)) return before.piece;
  const snapshot = copy(message);
  return serde.dumpsTyped(message).then(([type, bytes]) => {
    const piece = { type, bytes };
    if (snapshot !== UNCOPYABLE) written.set(message, { piece, snapshot });
    return piece;
  });
}

/** A deep copy of plain data and messages. An object that is reached twice is one object in the copy too. */
function copy(value: unknown, copies = new Map<object, object>(), depth = 0): unknown {
  if (typeof value === "function") return UNCOPYABLE;
  if (typeof value !== "object" || value === null) return value;
  const prototype = Object.getPrototypeOf(value);
  const isArray = prototype === Array.prototype;
  if (depth > MAX_DEPTH || !(isArray || prototype === Object.prototype || MESSAGES.has(prototype))) return UNCOPYABLE;
  const made = copies.get(value);
  if (made) return made;
  const result = isArray ? new Array((value as unknown[]).length) : Object.create(prototype);
  for (const key of Reflect.ownKeys(value)) {
    if (isArray && key === "length") continue;
    const isOrdinary = Object.prototype.propertyIsEnumerable.call(value, key) && !(key in result);
    const inner = isOrdinary ? copy(Reflect.get(value, key), copies, depth + 1) : UNCOPYABLE;
    if (inner === UNCOPYABLE) return UNCOPYABLE;
    result[key] = inner;
  }
  // The copy is recorded only when it is finished. A cycle therefore reaches `MAX_DEPTH`, and counts as uncopyable.
  copies.set(value, result);
  return result;
}

function isUnchanged(value: unknown, snapshot: unknown): boolean {
  if (Object.is(value, snapshot)) return true;
  if (typeof snapshot !== "object" || snapshot === null) return false;
  if (typeof value !== "object" || value === null) return false;
  if (Object.getPrototypeOf(value) !== Object.getPrototypeOf(snapshot)) return false;
  if (Array.isArray(snapshot) && (value as unknown[]).length !== snapshot.length) return false;
  const [keys, before] = [Object.keys(value), Object.keys(snapshot)];
  return (
    keys.length === before.length &&
    keys.every(
      (key, index) => key === before[index] && isUnchanged(Reflect.get(value, key), Reflect.get(snapshot, key)),
    )
  );
}
