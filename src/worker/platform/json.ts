import { ApiError } from "../../protocol/errors.js";
import { describeBytes, LIMITS, MIB } from "../../protocol/limits.js";
import { isJsonObject } from "../../protocol/values.js";
import { scanJson } from "./json-scan.js";

declare global {
  interface JSON {
    rawJSON(text: string): unknown;
  }
}

/** Matches every number that might not survive a trip through a double, and little else. */
const MAY_LOSE_DIGITS = /(?:^|[:,[])\s*(?:-?\d+[.eE]|-?\d{16}|-0)/;

/**
 * Like `JSON.parse`, but keeps every number's digits. One that a double would change, such as 1.10 or a 20-digit id,
 * becomes a raw JSON object, which `JSON.stringify` writes back as it came.
 */
export function parseExact(text: string): unknown {
  if (!MAY_LOSE_DIGITS.test(text)) return JSON.parse(text);
  return JSON.parse(text, (_key, value: unknown, context?: { source?: string }) =>
    typeof value === "number" && context?.source && String(value) !== context.source
      ? JSON.rawJSON(context.source)
      : value,
  );
}

/** The most of users' own JSON that is parsed at once. It is built as objects, which can take twenty times its size. */
export const USER_JSON_BYTES = MIB;

/** Like `parseExact`, for text that has not been checked. Text that is too long, too deep or not JSON gets a 4xx. */
export function parseJsonText(text: string, what: string): unknown {
  if (text.length > USER_JSON_BYTES) {
    throw new ApiError("TOO_LARGE", `${what} is larger than the limit of ${describeBytes(LIMITS.fieldBytes)}`);
  }
  scanJson(Buffer.from(text), what, () => true);
  return parseExact(text);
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
