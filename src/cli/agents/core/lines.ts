import { isRecord } from "../../base/files.js";

const LINE_FEED = 10;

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

/**
 * The object on one line of a JSONL transcript. A line that is broken, or holds any other value, gives an empty object.
 */
export function parseJsonLine(line: Uint8Array): Record<string, unknown> {
  try {
    const value: unknown = JSON.parse(decoder.decode(line));
    return isRecord(value) ? value : {};
  } catch {
    return {};
  }
}
