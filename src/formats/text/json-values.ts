/** An integer with so many digits that a JavaScript number might round it. It keeps the digits as they were written. */
export class ExactNumber {
  readonly digits: string;

  constructor(digits: string) {
    this.digits = digits;
  }

  toJSON(): string {
    return this.digits;
  }
}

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

/** A reviver for `JSON.parse`. Runtimes that give revivers no `source` text round the integer as usual. */
function reviveLongInteger(_key: string, value: unknown, context?: { source?: string }): unknown {
  const source = context?.source;
  return typeof value === "number" && source && /^-?\d{16,}$/.test(source) ? new ExactNumber(source) : value;
}

/**
 * The value of a JSON text, or undefined if the text is not JSON. Integers of 16 digits or more become `ExactNumber`s.
 */
export function tryParseJson(text: string): unknown {
  try {
    // A reviver is called for every value, which is slow, so it is used only if the text could hold a long integer.
    return /\d{16}/.test(text) ? JSON.parse(text, reviveLongInteger) : JSON.parse(text);
  } catch {
    return undefined;
  }
}

/** A value as text for a person to read: a string as it is, and anything else as JSON. */
export function valueToText(value: unknown, indent = 2): string {
  if (typeof value === "string") return value;
  if (value instanceof ExactNumber) return value.digits;
  try {
    return JSON.stringify(value, null, indent) ?? "";
  } catch {
    return "(nested too deeply to show)";
  }
}
