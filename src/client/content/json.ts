import { concatBytes } from "../../protocol/delta.js";
import { KIB, LIMITS } from "../../protocol/limits.js";
import { utf8Bytes } from "../base/bytes.js";
import { isPlainContainer, JsonWriter, type Path } from "../json/writer.js";

/** An array item as it was last serialised: its keys and leaf values, and the range of its JSON in the part's bytes. */
interface Item {
  tokens: unknown[];
  /** How many tags its JSON has. */
  tags: number;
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

const [ARRAY, OBJECT, DATE, END] = [Symbol(), Symbol(), Symbol(), Symbol()];
const COMMA = utf8Bytes(",");

/**
 * The JSON of the part `name`, and whether it has tags. For plain JSON, the bytes are those of `JSON.stringify(value)`.
 *
 * Serialising a long history costs more than all the rest of a save. So array items that have not changed since
 * `previous` was made are copied from `previous`, and only the others are serialised.
 */
export function jsonBytes(name: string, value: unknown, previous?: Uint8Array): { bytes: Uint8Array; tagged: boolean } {
  const write = (writer: JsonWriter): Uint8Array => utf8Bytes(writer.write(value, [name]));
  const writer = new JsonWriter({ tags: true });
  const incremental = previous && previous.length >= MIN_BYTES ? new IncrementalJsonWriter(writer, previous) : null;
  const bytes = incremental?.writesInPieces(value, 0) ? incremental.finish(value, name) : write(writer);
  if (writer.tags > 0 || writer.escapes === 0) return { bytes, tagged: writer.tags > 0 };
  // The value only has objects that look like tags. Nobody looks for tags in plain JSON, so they need no escaping.
  return { bytes: write(new JsonWriter({ tags: true, keepsLookalikes: true })), tagged: false };
}

/** Writes a value's JSON in pieces, reusing the JSON of unchanged array items from the part's previous version. */
class IncrementalJsonWriter {
  private readonly writer: JsonWriter;
  private readonly previous: Uint8Array;
  private readonly before: WeakMap<object, Item> | undefined;
  private readonly items = new WeakMap<object, Item>();
  private readonly pieces: Uint8Array[] = [];
  private size = 0;
  /** The range of `previous` that is still to be added to `pieces`. Neighbouring unchanged items are copied as one. */
  private copying: { start: number; end: number } | undefined;

  constructor(writer: JsonWriter, previous: Uint8Array) {
    this.writer = writer;
    this.previous = previous;
    this.before = itemsIn.get(previous);
  }

  /** Whether `value` is an array whose items are worth tracking, or a small object that may contain one. */
  writesInPieces(value: unknown, depth: number): value is object {
    if (!isPlainContainer(value)) return false;
    if (!Array.isArray(value)) return depth < MAX_DEPTH && Object.keys(value).length <= MAX_KEYS;
    return isPlainContainer(value[0]) && value.length * MIN_ITEM_BYTES <= this.previous.length;
  }

  finish(value: object, name: string): Uint8Array {
    this.container(value, [name]);
    const bytes = concatBytes(this.pieces);
    itemsIn.set(bytes, this.items);
    return bytes;
  }

  private container(value: object, path: Path): void {
    const isArray = Array.isArray(value);
    this.add(utf8Bytes(isArray ? "[" : "{"));
    if (isArray) for (let index = 0; index < value.length; index++) this.item(value[index], path, index);
    else this.members(value, path);
    this.add(utf8Bytes(isArray ? "]" : "}"));
  }

  private members(object: object, path: Path): void {
    let comma = "";
    for (const [key, value] of Object.entries(object)) {
      this.add(utf8Bytes(`${comma}${JSON.stringify(key)}:`));
      if (this.writesInPieces(value, path.length)) this.container(value, [...path, key]);
      else this.add(utf8Bytes(this.writer.write(value, [...path, key])));
      comma = ",";
    }
  }

  private item(value: unknown, path: Path, index: number): void {
    const { writer } = this;
    const start = this.size + (index > 0 ? COMMA.length : 0);
    const tagsBefore = writer.tags;
    const tokens: unknown[] = [];
    const tracked = typeof value === "object" && value !== null && tokenise(value, tokens, 0);
    const old = tracked ? this.before?.get(value) : undefined;
    // Comparing is cheap even for long strings: an unchanged one is the same string in memory, and compares at once.
    const same = old?.tokens.length === tokens.length && old.tokens.every((token, at) => Object.is(token, tokens[at]));
    if (same) writer.tags += old.tags;
    if (same && index > 0 && this.copying?.end === old.start - COMMA.length) this.copyUpTo(this.copying, old.end);
    else {
      if (index > 0) this.add(COMMA);
      if (same) this.copyUpTo({ start: old.start, end: old.start }, old.end);
      else this.add(utf8Bytes(writer.write(value, [...path, index])));
    }
    if (!tracked) return;
    this.items.set(value, {
      tokens: same ? old.tokens : tokens,
      tags: writer.tags - tagsBefore,
      start,
      end: this.size,
    });
  }

  private copyUpTo(range: { start: number; end: number }, end: number): void {
    this.size += end - range.end;
    this.copying = { start: range.start, end };
  }

  private add(bytes: Uint8Array): void {
    if (this.copying) this.pieces.push(this.previous.subarray(this.copying.start, this.copying.end));
    this.copying = undefined;
    this.pieces.push(bytes);
    this.size += bytes.length;
  }
}

/**
 * Appends the keys and leaf values of `value` to `tokens`, so that equal tokens mean equal JSON. Returns false if the
 * JSON may depend on anything else, such as the contents of a `Map`.
 */
function tokenise(value: unknown, tokens: unknown[], depth: number): boolean {
  if (typeof value === "function" || typeof value === "symbol") return false;
  if (typeof value !== "object" || value === null) return tokens.push(value) > 0;
  if (isPlainDate(value)) return tokens.push(DATE, value.getTime()) > 0;
  if (!isPlainContainer(value) || depth > LIMITS.jsonDepth) return false;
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

function isPlainDate(value: object): value is Date {
  return value instanceof Date && value.constructor === Date && Object.keys(value).length === 0;
}
