import { diffArrays } from "diff";
import type { ChangeList } from "./budget.js";
import { commonEnd, commonStart, fingerprint } from "./bytes.js";

/** One change to a sequence: the items `from` up to `to` of `before` are replaced by those of `after`. */
export interface Edit {
  before: { from: number; to: number };
  after: { from: number; to: number };
}

/**
 * The most edits that the search tries, each of which costs a pass over the items. Items that only one side has do not
 * count.
 */
const MAX_SEARCH = 1000;
/** The steps of the budget that fingerprinting one item costs, besides its bytes. */
const ITEM_STEPS = 300;
const LIKENESS_BYTES = 512;

/** The edits that turn one sequence into the other. Past the search's limit, there is one that replaces it all. */
export function align(before: Buffer[], after: Buffer[], list: ChangeList<unknown>): Edit[] {
  const all = { before: { from: 0, to: before.length }, after: { from: 0, to: after.length } };
  const count = before.length + after.length;
  if (before.length === 0 || after.length === 0) return count > 0 ? [all] : [];
  const { budget } = list;
  budget.work(count * ITEM_STEPS);
  const [a, b] = [before.map(fingerprint), after.map(fingerprint)];
  const onOneSide = countMissing(a, b) + countMissing(b, a);
  const search = Math.min(MAX_SEARCH, Math.floor(budget.steps / count / 2));
  const runs = diffArrays(a, b, { maxEditLength: onOneSide + search });
  if (!runs) {
    budget.work(count * search);
    list.cut ??= "Too much has moved to line the two up, so they are compared in order.";
    return [all];
  }

  const edits: Edit[] = [];
  let [x, y, edited] = [0, 0, 0];
  let open: Edit | undefined;
  for (const { added, removed, count: length } of runs) {
    if (!added && !removed) open = undefined;
    else if (!open) {
      open = { before: { from: x, to: x }, after: { from: y, to: y } };
      edits.push(open);
    }
    if (!added) x += length;
    if (!removed) y += length;
    if (!open) continue;
    [open.before.to, open.after.to] = [x, y];
    edited += length;
  }
  budget.work((count - onOneSide) * (edited - onOneSide));
  return edits;
}

function countMissing(keys: string[], among: string[]): number {
  const known = new Set(among);
  return keys.filter((key) => !known.has(key)).length;
}

function likeness(a: Buffer, b: Buffer): number {
  const head = commonStart(a.subarray(0, LIKENESS_BYTES), b);
  return head + commonEnd(a.subarray(-LIKENESS_BYTES), b);
}

/**
 * Pairs an edit's old items with its new ones, by index. An item without a partner was removed or added. If one side
 * has more, its last items go without partners, or its first if that makes the pairs more alike.
 */
export function* pairUp(edit: Edit, before: Buffer[], after: Buffer[]): Generator<[number?, number?]> {
  const [x, y] = [edit.before, edit.after];
  const paired = Math.min(x.to - x.from, y.to - y.from);
  const score = (a: number, b: number): number => likeness(before[a] as Buffer, after[b] as Buffer);
  const pairFromEnd = paired > 0 && score(x.to - paired, y.to - paired) > score(x.from, y.from);
  let [a, b] = [x.from, y.from];
  while (pairFromEnd && a < x.to - paired) yield [a++, undefined];
  while (pairFromEnd && b < y.to - paired) yield [undefined, b++];
  while (a < x.to || b < y.to) yield [a < x.to ? a++ : undefined, b < y.to ? b++ : undefined];
}
