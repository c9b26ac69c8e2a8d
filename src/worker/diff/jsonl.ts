import type { Entry, EntryChange, PartDiff } from "../../protocol/diff.js";
import { withoutByteOrderMark } from "../platform/bytes.js";
import { isJson, isSpace } from "../platform/json-scan.js";
import { pairUp } from "./align.js";
import { type Budget, ChangeList } from "./budget.js";
import { excerpt, NEWLINE } from "./bytes.js";
import { diffJson, kindOf } from "./json.js";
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
  return {
    offset: offset + line.byteOffset - bytes.byteOffset,
    size: line.length,
    ...excerpt(line, other),
    invalid: !isJson(line) || undefined,
  };
}

export async function diffEntries(
  pair: Pair,
  start: number,
  budget: Budget,
  limit: number,
): Promise<Pick<PartDiff, "format" | "entries" | "counts" | "cut">> {
  const list = new ChangeList<EntryChange>(budget, limit);
  const counts = { added: 0, removed: 0, changed: 0 };
  let cutInside = false;

  const note = (before: Lines, after: Lines, a: Buffer | undefined, b: Buffer | undefined): void => {
    if (a && b?.equals(a)) return;
    const change = kindOf(a, b);
    counts[change]++;
    list.add(() => {
      const sides = { change, before: a && describe(before, a, b), after: b && describe(after, b, a) };
      if (change !== "changed" || sides.before?.invalid || sides.after?.invalid) return sides;
      const inside = diffJson(a, b, new ChangeList(budget, CHANGES_IN_ENTRY));
      cutInside ||= inside.cut !== undefined;
      return { ...sides, changes: inside.items };
    });
  };

  try {
    for await (const region of regionsOf(pair, start)) {
      await compareLines(pair, region, entryIn, list, (before, after, edits) => {
        for (const edit of edits) {
          for (const [i = -1, j = -1] of pairUp(edit, before.lines, after.lines)) {
            note(before, after, before.lines[i], after.lines[j]);
          }
        }
      });
    }
  } catch (error) {
    list.endWith(error);
  }
  const cut = list.cut ?? (cutInside ? `At most ${CHANGES_IN_ENTRY} changes are listed inside an entry.` : undefined);
  return { format: "jsonl", entries: list.items, counts, cut };
}
