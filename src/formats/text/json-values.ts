import { ExactNumber, parseExact, stringifyExact } from "./exact-numbers.js";

export type UnknownObject = Record<string, unknown>;

/** Whether a value that `tryParseJson` returned is a JSON object, and not an array, null or an `ExactNumber`. */
export function isObject(value: unknown): value is UnknownObject {
  return typeof value === "object" && value !== null && !Array.isArray(value) && !(value instanceof ExactNumber);
}

/**
 * The value if it is an object, or else an empty one. Stored data may have any shape, so this and the two functions
 * below let a reader look into it without checking at every step.
 */
export function asObject(value: unknown): UnknownObject {
  return isObject(value) ? value : {};
}

export function asString(value: unknown): string | undefined {
  return typeof value === "string" ? value : undefined;
}

export function asArray(value: unknown): unknown[] {
  return Array.isArray(value) ? value : [];
}

/** The value of a JSON text, or undefined if it is not JSON. A number that a double would change is an `ExactNumber`. */
export function tryParseJson(text: string): unknown {
  try {
    return parseExact(text);
  } catch {
    return undefined;
  }
}

/** A value as text for a person to read: a string as it is, and anything else as JSON. */
export function valueToText(value: unknown, indent = 2): string {
  if (typeof value === "string") return value;
  try {
    return stringifyExact(value, indent) ?? "";
  } catch {
    return "(nested too deeply to show)";
  }
}
