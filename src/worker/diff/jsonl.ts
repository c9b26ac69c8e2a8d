import type { Entry, EntryChange, PartDiff } from "../../protocol/diff.js";
import { withoutByteOrderMark } from "../platform/bytes.js";
import { isJson, isSpace } from "../platform/json-scan.js";
import { pairUp } from "./align.js";
import { type Budget, ChangeList } from "./budget.js";
import { excerpt, NEWLINE } from "./bytes.js";
import { isText, NOT_UTF8 } from "./format.js";
import { diffJson, kindOf, sameJson } from "./json.js";
import type { Pair } from "./pair.js";
import { compareLines, type Lines, regionsOf } from "./regions.js";

const RETURN = 13;
const CHANGES_IN_ENTRY = 20;

/** The entry on a line, without its line end or a byte-order mark. A blank line has none. */
function entryIn(line: Buffer): Buffer | undefined {
  let end = line.length;
  if (line[end - 1] === NEWLINE) end--;
  if (line[end - 1] === RETURN) end--;
  const entry = withoutByteOrderMark(line.subarray(0, end));
  return entry.every(isSpace) ? undefined : entry;
}

function describe({ offset, bytes }: Lines, line: Buffer, other: Buffer | undefined): Entry {
  const shown = excerpt(line, other);
  return {
    offset: offset + line.byteOffset - bytes.byteOffset,
    size: line.length,
    ...shown,
    text: shown.text.replace(/\0+/g, "\uFFFD"),
    invalid: !isJson(line) || undefined,
    notUtf8: !isText(line) || undefined,
  };
}

/**
 * Whether lines are UTF-16 or UTF-32, where JSON's punctuation has NULs beside it. One line that a crash filled with
 * NULs is not: that is only an invalid entry.
 */
function isWideText({ lines }: Lines): boolean {
  return lines.some((line) => /\0[{["]\0/.test(line.toString("latin1", 0, 64))) && !lines.some((line) => isJson(line));
}

export async function diffEntries(
  pair: Pair,
  start: number,
  budget: Budget,
  limit: number,
): Promise<Pick<PartDiff, "format" | "notUtf8" | "entries" | "counts" | "cut">> {
  const list = new ChangeList<EntryChange>(budget, limit);
  const counts = { added: 0, removed: 0, changed: 0 };
  let isWide = false;

  const note = (before: Lines, after: Lines, a: Buffer | undefined, b: Buffer | undefined): void => {
    if (a && b && (a.equals(b) || (isJson(a) && isJson(b) && sameJson(a, b, budget)))) return;
    const change = kindOf(a, b);
    counts[change]++;
    list.add(() => {
      const sides = { change, before: a && describe(before, a, b), after: b && describe(after, b, a) };
      if (change !== "changed" || sides.before?.invalid || sides.after?.invalid) return sides;
      const inside = diffJson(a, b, new ChangeList(budget, CHANGES_IN_ENTRY));
      return { ...sides, changes: inside.items, moreChanges: inside.cut !== undefined || undefined };
    });
  };

  try {
    for await (const region of regionsOf(pair, start)) {
      await compareLines(pair, region, entryIn, list, (before, after, edits) => {
        isWide ||= isWideText(before) || isWideText(after);
        for (const edit of isWide ? [] : edits) {
          for (const [i = -1, j = -1] of pairUp(edit, before.lines, after.lines)) {
            note(before, after, before.lines[i], after.lines[j]);
          }
        }
      });
    }
  } catch (error) {
    list.endWith(error);
  }
  if (isWide) return NOT_UTF8;
  return { format: "jsonl", entries: list.items, counts, cut: list.cut };
}
