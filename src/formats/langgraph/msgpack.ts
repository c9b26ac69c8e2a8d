// Reads MessagePack, in which LangGraph for Python stores its values. A library would not say where a value lies, which a
// patch needs in order to leave the other bytes as they are.

import { hex } from "@scure/base";
import { ExactNumber } from "../text/exact-numbers.js";

const MAX_DEPTH = 200;
const UTF8 = new TextDecoder("utf-8", { fatal: false, ignoreBOM: true });

/** The start of a value, which ends at `end`. The members of an array or a map follow it. */
export type Token = { end: number } & (
  | { kind: "array" | "map"; count: number }
  | { kind: "text" | "bytes"; start: number }
  | { kind: "extension"; type: number; start: number }
  | { kind: "integer" | "float" | "constant"; value: unknown }
);

export class MsgpackError extends Error {}

/** Reads the tokens of some MessagePack. Anything malformed throws `MsgpackError`. */
export class MsgpackReader {
  readonly bytes: Uint8Array;
  private readonly view: DataView;

  constructor(bytes: Uint8Array) {
    this.bytes = bytes;
    this.view = new DataView(bytes.buffer, bytes.byteOffset, bytes.length);
  }

  tokenAt(at: number): Token {
    const first = this.unsigned(at, 1);
    const next = at + 1;
    // Formats come in runs, in which each has a number or a length that is twice as wide as the one before.
    const widthAfter = (narrowest: number, width = 1): number => width << (first - narrowest);
    if (first < 0x80 || first >= 0xe0) return { kind: "integer", value: this.view.getInt8(at), end: next };
    if (first < 0xa0) return { kind: first < 0x90 ? "map" : "array", count: first & 0x0f, end: next };
    if (first < 0xc0) return { kind: "text", start: next, end: this.within(next + (first & 0x1f)) };
    if (first === 0xc1) throw new MsgpackError(`byte ${at} starts no value`);
    if (first <= 0xc3) return { kind: "constant", value: first === 0xc0 ? null : first === 0xc3, end: next };
    if (first <= 0xc6) return { kind: "bytes", ...this.sized(next, widthAfter(0xc4)) };
    if (first <= 0xc9) return this.extension(next + widthAfter(0xc7), this.unsigned(next, widthAfter(0xc7)));
    if (first <= 0xcb) return this.float(next, widthAfter(0xca, 4));
    if (first <= 0xcf) return this.integer(next, widthAfter(0xcc), false);
    if (first <= 0xd3) return this.integer(next, widthAfter(0xd0), true);
    if (first <= 0xd8) return this.extension(next, widthAfter(0xd4));
    if (first <= 0xdb) return { kind: "text", ...this.sized(next, widthAfter(0xd9)) };
    const width = first % 2 === 0 ? 2 : 4;
    return { kind: first <= 0xdd ? "array" : "map", count: this.unsigned(next, width), end: next + width };
  }

  /** The tokens of the value that starts at an offset, with those of all its members. */
  *tokensOf(at: number): Generator<Token> {
    for (let [next, pending] = [at, 1]; pending > 0; pending--) {
      const token = this.tokenAt(next);
      yield token;
      next = token.end;
      if ("count" in token) pending += token.kind === "map" ? 2 * token.count : token.count;
    }
  }

  endOfValue(at: number): number {
    let end = at;
    for (const token of this.tokensOf(at)) end = token.end;
    return end;
  }

  private within(end: number): number {
    if (end > this.bytes.length) throw new MsgpackError("it ends in the middle of a value");
    return end;
  }

  private unsigned(at: number, width: number): number {
    let value = 0;
    for (let next = at, end = this.within(at + width); next < end; next++)
      value = value * 256 + this.view.getUint8(next);
    return value;
  }

  private sized(at: number, width: number): { start: number; end: number } {
    return { start: at + width, end: this.within(at + width + this.unsigned(at, width)) };
  }

  private extension(at: number, length: number): Token {
    return { kind: "extension", type: this.unsigned(at, 1), start: at + 1, end: this.within(at + 1 + length) };
  }

  private integer(at: number, width: number, isSigned: boolean): Token {
    const end = this.within(at + width);
    const bits = width === 8 ? this.view.getBigUint64(at) : BigInt(this.unsigned(at, width));
    const exact = isSigned ? BigInt.asIntN(8 * width, bits) : bits;
    const value = Number.isSafeInteger(Number(exact)) ? Number(exact) : new ExactNumber(String(exact));
    return { kind: "integer", value, end };
  }

  private float(at: number, width: number): Token {
    const end = this.within(at + width);
    const value = width === 4 ? this.view.getFloat32(at) : this.view.getFloat64(at);
    return { kind: "float", value: Number.isFinite(value) ? value : String(value), end };
  }
}

export interface DecodeOptions {
  /** Makes the value of an extension, whose content is taken to be MessagePack too. */
  extension(type: number, content: unknown): unknown;
  /** Bounds the memory that the result takes. */
  maxValues?: number;
}

/** A map's key as a JSON object has it. */
export function keyText(key: unknown): string {
  return typeof key === "object" && !(key instanceof ExactNumber) ? JSON.stringify(key) : String(key);
}

/** Decodes one value as JSON would hold it. Bytes become their hexadecimal digits, and a NaN or an infinity its name. */
export function decodeMsgpack(bytes: Uint8Array, { extension, maxValues = Infinity }: DecodeOptions): unknown {
  const reader = new MsgpackReader(bytes);
  let [at, values] = [0, 0];
  const next = (depth: number): unknown => {
    if (depth > MAX_DEPTH) throw new MsgpackError(`it is nested over ${MAX_DEPTH} levels deep`);
    if (++values > maxValues) throw new MsgpackError(`it has over ${maxValues} values`);
    const token = reader.tokenAt(at);
    at = token.kind === "extension" ? token.start : token.end;
    if ("value" in token) return token.value;
    if ("count" in token) {
      const members: unknown[] = [];
      while (members.length < token.count)
        members.push(token.kind === "map" ? [keyText(next(depth + 1)), next(depth + 1)] : next(depth + 1));
      return token.kind === "map" ? Object.fromEntries(members as [string, unknown][]) : members;
    }
    if (token.kind === "extension") {
      const content = next(depth + 1);
      if (at !== token.end) throw new MsgpackError(`an extension of type ${token.type} is not MessagePack`);
      return extension(token.type, content);
    }
    const content = bytes.subarray(token.start, token.end);
    return token.kind === "text" ? UTF8.decode(content) : `0x${hex.encode(content)}`;
  };
  const value = next(0);
  if (at < bytes.length) throw new MsgpackError(`byte ${at} follows the end of its value`);
  return value;
}
