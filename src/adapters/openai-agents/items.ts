import type { AgentInputItem } from "@openai/agents-core";
import { fromBase64, toBase64 } from "#crypto";
import { utf8Bytes } from "../../client/base/bytes.js";
import { canonicalJson } from "../../client/base/same-value.js";
import { reviveTags } from "../../client/json/tags.js";
import { isPlainContainer, JsonWriter } from "../../client/json/writer.js";
import { parsePartJson } from "../../formats/text/exact-numbers.js";
import { encodeLines, parseLine } from "../shared/lines.js";

/** An image or a file in an item may be bytes, which are written as `{ "$bytes": BASE64 }`. */
const BYTES = "$bytes";
/**
 * If an item has a key of its own like `$bytes`, it is escaped with one more `$`, so that it is not read back as bytes.
 */
const LIKE_BYTES = /^\$+bytes$/;
/**
 * An item that holds other values than JSON and bytes, such as a `Date`, is written as the SDK's tagged JSON. Its line
 * starts with a space, which says so and which any JSON parser skips.
 */
const TAGGED_LINE = " ";
const MAX_PLAIN_NESTING = 64;

/** One line for each item. A member that is undefined is left out, as the framework's own types treat it. */
export function encodeItems(items: readonly AgentInputItem[]): Uint8Array[] {
  return items.map((item, index) => {
    if (hasOnlyJsonAndBytes(item, 0)) return encodeLines([item], replace);
    const json = new JsonWriter({ tags: true, omitsUndefined: true }).write(item, ["items", index]);
    return utf8Bytes(`${TAGGED_LINE}${json}\n`);
  });
}

export function decodeItem(line: Uint8Array): AgentInputItem {
  const isTagged = line[0] === TAGGED_LINE.charCodeAt(0);
  const json = parsePartJson(new TextDecoder().decode(line));
  return (isTagged ? reviveTags(json) : reviveBytes(json)) as AgentInputItem;
}

/** A text that is the same for equal items, whatever the order of their keys. */
export function describeLines(lines: readonly Uint8Array[]): string {
  return canonicalJson(lines.map((line) => parseLine(line))) ?? "";
}

function hasOnlyJsonAndBytes(value: unknown, depth: number): boolean {
  if (typeof value === "number") return Number.isFinite(value) && !Object.is(value, -0);
  if (value === null || value instanceof Uint8Array) return true;
  if (typeof value !== "object") return ["string", "boolean", "undefined"].includes(typeof value);
  if (depth > MAX_PLAIN_NESTING || !isPlainContainer(value)) return false;
  return Object.values(value).every((inner) => hasOnlyJsonAndBytes(inner, depth + 1));
}

function replace(this: unknown, key: string, value: unknown): unknown {
  // `value` is the result of `toJSON`, which turns a Buffer into a plain object. So look at the original.
  const original = (this as Record<string, unknown>)[key];
  if (original instanceof Uint8Array) return { [BYTES]: toBase64(original) };
  return renameKeys(value, (name) => `$${name}`);
}

/** Undoes `replace` in freshly parsed JSON. It changes `json` in place. */
function reviveBytes(json: unknown): unknown {
  if (typeof json !== "object" || json === null) return json;
  const members = json as Record<string, unknown>;
  if (typeof members[BYTES] === "string") return fromBase64(members[BYTES]);
  for (const [key, inner] of Object.entries(members)) if (typeof inner === "object") members[key] = reviveBytes(inner);
  return renameKeys(json, (name) => name.slice(1));
}

function renameKeys(value: unknown, rename: (name: string) => string): unknown {
  if (!isObject(value) || !Object.keys(value).some((name) => LIKE_BYTES.test(name))) return value;
  return Object.fromEntries(
    Object.entries(value).map(([name, inner]) => [LIKE_BYTES.test(name) ? rename(name) : name, inner]),
  );
}

function isObject(value: unknown): value is Record<string, unknown> {
  return typeof value === "object" && value !== null && !Array.isArray(value);
}
