import { DeltaSnapshot, JsonPlusSerializer } from "@langchain/langgraph-checkpoint";
import { builtInOf, classOf } from "../../client/json/built-ins.js";
import { reviveTags } from "../../client/json/tags.js";
import { JsonWriter, MAX_NESTING, type Path, unsavable } from "../../client/json/writer.js";
import { parsePartJson } from "../../formats/text/exact-numbers.js";

/** The serialiser's type for JSON that holds boxes. Without any, the type and the bytes are LangGraph's own. */
export const BOXED_JSON = "boxed-json";
/** The one key of a box. Its value is the tagged JSON of what the box holds, as text, which LangGraph leaves alone. */
const BOX = "$cairnValue";

/**
 * LangGraph's serialiser, without its losses. That one gives a `Date` back as text and `NaN` as null, and for a value
 * that holds a bigint anywhere it stores only an error message. This one first replaces each such value by a box.
 */
export class ExactSerialiser extends JsonPlusSerializer {
  override async dumpsTyped(value: unknown, name = "value"): Promise<[string, Uint8Array]> {
    const boxer = new Boxer();
    const boxed = value instanceof Uint8Array && classOf(value) !== "Buffer" ? value : boxer.box(value, [name], {});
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
  /** LangGraph saves another class's instance as its data, without its methods and its references back to itself. */
  instance?: boolean;
}

/** Makes a copy of a value with boxes in it. Whatever needs no box is shared with the original. */
class Boxer {
  boxes = 0;
  private readonly ancestors = new Set<object>();

  box(value: unknown, path: Path, inside: Inside): unknown {
    if (typeof value === "function" || typeof value === "symbol") {
      if (inside.instance) return value;
      throw unsavable(path, `a ${typeof value}`);
    }
    const isLostNumber = typeof value === "number" && (!Number.isFinite(value) || Object.is(value, -0));
    if (isLostNumber || typeof value === "bigint") return this.boxOf(value, path);
    if (typeof value !== "object" || value === null) return value;

    if (this.ancestors.has(value)) {
      if (inside.instance) return value;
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
    if (Array.isArray(value)) return value.map(member);
    if (value instanceof DeltaSnapshot) return new DeltaSnapshot(this.box(value.value, path, inside));
    const name = classOf(value);
    if (!inside.langChainObject) {
      if (value instanceof Map) return new Map([...value].map(member) as [unknown, unknown][]);
      if (value instanceof Set) return new Set([...value].map(member));
      if (name === "Uint8Array" || name === "RegExp") return value;
    }
    // LangGraph keeps an error's message. A box keeps the rest too, unless the error holds what cannot be saved.
    if (value instanceof Error) return this.boxOfError(value, path);
    // LangGraph would turn a `__proto__` key into the revived object's prototype.
    if (builtInOf(value) || Object.hasOwn(value, "__proto__") || Object.hasOwn(value, BOX))
      return this.boxOf(value, path);
    if ("lc_serializable" in value && "lc_kwargs" in value) return this.copyLangChainObject(value, path);

    const isInstance = name !== undefined && name !== "Object";
    const within = { ...inside, instance: inside.instance || isInstance };
    const { toJSON } = value as { toJSON?: unknown };
    const data: unknown = isInstance && typeof toJSON === "function" ? toJSON.call(value) : value;
    if (data !== value) return this.box(data, path, within);
    return Object.fromEntries(
      Object.entries(value).map(([key, inner]) => [key, this.box(inner, [...path, key], within)]),
    );
  }

  /**
   * LangChain's `toJSON` already flattens a `Date` or a `Map`, so the boxes go into a copy of the object itself. The
   * fields that it writes are those that are named in `lc_kwargs`.
   */
  private copyLangChainObject(value: { lc_kwargs: unknown }, path: Path): object {
    const fields = Object.entries(value.lc_kwargs ?? {}).map(([key, given]) => {
      const inner = key in value ? Reflect.get(value, key) : given;
      return [key, this.box(inner, [...path, key], { langChainObject: true, instance: true })];
    });
    const descriptors = Object.getOwnPropertyDescriptors({ ...value, ...Object.fromEntries(fields) });
    return Object.create(Object.getPrototypeOf(value), descriptors);
  }

  private boxOfError(error: Error, path: Path): unknown {
    try {
      return this.boxOf(error, path);
    } catch {
      return error;
    }
  }

  private boxOf(value: unknown, path: Path): object {
    const json = new JsonWriter({ tags: true }).write(value, path);
    this.boxes++;
    return { [BOX]: json };
  }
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
  }
  opened.set(value, result);
  return result;
}
