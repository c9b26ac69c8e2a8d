import { ExactNumber, losesDigits } from "../../formats/text/exact-numbers.js";
import { localError } from "../base/errors.js";
import { builtInOf, classOf } from "./built-ins.js";
import { CONTENTS, KIND } from "./tags.js";

/** The way to a value: the name of the whole, then keys and indexes. */
export type Path = (string | number)[];

/** Nesting up to this depth is always saved. Much deeper values would overflow the stack. */
export const MAX_NESTING = 1000;
/** `isPlainJson` gives up at this depth, which also ends its walk round a cycle. */
const MAX_QUICK_NESTING = 64;

export interface Rules {
  /** Whether a value that JSON has no form for is tagged. If not, it is refused. */
  tags: boolean;
  /** Whether an object's undefined members are left out, as `JSON.stringify` does. */
  omitsUndefined?: boolean;
  /** Whether an object with a `$cairn` key is written as it is. That is right only for a document without tags. */
  keepsLookalikes?: boolean;
}

/**
 * The JSON of a value for a place that holds only plain JSON, such as `metadata`. A value that would not come back
 * equal is refused with its path, which starts with `name`.
 */
export function plainJson(value: unknown, name: string, { omitsUndefined = true } = {}): string {
  return new JsonWriter({ tags: false, omitsUndefined, keepsLookalikes: true }).write(value, [name]);
}

/** Writes JSON from which every value comes back equal, and refuses a value for which there is none. */
export class JsonWriter {
  /** How many tags have been written for values that JSON has no form for. */
  tags = 0;
  /** How many objects have been wrapped in a tag only because they look like one. */
  escapes = 0;
  private readonly rules: Rules;
  private readonly ancestors = new Set<object>();

  constructor(rules: Rules) {
    this.rules = rules;
  }

  write(value: unknown, path: Path): string {
    if (isPlainJson(value, this.rules.omitsUndefined === true, 0)) return JSON.stringify(value);
    if (value === undefined) return this.tag("undefined", path, "undefined");
    if (Object.is(value, -0)) return "-0";
    if (typeof value === "number") return this.tag("number", path, String(value), () => `"${value}"`);
    if (typeof value === "bigint") {
      // A part's integer loads as a bigint exactly if a double would change it. So such a bigint needs no tag.
      if (this.rules.tags && losesDigits(String(value))) return String(value);
      return this.tag("bigint", path, "a bigint", () => `"${value}"`);
    }
    if (typeof value !== "object" || value === null) throw unsavable(path, `a ${typeof value}`);
    if (value instanceof ExactNumber) return value.digits;

    if (this.ancestors.has(value)) throw unsavable(path, "a circular reference");
    if (this.ancestors.size >= MAX_NESTING) throw unsavable(path.slice(0, 8), `nested over ${MAX_NESTING} levels deep`);
    this.ancestors.add(value);
    const json = this.object(value, path);
    this.ancestors.delete(value);
    return json;
  }

  private object(value: object, path: Path): string {
    const name = classOf(value);
    const builtIn = builtInOf(value);
    if (builtIn && name) {
      const [added] = builtIn.coversProperties ? [] : Object.keys(value);
      if (added !== undefined) throw unsavable([...path, added], `a property that was added to a ${name}`);
      const contents = (): string => this.write(builtIn.contentsOf(value as never), path);
      return this.tag(name, path, `an instance of ${name}`, contents);
    }
    const isArray = Array.isArray(value) && name === "Array";
    if (!isArray && name !== undefined && name !== "Object") throw unsavable(path, `an instance of ${name}`);
    if (hasSymbolKey(value)) throw unsavable(path, "an object with a symbol as a key");
    if (isArray) return this.array(value, path);

    const members: [key: string, json: string][] = [];
    for (const [key, inner] of Object.entries(value)) {
      if (inner === undefined && this.rules.omitsUndefined) continue;
      members.push([JSON.stringify(key), this.write(inner, [...path, key])]);
    }
    if (name === undefined && this.rules.tags) {
      return this.tag("object without prototype", path, "", () => entriesJson(members));
    }
    if (Object.hasOwn(value, KIND) && !this.rules.keepsLookalikes) {
      this.escapes++;
      return tagJson("object", entriesJson(members));
    }
    return `{${members.map((member) => member.join(":")).join(",")}}`;
  }

  private array(array: unknown[], path: Path): string {
    if (hasOnlyItems(array)) return `[${array.map((item, index) => this.write(item, [...path, index])).join(",")}]`;
    return this.tag("array", path, "an array with holes or named properties", () => {
      const members = Object.keys(array).map((key) => [
        JSON.stringify(key),
        this.write(Reflect.get(array, key), [...path, key]),
      ]);
      return `{"length":${array.length},"entries":${entriesJson(members)}}`;
    });
  }

  /** `description` says what the value is, for the error if tags are not allowed. */
  private tag(kind: string, path: Path, description: string, contents?: () => string): string {
    if (!this.rules.tags) throw unsavable(path, `${description}, and only plain JSON is kept there`);
    this.tags++;
    return tagJson(kind, contents?.());
  }
}

function tagJson(kind: string, contents: string | undefined): string {
  return `{"${KIND}":"${kind}"${contents === undefined ? "" : `,"${CONTENTS}":${contents}`}}`;
}

function entriesJson(members: string[][]): string {
  return `[${members.map((member) => `[${member.join(",")}]`).join(",")}]`;
}

/** The error for a value that cannot be saved. It names the value as a program would, such as `state.tools[2].run`. */
export function unsavable([name, ...keys]: Path, description: string): Error {
  const steps = keys.map((key) =>
    typeof key === "string" && /^[A-Za-z_$][\w$]*$/.test(key) ? `.${key}` : `[${JSON.stringify(key)}]`,
  );
  const path = `${name}${steps.join("")}`.replace(/^\./, "");
  return localError("BAD_REQUEST", `The value at ${path} cannot be saved: it is ${description}`, {
    hint: "Convert it to plain data first, or leave it out.",
    details: { path },
  });
}

/** Whether an array has neither holes nor named properties. */
export function hasOnlyItems(array: unknown[]): boolean {
  const keys = Object.keys(array);
  // Indexes come first among the keys, so this holds only if the keys are exactly the indexes.
  return keys.length === array.length && (keys.at(-1) ?? "-1") === String(array.length - 1);
}

export function hasSymbolKey(value: object): boolean {
  const symbols = Object.getOwnPropertySymbols(value);
  return symbols.length > 0 && symbols.some((symbol) => Object.prototype.propertyIsEnumerable.call(value, symbol));
}

/** Whether `value` is an array or an object that `JSON.stringify` writes exactly, provided that it does its members. */
export function isPlainContainer(value: unknown): value is object {
  if (typeof value !== "object" || value === null) return false;
  if (typeof (value as { toJSON?: unknown }).toJSON === "function") return false;
  const prototype = Object.getPrototypeOf(value);
  const isPlain = Array.isArray(value)
    ? prototype === Array.prototype && !value.includes(undefined) && Object.values(value).length === value.length
    : prototype === Object.prototype && !(KIND in value);
  return isPlain && !hasSymbolKey(value);
}

/** A quick test of whether `JSON.stringify` writes `value` exactly. It is much faster than `JsonWriter`'s own walk. */
function isPlainJson(value: unknown, omitsUndefined: boolean, depth: number): boolean {
  if (typeof value === "string" || typeof value === "boolean" || value === null) return true;
  if (typeof value === "number") return Number.isFinite(value) && !Object.is(value, -0);
  if (depth > MAX_QUICK_NESTING || !isPlainContainer(value)) return false;
  for (const inner of Array.isArray(value) ? value : Object.values(value)) {
    if (!(inner === undefined ? omitsUndefined : isPlainJson(inner, omitsUndefined, depth + 1))) return false;
  }
  return true;
}
