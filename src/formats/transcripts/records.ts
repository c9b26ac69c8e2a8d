import { formatBytes } from "../text/byte-size.js";

/** Bytes that can be read by range. */
export interface Source {
  size: number;
  read(start: number, end: number): Promise<Uint8Array>;
}

/** A history is one record a line, or one JSON array of them. */
export interface History extends Source {
  framing: "lines" | "array";
}

export interface HistoryRecord {
  start: number;
  bytes: Uint8Array;
  text: string;
  fault?: string;
}

export interface Stretch {
  /** Oldest first. */
  records: HistoryRecord[];
  /** Where the stretch before this one ends; 0 if there is none. */
  start: number;
}

type Span = [start: number, end: number];

const WINDOW_BYTES = 256_000;
const MAX_RECORD_BYTES = 16_384_000;
const MAX_RECORDS = 300;
const [NEWLINE, QUOTE, BACKSLASH, COMMA] = [0x0a, 0x22, 0x5c, 0x2c];

/** The whole lines of a window, last first. */
function* lineSpans(bytes: Uint8Array, isStart: boolean): Generator<Span> {
  for (let end = bytes.length; end > 0; ) {
    const newline = bytes.lastIndexOf(NEWLINE, end - 1);
    if (newline >= 0 || isStart) yield [newline + 1, end];
    end = newline;
  }
}

/**
 * The whole elements of a window on a JSON array, last first. JSON can be read backwards from outside a string: a quote
 * is a delimiter exactly when an even number of backslashes comes before it.
 */
function* elementSpans(bytes: Uint8Array, isEnd: boolean): Generator<Span> {
  let depth = isEnd ? 0 : 1;
  let end = bytes.length;
  let inString = false;
  for (let at = bytes.length - 1; at >= 0; at--) {
    const byte = bytes[at];
    if (byte === QUOTE) {
      let backslashes = 0;
      while (bytes[at - 1 - backslashes] === BACKSLASH) backslashes++;
      if (backslashes % 2 === 0) inString = !inString;
    } else if (inString) continue;
    else if (byte === 0x5d || byte === 0x7d) {
      if (depth++ === 0) end = at;
    } else if (byte === 0x5b || byte === 0x7b) {
      if (--depth === 0) return yield [at + 1, end];
    } else if (byte === COMMA && depth === 1) {
      yield [at + 1, end];
      end = at;
    }
  }
}

export function recordOf(start: number, bytes: Uint8Array): HistoryRecord {
  try {
    return { start, bytes, text: new TextDecoder("utf-8", { fatal: true }).decode(bytes) };
  } catch {
    return { start, bytes, text: new TextDecoder().decode(bytes), fault: "Not valid UTF-8" };
  }
}

/** Without the white space around it, which depends on what follows a record and not on the record. */
function trimmed(bytes: Uint8Array, [start, end]: Span, keepIndent: boolean): Span {
  const isSpace = (at: number): boolean => [0x20, 0x09, 0x0d, NEWLINE].includes(bytes[at] ?? 0);
  while (end > start && isSpace(end - 1)) end--;
  while (!keepIndent && start < end && isSpace(start)) start++;
  return [start, end];
}

/** The records that come just before `end`, which is the history's size or the `start` of a later stretch. */
export async function readBefore(history: History, end: number): Promise<Stretch> {
  const isLines = history.framing === "lines";
  for (let length = WINDOW_BYTES; end > 0; length *= 4) {
    const from = Math.max(0, end - length);
    const bytes = await history.read(from, end);
    const records: HistoryRecord[] = [];
    let start = end;
    for (const span of isLines ? lineSpans(bytes, from === 0) : elementSpans(bytes, end === history.size)) {
      const [first, last] = trimmed(bytes, span, isLines);
      if (last > first) records.push(recordOf(from + first, bytes.subarray(first, last)));
      start = Math.max(0, from + span[0] - 1);
      if (records.length === MAX_RECORDS) return { records: records.reverse(), start };
    }
    if (records.length > 0 || from === 0) return { records: records.reverse(), start: from === 0 ? 0 : start };
    if (length >= MAX_RECORD_BYTES) {
      const fault = `The end of an entry longer than ${formatBytes(MAX_RECORD_BYTES)}. Download the part to read it`;
      // In an array there is no telling whether the window starts inside a string, so nothing earlier can be found.
      return { records: [{ ...recordOf(end - 2000, bytes.subarray(-2000)), fault }], start: isLines ? from : 0 };
    }
  }
  return { records: [], start: 0 };
}
