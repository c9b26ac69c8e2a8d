import { Document } from "@langchain/core/documents";
import { DeltaSnapshot, JsonPlusSerializer } from "@langchain/langgraph-checkpoint";
import { builtInOf, classOf } from "../../client/json/built-ins.js";
import { reviveTags } from "../../client/json/tags.js";
import { hasOnlyItems, hasSymbolKey, JsonWriter, MAX_NESTING, type Path, unsavable } from "../../client/json/writer.js";
import { BOXED_JSON } from "../../formats/langgraph/parts.js";
import { ExactNumber, parsePartJson } from "../../formats/text/exact-numbers.js";

/** The one key of a box. Its value is the tagged JSON of what the box holds, as text, which LangGraph leaves alone. */
const BOX = "$cairnValue";
/** This key marks the fields of a `Document`, which LangChain does not revive by itself. */
const DOCUMENT = "$cairnDocument";
/** A plain object with one of these keys would be revived as something else, by LangGraph, LangChain or `unbox`. */
const RESERVED_KEYS = ["__proto__", "lc", "__lc_escaped__", BOX, DOCUMENT];
/** The channel that holds a run's input. */
const INPUT = "__start__";

/**
 * LangGraph's serialiser, without its losses. That one gives a `Date` back as text and `NaN` as null, and for a value
 * that holds a bigint anywhere it stores only an error message. This one first replaces each such value by a box. It
 * refuses a value that would not come back equal even so.
 */
export class ExactSerialiser extends JsonPlusSerializer {
  override async dumpsTyped(value: unknown, name = "value"): Promise<[string, Uint8Array]> {
    const boxer = new Boxer();
    const boxed = value instanceof Uint8Array && classOf(value) === "Uint8Array" ? value : boxer.box(value, [name], {});
    if (boxer.boxes === 0) return super.dumpsTyped(value);
    return [BOXED_JSON, (await super.dumpsTyped(boxed))[1]];
  }

  override async loadsTyped(type: string, data: Uint8Array | string): Promise<unknown> {
    if (type !== BOXED_JSON) return super.loadsTyped(type, data);
    return unbox(await super.loadsTyped("json", data), new Map());
  }
}

interface Inside {
  /** LangChain revives its own objects, such as messages, from plain JSON, which loses a `Map` or bytes in them too. */
  langChainObject?: boolean;
  /**
   * LangGraph saves a run's input whole, with the values that are meant for untracked channels, such as a client. So
   * nothing is refused there. A value for any other channel is checked when it is written to that channel.
   */
  input?: boolean;
}

/** Makes a copy of a value with boxes in it. Whatever needs no box is shared with the original. */
class Boxer {
  boxes = 0;
  private readonly ancestors = new Set<object>();

  box(value: unknown, path: Path, outer: Inside): unknown {
    const inside = path.at(-1) === INPUT ? { ...outer, input: true } : outer;
    if (typeof value !== "object" || value === null) {
      return isKeptPrimitive(value) ? value : this.boxOf(value, path, inside);
    }
    if (this.ancestors.has(value)) {
      if (inside.input) return value;
      throw unsavable(path, "a circular reference");
    }
    if (this.ancestors.size >= MAX_NESTING) throw unsavable(path.slice(0, 8), `nested over ${MAX_NESTING} levels deep`);
    const before = this.boxes;
    this.ancestors.add(value);
    const copy = this.copy(value, path, inside);
    this.ancestors.delete(value);
    return this.boxes === before ? value : copy;
  }

  private copy(value: object, path: Path, inside: Inside): unknown {
    const member = (inner: unknown, key: string | number): unknown => this.box(inner, [...path, key], inside);
    const members = (): object =>
      Object.fromEntries(Object.entries(value).map(([key, inner]) => [key, member(inner, key)]));
    const name = classOf(value);
    if (Array.isArray(value)) {
      const losesUndefined = inside.langChainObject && value.includes(undefined);
      return name === "Array" && hasOnlyItems(value) && !losesUndefined
        ? value.map(member)
        : this.boxOf(value, path, inside);
    }
    if (value instanceof DeltaSnapshot) return new DeltaSnapshot(this.box(value.value, path, inside));
    if (!inside.langChainObject) {
      if (name === "Uint8Array") return value;
      if (Object.keys(value).length === 0) {
        if (value instanceof Map && name === "Map") return new Map([...value].map(member) as [unknown, unknown][]);
        if (value instanceof Set && name === "Set") return new Set([...value].map(member));
        if (value instanceof RegExp && name === "RegExp" && value.lastIndex === 0) return value;
      }
    }
    const hasReservedKey = RESERVED_KEYS.some((key) => Object.hasOwn(value, key));
    if (builtInOf(value) || value instanceof ExactNumber || hasReservedKey) {
      return this.boxOf(value, path, inside);
    }
    if (isLangChainObject(value)) return this.copyLangChainObject(value, path, inside);
    // The class is known by its name, because a program may have several copies of LangChain.
    if (name === "Document" && Object.hasOwn(value, "pageContent")) {
      this.boxes++;
      return { ...members(), [DOCUMENT]: true };
    }

    const isPlain = name === undefined || name === "Object";
    // LangGraph reads its own objects, such as a `Send` or a `Command`, back from their JSON.
    if (!isPlain && !("lg_name" in value) && !inside.input) throw unsavable(path, `an instance of ${name}`);
    if (isPlain && !inside.langChainObject && hasSymbolKey(value)) return this.boxOf(value, path, inside);
    const { toJSON } = value as { toJSON?: unknown };
    const data: unknown = !isPlain && typeof toJSON === "function" ? toJSON.call(value) : value;
    return data === value ? members() : this.box(data, path, inside);
  }

  /**
   * LangChain's `toJSON` already flattens a `Date` or a `Map`, so the boxes go into a copy of the object itself. The
   * fields that it writes are those that are named in `lc_kwargs`.
   */
  private copyLangChainObject(value: { lc_kwargs: unknown }, path: Path, inside: Inside): object {
    const fields = Object.entries(value.lc_kwargs ?? {}).map(([key, given]) => {
      const inner = key in value ? Reflect.get(value, key) : given;
      return [key, this.box(inner, [...path, key], { ...inside, langChainObject: true })];
    });
    const descriptors = Object.getOwnPropertyDescriptors({ ...value, ...Object.fromEntries(fields) });
    return Object.create(Object.getPrototypeOf(value), descriptors);
  }

  /** Throws for a value that the SDK refuses. In a run's input, such a value is left to LangGraph. */
  private boxOf(value: unknown, path: Path, inside: Inside): unknown {
    try {
      const json = new JsonWriter({ tags: true }).write(value, path);
      this.boxes++;
      return { [BOX]: json };
    } catch (error) {
      if (inside.input) return value;
      throw error;
    }
  }
}

function isKeptPrimitive(value: unknown): boolean {
  if (typeof value === "number") return Number.isFinite(value) && !Object.is(value, -0);
  return value === null || value === undefined || typeof value === "string" || typeof value === "boolean";
}

/** Whether LangChain writes and revives this object, as it does a message. */
function isLangChainObject(value: object): value is { lc_kwargs: unknown } {
  return "lc_kwargs" in value && "lc_serializable" in value && value.lc_serializable === true;
}

/** Opens the boxes in a value that was just revived, in place. `opened` has the result for each object already seen. */
function unbox(value: unknown, opened: Map<object, unknown>): unknown {
  if (typeof value !== "object" || value === null || ArrayBuffer.isView(value)) return value;
  if (opened.has(value)) return opened.get(value);
  const members = value as Record<string, unknown>;
  let result: unknown = value;
  opened.set(value, value);
  if (Object.hasOwn(members, BOX)) result = reviveTags(parsePartJson(members[BOX] as string));
  else if (value instanceof Map) result = new Map(unbox([...value], opened) as [unknown, unknown][]);
  else if (value instanceof Set) result = new Set(unbox([...value], opened) as unknown[]);
  else {
    for (const [key, inner] of Object.entries(members)) {
      const open = unbox(inner, opened);
      if (!Object.is(open, inner)) members[key] = open;
    }
    if (Object.hasOwn(members, DOCUMENT)) {
      const { [DOCUMENT]: _, ...fields } = members;
      result = Object.assign(new Document({ pageContent: "" }), fields);
    }
  }
  opened.set(value, result);
  return result;
}
