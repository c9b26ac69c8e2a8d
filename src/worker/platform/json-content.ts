import { ApiError } from "../../protocol/errors.js";
import { isSpace } from "./json-scan.js";

/*
 * Turns a checked JSON value into the bytes that it stands for. Each result is no longer than its source, and
 * overwrites it, so a 16 MiB body needs no second buffer.
 */

const QUOTE = 34;
const BACKSLASH = 92;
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
    source[at] === BACKSLASH && source[at + 1] === 117
      ? Number.parseInt(String.fromCharCode(...source.subarray(at + 2, at + 6)), 16)
      : -1;
  let written = 0;
  for (let at = 1; at < source.length - 1; ) {
    const byte = source[at] as number;
    if (byte !== BACKSLASH) {
      source[written++] = byte;
      at++;
    } else if (source[at + 1] !== 117) {
      const escaped = source[at + 1] as number;
      source[written++] = UNESCAPED[String.fromCharCode(escaped)] ?? escaped;
      at += 2;
    } else {
      const unit = unitAt(at);
      const character = unit >> 10 === 0x36 ? String.fromCharCode(unit, unitAt(at + 6)) : String.fromCharCode(unit);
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

const SEXTETS = new Int8Array(256).fill(-1);
for (const last of ["+/", "-_"]) {
  for (const [value, character] of [
    ...`ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789${last}`,
  ].entries()) {
    SEXTETS[character.charCodeAt(0)] = value;
  }
}

/** Takes either alphabet, line breaks and missing padding. Unlike `Buffer.from`, it skips nothing else. */
export function decodeBase64(source: Uint8Array, field: string): Uint8Array {
  const text = decodeText(source, field);
  let written = 0;
  let bits = 0;
  let held = 0;
  let padded = false;
  for (let at = 0; at < text.length; at++) {
    const byte = text[at] as number;
    const sextet = SEXTETS[byte] as number;
    if (sextet >= 0 && !padded) {
      held = (held << 6) | sextet;
      bits += 6;
      if (bits >= 8) {
        bits -= 8;
        text[written++] = held >> bits;
      }
    } else if (byte === 61) padded = true;
    else if (!isSpace(byte)) throw new ApiError("BAD_REQUEST", `${field} is not valid base64, at character ${at}`);
  }
  if (bits === 6) throw new ApiError("BAD_REQUEST", `${field} is not valid base64: it is cut short`);
  return text.subarray(0, written);
}
