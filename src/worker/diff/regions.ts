import { DIFF_LIMITS } from "../../protocol/diff.js";
import { describeBytes, KIB, MIB } from "../../protocol/limits.js";
import { align, type Edit } from "./align.js";
import { type ChangeList, Cut } from "./budget.js";
import { NEWLINE } from "./bytes.js";
import { growingReads, MARGIN, type Pair, type Side } from "./pair.js";

/**
 * A range of bytes on each side that holds differences. It is made of whole lines, and the bytes around it are equal.
 */
export type Region = Edit;

/**
 * A shared stretch is skipped only if it is this long. Skipping takes two more reads, which cost more than reading a
 * shorter one.
 */
const MIN_SKIP = 512 * KIB;
const TOO_FAR = `Only the first ${describeBytes(DIFF_LIMITS.windowBytes)} or ${DIFF_LIMITS.items} lines from a difference on were compared.`;

/** The memory needed to compare this many bytes: the bytes themselves, and the index of their lines or members. */
export function memoryFor(bytes: number): number {
  return bytes + Math.min(24 * MIB, 20 * bytes);
}

/** The start of the line that holds byte `at`, or of up to `more` short lines before it. Undefined if before `floor`. */
async function lineStart(side: Side, at: number, floor: number, more: number): Promise<number | undefined> {
  for (const { done, length } of growingReads(Math.min(at - floor, DIFF_LIMITS.windowBytes))) {
    const from = at - done - length;
    const bytes = await side.read(from, from + length);
    let found = bytes.lastIndexOf(NEWLINE);
    if (found < 0) continue;
    for (let line = 0; line < more; line++) {
      const earlier = found > 0 ? bytes.lastIndexOf(NEWLINE, found - 1) : -1;
      if (earlier < 0) return from === 0 ? 0 : from + found + 1;
      found = earlier;
    }
    return from + found + 1;
  }
  return undefined;
}

/** The end of the line that holds byte `at`, or of up to `more` short lines after it. Undefined if past `ceiling`. */
async function lineEnd(side: Side, at: number, ceiling: number, more: number): Promise<number | undefined> {
  for (const { done, length } of growingReads(Math.min(ceiling - at, DIFF_LIMITS.windowBytes))) {
    const from = at + done;
    const bytes = await side.read(from, from + length);
    let found = bytes.indexOf(NEWLINE);
    if (found < 0) continue;
    for (let line = 0; line < more; line++) {
      const later = bytes.indexOf(NEWLINE, found + 1);
      if (later < 0) return from + length === side.size ? side.size : from + found + 1;
      found = later;
    }
    return from + found + 1;
  }
  return undefined;
}

/**
 * Yields the regions in which the two sides differ, given that their first `start` bytes are equal. With `context`,
 * there is one region, with that many more lines at each end. Without it, long shared stretches in the middle split the
 * region, and are not read.
 */
export async function* regionsOf(pair: Pair, start: number, context = 0): AsyncGenerator<Region> {
  const { before, after } = pair;
  const end = await pair.sharedEnd(start);
  // Either side would do. The one that goes on past `start` has usually just been read there, which saves a read.
  const first = await lineStart(after.size > start ? after : before, start, 0, context);
  if (first === undefined && start > DIFF_LIMITS.windowBytes) {
    throw new Cut(`The first difference is in a line of over ${describeBytes(DIFF_LIMITS.windowBytes)}.`);
  }
  const last = { before: before.size - end, after: after.size - end };
  let [a, b] = [first ?? 0, first ?? 0];
  for (const anchor of context > 0 ? [] : pair.anchors) {
    const shift = anchor.before - anchor.after;
    const from = Math.max(anchor.after, b, a - shift, start, start - shift);
    const to = Math.min(anchor.after + anchor.length, last.after, last.before - shift);
    if (to - from < MIN_SKIP) continue;
    const head = await lineEnd(after, from, Math.min(to, from + 16 * MARGIN), 0);
    if (head === undefined) continue;
    yield { before: { from: a, to: head + shift }, after: { from: b, to: head } };
    b = (await lineStart(after, to, head, 0)) ?? head;
    a = b + shift;
  }
  const tail = (await lineEnd(after, last.after, after.size, context)) ?? after.size;
  yield { before: { from: a, to: tail + before.size - after.size }, after: { from: b, to: tail } };
}

/** One side of a region, as far as the limits let it be read. */
export interface Lines {
  /** Where `bytes` start in the part. */
  offset: number;
  bytes: Buffer;
  /** Views of `bytes`. */
  lines: Buffer[];
  complete: boolean;
}

/** Takes a line with its line end, and returns the bytes of it to compare, or undefined to skip the line. */
export type LineFilter = (line: Buffer) => Buffer | undefined;

async function readLines(side: Side, { from, to }: Region["before"], keep: LineFilter): Promise<Lines> {
  const bytes = await side.read(from, Math.min(to, from + DIFF_LIMITS.windowBytes));
  const lines: Buffer[] = [];
  let at = 0;
  for (let seen = 0; at < bytes.length && seen < DIFF_LIMITS.items; seen++) {
    const end = bytes.indexOf(NEWLINE, at) + 1 || (from + bytes.length === to ? bytes.length : 0);
    if (end === 0) break;
    const line = keep(bytes.subarray(at, end));
    if (line) lines.push(line);
    at = end;
  }
  return { offset: from, bytes: bytes.subarray(0, at), lines, complete: from + at === to };
}

/**
 * Aligns a region's lines, and passes the edits to `use`. If the limits let only some be read, it then throws `Cut`.
 */
export function compareLines(
  pair: Pair,
  region: Region,
  keep: LineFilter,
  list: ChangeList<unknown>,
  use: (before: Lines, after: Lines, edits: Edit[]) => void,
): Promise<void> {
  const size = ({ from, to }: Region["before"]): number => Math.min(to - from, DIFF_LIMITS.windowBytes);
  return pair.withMemory(memoryFor(size(region.before) + size(region.after)), async () => {
    const before = await readLines(pair.before, region.before, keep);
    const after = await readLines(pair.after, region.after, keep);
    const edits = align(before.lines, after.lines, list);
    const last = edits.at(-1);
    if (last?.before.to === before.lines.length && last.after.to === after.lines.length) {
      // The last edit reaches the end of what was read. Lines that look added or removed there may have partners in the
      // unread rest, so those are left out.
      if (before.complete && !after.complete) last.before.to = last.before.from;
      else if (after.complete && !before.complete) last.after.to = last.after.from;
      else if (!before.complete && edits.length > 1) edits.pop();
    }
    use(before, after, edits);
    if (!before.complete || !after.complete) throw new Cut(TOO_FAR);
  });
}
