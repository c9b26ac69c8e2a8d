import { concatBytes } from "../../protocol/delta.js";

type Transform = (this: unknown, key: string, value: unknown) => unknown;

/** One line of JSON for each value. */
export function encodeLines(values: readonly unknown[], replacer?: Transform): Uint8Array {
  const encoder = new TextEncoder();
  return concatBytes(values.map((value) => encoder.encode(`${JSON.stringify(value, replacer)}\n`)));
}

/** The lines that are not blank, each with its newline. They are views of `bytes`, not copies. */
export function splitLines(bytes: Uint8Array): Uint8Array[] {
  const lines: Uint8Array[] = [];
  for (let start = 0; start < bytes.length; ) {
    const line = bytes.subarray(start, bytes.indexOf(10, start) + 1 || bytes.length);
    if (line.some((byte) => byte > 32)) lines.push(line);
    start += line.length;
  }
  return lines;
}

export function parseLine(line: Uint8Array): unknown {
  return JSON.parse(new TextDecoder().decode(line));
}

/** Whether `bytes` are empty or end in a newline. Another tool may have saved a last line without one. */
export function endsLine(bytes: Uint8Array): boolean {
  return bytes.length === 0 || bytes[bytes.length - 1] === 10;
}
