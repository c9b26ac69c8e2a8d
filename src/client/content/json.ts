import { concatBytes } from "../../protocol/delta.js";
import { KIB, LIMITS } from "../../protocol/limits.js";
import { utf8Bytes } from "../base/bytes.js";

/** An item of an array: all that its JSON depends on, and where that JSON lies. */
interface Item {
  tokens: unknown[];
  start: number;
  end: number;
}

/** Weak twice over: an entry goes when the cache drops the bytes, or the caller drops the item. */
const itemsIn = new WeakMap<Uint8Array, WeakMap<object, Item>>();

/** Below these sizes, of a part and of its average item, `JSON.stringify` is faster than keeping track. */
const MIN_BYTES = 64 * KIB;
const MIN_ITEM_BYTES = 128;
/** Arrays are looked for this deep, in objects of at most so many keys. */
const MAX_DEPTH = 3;
const MAX_KEYS = 32;

const [ARRAY, OBJECT, END] = [Symbol(), Symbol(), Symbol()];
const COMMA = utf8Bytes(",");

/**
 * Exactly the bytes of `JSON.stringify(value)`, or undefined where it gives that. Serialising a long history costs more
 * than all the rest of a save, so the items that have not changed since `previous` was made are copied from there.
 */
export function jsonBytes(value: unknown, previous?: Uint8Array): Uint8Array | undefined {
  if (previous && previous.length >= MIN_BYTES) {
    const writer = new IncrementalJsonWriter(previous);
    if (writer.writesInPieces(value, 0)) return writer.finish(value);
  }
  const json: string | undefined = JSON.stringify(value);
  return json === undefined ? undefined : utf8Bytes(json);
}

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
    // A string that is still the same one compares at once, however long it is.
    const same = old?.tokens.length === tokens.length && old.tokens.every((token, at) => token === tokens[at]);
    this.add(same ? this.previous.subarray(old.start, old.end) : utf8Bytes(memberJson(`${index}`, value) ?? "null"));
    if (tracked) this.items.set(value, { tokens: same ? old.tokens : tokens, start, end: this.size });
  }

  private add(bytes: Uint8Array): void {
    this.pieces.push(bytes);
    this.size += bytes.length;
  }
}

/** The JSON of a value under its key, which a `toJSON` method is told. */
function memberJson(key: string, value: unknown): string | undefined {
  const json = JSON.stringify({ [key]: value });
  return json === "{}" ? undefined : json.slice(JSON.stringify(key).length + 2, -1);
}

function isPlain(value: unknown): value is object {
  if (typeof value !== "object" || value === null || "toJSON" in value) return false;
  return Array.isArray(value) || Object.getPrototypeOf(value) === Object.prototype;
}

/** Lists the keys and leaves of `value`. False if its JSON may depend on anything else. */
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
