import { isUtf8 } from "node:buffer";
import { ApiError, quote } from "../../protocol/errors.js";
import { LIMITS } from "../../protocol/limits.js";

const [TAB, NEWLINE, RETURN, SPACE] = [9, 10, 13, 32];
export const [QUOTE, COMMA, COLON, BACKSLASH] = [34, 44, 58, 92];
export const [OPEN_ARRAY, CLOSE_ARRAY, OPEN_OBJECT, CLOSE_OBJECT] = [91, 93, 123, 125];
/** Paths are followed this deep, which reaches `attachments.KEY.NAME.json`. */
const PATH_DEPTH = 4;
const ESCAPES = new Set(Array.from('"\\/bfnrt', (character) => character.charCodeAt(0)));

/** The content types that declare JSON. */
export const JSON_TYPE = /^application\/([^;]*\+)?json\s*(;|$)/i;

/** Where a value lies in the scanned bytes. */
export interface ValueSpan {
  path: string[];
  start: number;
  end: number;
}

export const isSpace = (byte: number | undefined): boolean =>
  byte === SPACE || byte === NEWLINE || byte === RETURN || byte === TAB;
const isDigit = (byte: number | undefined): boolean => byte !== undefined && byte >= 48 && byte <= 57;

/**
 * Checks JSON without building it, and returns where the values lie whose paths `isWanted` accepts. The scanner is ours
 * because `JSON.parse` would round numbers, double a large body in memory, and take any depth and any number of values.
 */
export function scanJson(
  bytes: Uint8Array,
  what: string,
  isWanted: (path: string[], isString: boolean) => boolean,
): ValueSpan[] {
  if (!isUtf8(bytes)) {
    throw new ApiError("BAD_REQUEST", `${what} is not valid UTF-8`, {
      hint: "Send bytes that are not text as base64, or as a multipart file.",
    });
  }
  const text = Buffer.from(bytes.buffer, bytes.byteOffset, bytes.length);
  const spans: ValueSpan[] = [];
  let at = 0;
  let values = 0;

  function fail(expected: string): never {
    const found = at < bytes.length ? `at byte ${at}` : "but it ends";
    throw new ApiError("BAD_REQUEST", `${what} is not valid JSON: expected ${expected} ${found}`);
  }

  function peek(): number | undefined {
    while (isSpace(bytes[at])) at++;
    return bytes[at];
  }

  function string(): void {
    let index = at + 1;
    for (let byte = bytes[index] ?? 0; byte !== QUOTE; byte = bytes[++index] ?? 0) {
      if (byte >= SPACE && byte !== BACKSLASH) continue;
      at = index;
      if (byte !== BACKSLASH) fail("a closing quote or an escaped control character");
      if (ESCAPES.has(bytes[++index] ?? 0)) continue;
      if (!/^u[0-9a-fA-F]{4}$/.test(text.toString("latin1", index, index + 5))) fail("a valid escape");
    }
    at = index + 1;
  }

  function digits(): void {
    if (!isDigit(bytes[at])) fail("a digit");
    while (isDigit(bytes[at])) at++;
  }

  function scalar(): void {
    const word = bytes[at] === 116 ? "true" : bytes[at] === 102 ? "false" : bytes[at] === 110 ? "null" : undefined;
    if (word) {
      for (let index = 0; index < word.length; index++)
        if (bytes[at + index] !== word.charCodeAt(index)) fail("a value");
      at += word.length;
      return;
    }
    if (bytes[at] === 45) at++;
    else if (!isDigit(bytes[at])) fail("a value");
    if (bytes[at] === 48) at++;
    else digits();
    if (bytes[at] === 46) {
      at++;
      digits();
    }
    if (bytes[at] === 69 || bytes[at] === 101) {
      at += bytes[at + 1] === 43 || bytes[at + 1] === 45 ? 2 : 1;
      digits();
    }
  }

  function member(depth: number, path: string[] | undefined, counted: boolean, seen: Set<string> | undefined): void {
    if (peek() !== QUOTE) fail("a quoted key");
    const start = at;
    string();
    const inner = path && seen && [...path, JSON.parse(text.toString("utf8", start, at)) as string];
    if (inner) {
      if (seen.has(inner.at(-1) as string))
        throw new ApiError("BAD_REQUEST", `${what} has ${quote(inner.join("."))} twice`);
      seen.add(inner.at(-1) as string);
    }
    if (peek() !== COLON) fail('":"');
    at++;
    value(depth, inner, counted);
  }

  function value(depth: number, path: string[] | undefined, counted: boolean): void {
    const first = peek();
    if (counted && ++values > LIMITS.jsonValues) {
      throw new ApiError(
        "TOO_LARGE",
        `${what} has more than the limit of ${LIMITS.jsonValues} values outside its parts`,
      );
    }
    if (path && isWanted(path, first === QUOTE)) {
      const start = at;
      // A wanted value is only checked. Its depth counts from itself, not from the body around it, and its values are
      // not counted.
      value(0, undefined, false);
      spans.push({ path, start, end: at });
      return;
    }
    if (first === QUOTE) string();
    else if (first === OPEN_ARRAY || first === OPEN_OBJECT) container(depth + 1, path, counted);
    else scalar();
  }

  function container(depth: number, path: string[] | undefined, counted: boolean): void {
    if (depth > LIMITS.jsonDepth) {
      throw new ApiError(
        "BAD_REQUEST",
        `${what} is nested deeper than the limit of ${LIMITS.jsonDepth} levels, at byte ${at}`,
      );
    }
    const close = bytes[at++] === OPEN_ARRAY ? CLOSE_ARRAY : CLOSE_OBJECT;
    const seen = close === CLOSE_OBJECT && path && path.length < PATH_DEPTH ? new Set<string>() : undefined;
    for (let more = peek() !== close; more; at += Number(more)) {
      if (close === CLOSE_ARRAY) value(depth, undefined, counted);
      else member(depth, path, counted, seen);
      more = peek() === COMMA;
    }
    if (bytes[at] !== close) fail(`"," or "${String.fromCharCode(close)}"`);
    at++;
  }

  value(0, [], true);
  if (peek() !== undefined) fail("the end");
  return spans;
}

/** Whether bytes are one JSON value, within the limit of nesting. */
export function isJson(bytes: Uint8Array): boolean {
  try {
    scanJson(bytes, "", () => true);
    return true;
  } catch {
    return false;
  }
}
