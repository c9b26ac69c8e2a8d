import type { AgentInputItem } from "@openai/agents-core";
import { fromBase64, toBase64 } from "#crypto";
import { canonicalJson } from "../../client/base/same-value.js";
import { encodeLines, parseLine } from "../shared/lines.js";

/** An image or a file in an item may be bytes, which are written as `{ "$bytes": BASE64 }`. */
const BYTES = "$bytes";
/**
 * If an item has a key of its own like `$bytes`, it is escaped with one more `$`, so that it is not read back as bytes.
 */
const LIKE_BYTES = /^\$+bytes$/;

/** One line for each item. */
export function encodeItems(items: readonly AgentInputItem[]): Uint8Array[] {
  return items.map((item) => encodeLines([item], replace));
}

export function decodeItem(line: Uint8Array): AgentInputItem {
  return parseLine(line, revive) as AgentInputItem;
}

/** A text that is the same for equal items, whatever the order of their keys. */
export function describeLines(lines: readonly Uint8Array[]): string {
  return canonicalJson(lines.map((line) => parseLine(line))) ?? "";
}

function replace(this: unknown, key: string, value: unknown): unknown {
  // `value` is the result of `toJSON`, which turns a Buffer into a plain object. So look at the original.
  const original = (this as Record<string, unknown>)[key];
  if (original instanceof Uint8Array) return { [BYTES]: toBase64(original) };
  return renameKeys(value, (name) => `$${name}`);
}

function revive(_: string, value: unknown): unknown {
  const base64 = isObject(value) ? value[BYTES] : undefined;
  return typeof base64 === "string" ? fromBase64(base64) : renameKeys(value, (name) => name.slice(1));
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
