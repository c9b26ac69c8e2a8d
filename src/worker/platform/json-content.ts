import { ApiError } from "../../protocol/errors.js";
import { KIB } from "../../protocol/limits.js";
import { BACKSLASH, isSpace, QUOTE } from "./json-scan.js";

/*
 * Each function here turns a JSON value that `scanJson` has checked into the bytes that it stands for. The result is
 * never longer than the source, and is written over it. `JSON.parse` would need a second copy of a 16 MiB body.
 */

const LETTER_U = 117;
const UNESCAPED: Record<string, number> = { b: 8, f: 12, n: 10, r: 13, t: 9 };
const encoder = new TextEncoder();

/** The value without white space between its tokens. Digits and escapes stay as they were sent. */
export function compactJson(source: Uint8Array): Uint8Array {
  let written = 0;
  let inString = false;
  for (let at = 0; at < source.length; at++) {
    const byte = source[at] as number;
    if (!inString && isSpace(byte)) continue;
    source[written++] = byte;
    if (byte === BACKSLASH) source[written++] = source[++at] as number;
    else if (byte === QUOTE) inString = !inString;
  }
  return source.subarray(0, written);
}

/** The UTF-8 of a JSON string. */
export function decodeText(source: Uint8Array, field: string): Uint8Array {
  if (source[0] !== QUOTE) throw new ApiError("BAD_REQUEST", `${field} must be a string`);
  const unitAt = (at: number): number =>
    source[at] === BACKSLASH && source[at + 1] === LETTER_U
      ? Number.parseInt(String.fromCharCode(...source.subarray(at + 2, at + 6)), 16)
      : -1;
  let written = 0;
  for (let at = 1; at < source.length - 1; ) {
    const byte = source[at] as number;
    if (byte !== BACKSLASH) {
      source[written++] = byte;
      at++;
    } else if (source[at + 1] !== LETTER_U) {
      const escaped = source[at + 1] as number;
      source[written++] = UNESCAPED[String.fromCharCode(escaped)] ?? escaped;
      at += 2;
    } else {
      const unit = unitAt(at);
      const isHighSurrogate = unit >= 0xd800 && unit < 0xdc00;
      const character = isHighSurrogate ? String.fromCharCode(unit, unitAt(at + 6)) : String.fromCharCode(unit);
      if (!character.isWellFormed()) {
        throw new ApiError(
          "BAD_REQUEST",
          `${field} has half of a surrogate pair, which has no UTF-8 form: send it as base64`,
          {
            hint: "Use base64 for exact bytes, or json, which keeps the escape.",
          },
        );
      }
      at += 6 * character.length;
      written += encoder.encodeInto(character, source.subarray(written, at)).written;
    }
  }
  return source.subarray(0, written);
}

/** `Buffer` decodes base64 from a string, so a long value is turned into strings of this length, one at a time. */
const BASE64_SLICE = 64 * KIB;
const DIGITS_THEN_PADDING = /^[\w+/ \t\r\n-]*[= \t\r\n]*/;
const PADDING = /^[= \t\r\n]*/;

/**
 * The bytes of a JSON string of base64, in either alphabet, with or without line breaks and padding. Anything else is
 * refused here, because `Buffer` would skip it without a word.
 */
export function decodeBase64(source: Uint8Array, field: string): Uint8Array {
  const { buffer, byteOffset, length } = decodeText(source, field);
  const text = Buffer.from(buffer, byteOffset, length);
  let allowed = DIGITS_THEN_PADDING;
  let digits = "";
  let written = 0;
  for (let at = 0; at < length; at += BASE64_SLICE) {
    const slice = text.toString("latin1", at, at + BASE64_SLICE);
    const valid = allowed.exec(slice)?.[0].length ?? 0;
    if (valid < slice.length)
      throw new ApiError("BAD_REQUEST", `${field} is not valid base64, at character ${at + valid}`);
    if (slice.includes("=")) allowed = PADDING;
    // Four digits make three bytes. Those that are left over wait for the next slice.
    digits += slice.replace(/[=\s]+/g, "");
    const inWholeGroups = digits.length - (digits.length % 4);
    written += Buffer.from(digits.slice(0, inWholeGroups), "base64").copy(text, written);
    digits = digits.slice(inWholeGroups);
  }
  if (digits.length === 1) throw new ApiError("BAD_REQUEST", `${field} is not valid base64: it is cut short`);
  written += Buffer.from(digits, "base64").copy(text, written);
  return text.subarray(0, written);
}
