import { endOf, lastAtOrBefore, lengthOf, type Range, type Recipe } from "./recipes.js";

/** The ranges in order, with those that overlap or lie within `gap` of each other joined. */
export function union(ranges: readonly Range[], gap = 0): Range[] {
  const joined: Range[] = [];
  for (const range of [...ranges].sort((a, b) => a.start - b.start)) {
    const last = joined.at(-1);
    if (last && range.start <= endOf(last) + gap) last.length = Math.max(endOf(last), endOf(range)) - last.start;
    else joined.push({ start: range.start, length: range.length });
  }
  return joined;
}

/** The pieces of `range` that lie in `sorted`, which must be a result of `union`. */
export function intersect(sorted: readonly Range[], range: Range): Range[] {
  const shared: Range[] = [];
  let index = Math.max(
    0,
    lastAtOrBefore(sorted.length, (i) => (sorted[i] as Range).start, range.start),
  );
  for (let other = sorted[index]; other && other.start < endOf(range); other = sorted[++index]) {
    const start = Math.max(other.start, range.start);
    const end = Math.min(endOf(other), endOf(range));
    if (end > start) shared.push({ start, length: end - start });
  }
  return shared;
}

/** Whether every byte of `range` lies in `sorted`, which must be a result of `union`. */
export function containsRange(sorted: readonly Range[], range: Range): boolean {
  return lengthOf(intersect(sorted, range)) === range.length;
}

/** The ranges of the log that a recipe names itself, without those that it takes through its base. */
export function logRanges(recipe: Recipe): Range[] {
  return recipe.filter((piece) => !piece.fromBase);
}
