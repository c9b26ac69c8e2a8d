import { readChunks, statIfPresent } from "../../base/disk.js";
import { isRecord } from "../../base/files.js";

const LINE_FEED = 10;

/** A line of a transcript. One that is broken, or holds anything but an object, has an empty `record`. */
export interface TranscriptLine {
  record: Record<string, unknown>;
  /** The offset of its first byte. */
  start: number;
}

/** Parses the lines of a transcript's bytes from `offset` on. */
export function* transcriptLines(chunks: Iterable<Buffer>, offset = 0): Generator<TranscriptLine, void> {
  let start = offset;
  for (const line of linesOf(chunks)) {
    yield { record: parseJsonLine(line), start };
    start += line.length;
  }
}

export const chunksOf = (path: string): Generator<Buffer, void> => readChunks(path, statIfPresent(path)?.size ?? 0);

export const linesOfFile = (path: string): Generator<TranscriptLine, void> => transcriptLines(chunksOf(path));

/** The record on a file's first line. The rest of the file is not read. */
export function firstRecordOf(path: string): Record<string, unknown> {
  const [first] = linesOfFile(path);
  return first?.record ?? {};
}

/** Splits bytes into lines, each with its `\n` if it has one. Only `\n` ends a line. */
export function* linesOf(chunks: Iterable<Buffer>): Generator<Buffer, void> {
  for (const run of wholeLines(chunks)) {
    for (let start = 0; start < run.length; ) {
      const end = run.indexOf(LINE_FEED, start) + 1 || run.length;
      yield run.subarray(start, end);
      start = end;
    }
  }
}

/** Regroups chunks so that none ends in the middle of a line, except perhaps the last. */
export function* wholeLines(chunks: Iterable<Buffer>): Generator<Buffer, void> {
  let open: Buffer[] = [];
  for (const chunk of chunks) {
    const end = chunk.lastIndexOf(LINE_FEED) + 1;
    if (end > 0) {
      yield Buffer.concat([...open, chunk.subarray(0, end)]);
      open = [];
    }
    if (end < chunk.length) open.push(chunk.subarray(end));
  }
  if (open.length > 0) yield Buffer.concat(open);
}

const decoder = new TextDecoder();

function parseJsonLine(line: Uint8Array): Record<string, unknown> {
  try {
    const value: unknown = JSON.parse(decoder.decode(line));
    return isRecord(value) ? value : {};
  } catch {
    return {};
  }
}
