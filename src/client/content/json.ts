import { concatBytes } from "../../protocol/delta.js";
import { KIB, LIMITS } from "../../protocol/limits.js";
import { utf8Bytes } from "../base/bytes.js";

/** An array item as it was last serialised: its keys and leaf values, and the range of its JSON in the part's bytes. */
interface Item {
  tokens: unknown[];
  start: number;
  end: number;
}

/**
 * For the bytes of a part: the items that they were made from. Both maps are weak, so an entry is freed when the cache
 * drops the bytes or the caller drops the item.
 */
const itemsIn = new WeakMap<Uint8Array, WeakMap<object, Item>>();

/** If a part or its average item is smaller than this, `JSON.stringify` is faster than tracking the items. */
const MIN_BYTES = 64 * KIB;
const MIN_ITEM_BYTES = 128;
/** The writer looks for arrays down to this depth, and only inside objects with at most this many keys. */
const MAX_DEPTH = 3;
const MAX_KEYS = 32;

const [ARRAY, OBJECT, END] = [Symbol(), Symbol(), Symbol()];
const COMMA = utf8Bytes(",");

/**
 * Returns exactly the bytes of `JSON.stringify(value)`, or undefined where that returns undefined.
 *
 * Serialising a long history costs more than all the rest of a save. So array items that have not changed since
 * `previous` was made are copied from `previous`, and only the others are serialised.
 */
export function jsonBytes(value: unknown, previous?: Uint8Array): Uint8Array | undefined {
  if (previous && previous.length >= MIN_BYTES) {
    const writer = new IncrementalJsonWriter(previous);
    if (writer.writesInPieces(value, 0)) return writer.finish(value);
  }
  const json: string | undefined = JSON.stringify(value);
  return json === undefined ? undefined : utf8Bytes(json);
}

/** Writes a value's JSON in pieces, reusing the JSON of unchanged array items from the part's previous version. */
class IncrementalJsonWriter {
  private readonly previous: Uint8Array;
  private readonly before: WeakMap<object, Item> | undefined;
  private readonly items = new WeakMap<object, Item>();
  private readonly pieces: Uint8Array[] = [];
  private size = 0;

  constructor(previous: Uint8Array) {
    this.previous = previous;
    this.before = itemsIn.get(previous);
  }

  /** Whether `value` is an array whose items are worth tracking, or a small object that may contain one. */
  writesInPieces(value: unknown, depth: number): value is object {
    if (!isPlain(value)) return false;
    if (!Array.isArray(value)) return depth < MAX_DEPTH && Object.keys(value).length <= MAX_KEYS;
    return isPlain(value[0]) && value.length * MIN_ITEM_BYTES <= this.previous.length;
  }

  finish(value: object): Uint8Array {
    this.container(value, 0);
    const bytes = concatBytes(this.pieces);
    itemsIn.set(bytes, this.items);
    return bytes;
  }

  private container(value: object, depth: number): void {
    const isArray = Array.isArray(value);
    this.add(utf8Bytes(isArray ? "[" : "{"));
    if (isArray) for (let index = 0; index < value.length; index++) this.item(value[index], index);
    else this.members(value, depth);
    this.add(utf8Bytes(isArray ? "]" : "}"));
  }

  private members(object: object, depth: number): void {
    let comma = "";
    for (const [key, value] of Object.entries(object)) {
      const writesInPieces = this.writesInPieces(value, depth + 1);
      const json = writesInPieces ? "" : memberJson(key, value);
      if (json === undefined) continue;
      this.add(utf8Bytes(`${comma}${JSON.stringify(key)}:${json}`));
      if (writesInPieces) this.container(value, depth + 1);
      comma = ",";
    }
  }

  private item(value: unknown, index: number): void {
    if (index > 0) this.add(COMMA);
    const start = this.size;
    const tokens: unknown[] = [];
    const tracked = isPlain(value) && tokenise(value, tokens, 0);
    const old = tracked ? this.before?.get(value) : undefined;
    // Comparing is cheap even for long strings: an unchanged one is the same string in memory, and compares at once.
    const same = old?.tokens.length === tokens.length && old.tokens.every((token, at) => token === tokens[at]);
    this.add(same ? this.previous.subarray(old.start, old.end) : utf8Bytes(memberJson(`${index}`, value) ?? "null"));
    if (tracked) this.items.set(value, { tokens: same ? old.tokens : tokens, start, end: this.size });
  }

  private add(bytes: Uint8Array): void {
    this.pieces.push(bytes);
    this.size += bytes.length;
  }
}

/** The JSON of one member of an object or array. It is serialised under its key, because `toJSON` receives the key. */
function memberJson(key: string, value: unknown): string | undefined {
  const json = JSON.stringify({ [key]: value });
  return json === "{}" ? undefined : json.slice(JSON.stringify(key).length + 2, -1);
}

function isPlain(value: unknown): value is object {
  if (typeof value !== "object" || value === null || "toJSON" in value) return false;
  return Array.isArray(value) || Object.getPrototypeOf(value) === Object.prototype;
}

/**
 * Appends the keys and leaf values of `value` to `tokens`, so that equal tokens mean equal JSON. Returns false if the
 * JSON may depend on anything else, such as a `toJSON` method.
 */
function tokenise(value: unknown, tokens: unknown[], depth: number): boolean {
  if (typeof value === "function" || typeof value === "bigint" || typeof value === "symbol") return false;
  if (typeof value !== "object" || value === null) return tokens.push(value) > 0;
  if (!isPlain(value) || depth > LIMITS.jsonDepth) return false;
  if (Array.isArray(value)) {
    tokens.push(ARRAY);
    for (let index = 0; index < value.length; index++) if (!tokenise(value[index], tokens, depth + 1)) return false;
  } else {
    tokens.push(OBJECT);
    for (const key of Object.keys(value)) {
      tokens.push(key);
      if (!tokenise((value as Record<string, unknown>)[key], tokens, depth + 1)) return false;
    }
  }
  return tokens.push(END) > 0;
}
