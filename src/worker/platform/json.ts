import { isJsonObject } from "../../protocol/values.js";

declare global {
  interface JSON {
    rawJSON(text: string): unknown;
  }
}

/** Matches every number that might not survive a trip through a double, and little else. */
const MAY_LOSE_DIGITS = /(?:^|[:,[])\s*(?:-?\d+[.eE]|-?\d{16}|-0)/;

/** `JSON.parse`, but a number that would be written differently becomes an object that `JSON.stringify` writes as it came. */
export function parseExact(text: string): unknown {
  if (!MAY_LOSE_DIGITS.test(text)) return JSON.parse(text);
  return JSON.parse(text, (_key, value: unknown, context?: { source?: string }) =>
    typeof value === "number" && context?.source && String(value) !== context.source
      ? JSON.rawJSON(context.source)
      : value,
  );
}

/** JSON that has been checked, to be written into a response as it is. */
export class JsonText {
  readonly text: string;

  constructor(text: string) {
    this.text = text;
  }
}

/** `JSON.stringify` that knows `JsonText`. With `sorted`, equal values give equal text. */
export function stringify(value: unknown, sorted = false): string {
  if (value instanceof JsonText) return value.text;
  if (Array.isArray(value)) return `[${value.map((item) => stringify(item, sorted)).join(",")}]`;
  if (!isJsonObject(value)) return JSON.stringify(value) ?? "null";
  const keys = Object.keys(value).filter((key) => value[key] !== undefined);
  if (sorted) keys.sort();
  return `{${keys.map((key) => `${JSON.stringify(key)}:${stringify(value[key], sorted)}`).join(",")}}`;
}
