import { DIFF_LIMITS, type PartDiff } from "../../protocol/diff.js";
import type { Edit } from "./align.js";
import { type Budget, ChangeList } from "./budget.js";
import { excerpt, NEWLINE } from "./bytes.js";
import { isText, NOT_UTF8 } from "./format.js";
import type { Pair } from "./pair.js";
import { compareLines, regionsOf } from "./regions.js";

const CONTEXT_LINES = 3;

/** Groups edits into hunks. Two edits share a hunk if their lines of context would touch. */
function hunksOf(edits: Edit[]): Edit[][] {
  const hunks: Edit[][] = [];
  for (const edit of edits) {
    const hunk = hunks.at(-1);
    if (hunk && edit.before.from - (hunk.at(-1) as Edit).before.to <= 2 * CONTEXT_LINES) hunk.push(edit);
    else hunks.push([edit]);
  }
  return hunks;
}

type Row = [mark: " " | "-" | "+", line: Buffer, partner?: Buffer];

function* rowsOf(hunk: Edit[], before: Buffer[], after: Buffer[], lead: number): Generator<Row> {
  let at = (hunk[0] as Edit).before.from - lead;
  for (const { before: a, after: b } of hunk) {
    const [removed, added] = [before.slice(a.from, a.to), after.slice(b.from, b.to)];
    for (const line of before.slice(at, a.from)) yield [" ", line];
    for (const [index, line] of removed.entries()) yield ["-", line, added[index]];
    for (const [index, line] of added.entries()) yield ["+", line, removed[index]];
    at = a.to;
  }
  const next = (hunk.at(-1) as Edit).after.to;
  for (const [index, line] of before.slice(at, at + CONTEXT_LINES).entries()) {
    if (after[next + index]?.equals(line)) yield [" ", line];
  }
}

/** A hunk's header counts the lines that it shows, so a patch that was cut is still well formed. */
function writePatch(
  edits: Edit[],
  before: Buffer[],
  after: Buffer[],
  skipped: number,
  list: ChangeList<string>,
): Pick<PartDiff, "patch" | "shortened"> {
  const range = (from: number, count: number): string => `${skipped + from + Math.min(count, 1)},${count}`;
  let patch = "";
  let shortened = false;
  for (const hunk of hunksOf(edits)) {
    const first = hunk[0] as Edit;
    const lead = Math.min(CONTEXT_LINES, first.before.from);
    const counts = { " ": 0, "-": 0, "+": 0 };
    let full = false;
    for (const [mark, line, partner] of rowsOf(hunk, before, after, lead)) {
      const show = (): string => {
        const ended = line.at(-1) === NEWLINE;
        const shown = excerpt(ended ? line.subarray(0, -1) : line, partner);
        shortened ||= shown.shortened === true;
        return `${mark}${shown.text}\n${ended ? "" : "\\ No newline at end of file\n"}`;
      };
      full = !(mark === " " ? list.addUncounted(show) : list.add(show));
      if (full) break;
      counts[mark]++;
    }
    if (counts["-"] + counts["+"] > 0) {
      const removed = range(first.before.from - lead, counts[" "] + counts["-"]);
      const added = range(first.after.from - lead, counts[" "] + counts["+"]);
      patch += `@@ -${removed} +${added} @@\n${list.items.splice(0).join("")}`;
    }
    if (full) break;
  }
  return { patch, shortened: shortened || undefined };
}

export async function diffText(
  pair: Pair,
  start: number,
  budget: Budget,
  limit: number,
): Promise<Pick<PartDiff, "format" | "notUtf8" | "patch" | "shortened" | "patchOffset" | "cut">> {
  const list = new ChangeList<string>(budget, limit);
  let written: ReturnType<typeof writePatch> = { patch: "" };
  let [patchOffset, binary] = [0, false];
  try {
    for await (const region of regionsOf(pair, start, CONTEXT_LINES)) {
      let skipped = 0;
      if (region.after.from > DIFF_LIMITS.numberedBytes) patchOffset = region.after.from;
      else for (const byte of await pair.after.read(0, region.after.from)) if (byte === NEWLINE) skipped++;
      const whole = (line: Buffer): Buffer => line;
      await compareLines(pair, region, whole, list, (before, after, edits) => {
        binary = !isText(before.bytes) || !isText(after.bytes);
        if (!binary) written = writePatch(edits, before.lines, after.lines, skipped, list);
      });
    }
  } catch (error) {
    list.endWith(error);
  }
  return binary ? NOT_UTF8 : { format: "text", ...written, patchOffset, cut: list.cut };
}
