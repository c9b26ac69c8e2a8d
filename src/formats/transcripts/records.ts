import { formatBytes } from "../text/byte-size.js";

/** Bytes that can be read a range at a time, such as a part on the server. `end` is exclusive. */
export interface ByteSource {
  size: number;
  read(start: number, end: number): Promise<Uint8Array>;
}

/** A stored conversation: a list of records, laid out either one on each line or as the elements of one JSON array. */
export interface Transcript extends ByteSource {
  layout: "lines" | "array";
  /** Set if the records were taken out of a document, so that their offsets are not those of the stored bytes. */
  isExtracted?: boolean;
}

/** One line or array element of a transcript, not yet parsed. */
export interface TranscriptRecord {
  /** The offset of its first byte in the transcript. */
  start: number;
  bytes: Uint8Array;
  text: string;
  /** If `text` is not the whole record, a sentence that explains why, to be shown beside it. */
  warning?: string;
}

/** Consecutive records of a transcript. */
export interface RecordSlice {
  /** Oldest first. */
  records: TranscriptRecord[];
  /** The `end` to pass to `readRecordsBefore` for the records before these. It is 0 if there are none. */
  start: number;
}

type Span = [start: number, end: number];

/** A window is the range of bytes that one read fetches. This is the size of the first that is tried. */
const WINDOW_BYTES = 256_000;
const MAX_RECORD_BYTES = 16_384_000;
/** The largest first window when all records are read, and not only a screenful. */
const BULK_WINDOW_BYTES = 2_000_000;
const MAX_SLICE_RECORDS = 300;
const [NEWLINE, QUOTE, BACKSLASH, COMMA] = [0x0a, 0x22, 0x5c, 0x2c];
const [OPEN_BRACKET, CLOSE_BRACKET, OPEN_BRACE, CLOSE_BRACE] = [0x5b, 0x5d, 0x7b, 0x7d];
const WHITE_SPACE = [0x20, 0x09, 0x0d, NEWLINE];

/**
 * Finds the lines in a window, from the last to the first. The bytes before the window's first line feed may be only
 * the end of a line, so they count only if the window is at the start of the transcript.
 */
function* lineSpans(bytes: Uint8Array, atTranscriptStart: boolean): Generator<Span> {
  for (let end = bytes.length; end > 0; ) {
    const newline = bytes.lastIndexOf(NEWLINE, end - 1);
    if (newline >= 0 || atTranscriptStart) yield [newline + 1, end];
    end = newline;
  }
}

/**
 * Finds the whole elements in a window of a JSON array, from the last to the first.
 *
 * The window ends outside any string: after the array's closing bracket, or between two elements. From there JSON can
 * be scanned backwards, because a quote opens or closes a string exactly when an even number of backslashes comes
 * before it. `depth` counts the brackets and braces around the current byte, so a comma at depth 1 separates two
 * elements.
 */
function* elementSpans(bytes: Uint8Array, atTranscriptEnd: boolean): Generator<Span> {
  let depth = atTranscriptEnd ? 0 : 1;
  let end = bytes.length;
  let inString = false;
  for (let at = bytes.length - 1; at >= 0; at--) {
    const byte = bytes[at];
    if (byte === QUOTE) {
      let backslashes = 0;
      while (bytes[at - 1 - backslashes] === BACKSLASH) backslashes++;
      if (backslashes % 2 === 0) inString = !inString;
    } else if (inString) continue;
    else if (byte === CLOSE_BRACKET || byte === CLOSE_BRACE) {
      if (depth++ === 0) end = at;
    } else if (byte === OPEN_BRACKET || byte === OPEN_BRACE) {
      if (--depth === 0) return yield [at + 1, end];
    } else if (byte === COMMA && depth === 1) {
      yield [at + 1, end];
      end = at;
    }
  }
}

export function endOf({ start, bytes }: TranscriptRecord): number {
  return start + bytes.length;
}

/** Decodes the record at offset `start`. A byte that is not UTF-8 becomes U+FFFD. */
export function decodeRecord(start: number, bytes: Uint8Array): TranscriptRecord {
  return { start, bytes, text: new TextDecoder().decode(bytes) };
}

/**
 * Narrows a span to leave out the white space around a record. That white space can change when a record is appended,
 * and would then make an old record look new. `keepIndent` keeps the leading white space, which is part of a line of
 * text.
 */
function trimSpan(bytes: Uint8Array, [start, end]: Span, keepIndent: boolean): Span {
  const isSpace = (at: number): boolean => WHITE_SPACE.includes(bytes[at] ?? 0);
  while (end > start && isSpace(end - 1)) end--;
  while (!keepIndent && start < end && isSpace(start)) start++;
  return [start, end];
}

/**
 * Reads up to `most` records that come just before the offset `end`. Pass the transcript's size to get the
 * newest records, and then each slice's `start` to get the slice before it. A transcript is read from its end because
 * people look at the newest messages first, and it may be too large to fetch whole.
 */
export async function readRecordsBefore(
  transcript: Transcript,
  end: number,
  { windowBytes = WINDOW_BYTES, most = MAX_SLICE_RECORDS } = {},
): Promise<RecordSlice> {
  const isLines = transcript.layout === "lines";
  // If a window holds no whole record, the read is repeated with a window four times as large.
  for (let length = windowBytes; end > 0; length = Math.min(4 * length, MAX_RECORD_BYTES)) {
    const from = Math.max(0, end - length);
    const bytes = await transcript.read(from, end);
    const records: TranscriptRecord[] = [];
    let start = end;
    for (const span of isLines ? lineSpans(bytes, from === 0) : elementSpans(bytes, end === transcript.size)) {
      const [first, last] = trimSpan(bytes, span, isLines);
      if (last > first) records.push(decodeRecord(from + first, bytes.subarray(first, last)));
      start = Math.max(0, from + span[0] - 1);
      if (records.length === most) return { records: records.reverse(), start };
    }
    if (records.length > 0 || from === 0) return { records: records.reverse(), start: from === 0 ? 0 : start };
    if (length >= MAX_RECORD_BYTES) {
      // With lines, the records before this one can still be read. In an array they cannot: the window may start inside
      // a string, and `elementSpans` has to begin outside one.
      const unread = isLines ? "it" : "it and all before it";
      const warning = `The end of an entry longer than ${formatBytes(MAX_RECORD_BYTES)}. Download the part to read ${unread}`;
      return { records: [{ ...decodeRecord(end - 2000, bytes.subarray(-2000)), warning }], start: isLines ? from : 0 };
    }
  }
  return { records: [], start: 0 };
}

/** Reads all the records that end after an offset, a slice at a time. The newest slice comes first. */
export async function* recordsAfter(transcript: Transcript, offset: number): AsyncGenerator<TranscriptRecord[]> {
  for (let end = transcript.size; end > offset; ) {
    // The window starts a little before the offset, so that it takes in the separator before the first record.
    const windowBytes = Math.min(end - offset + 1000, BULK_WINDOW_BYTES);
    const { records, start } = await readRecordsBefore(transcript, end, { windowBytes, most: Infinity });
    yield records.filter((record) => endOf(record) > offset);
    end = start;
  }
}
