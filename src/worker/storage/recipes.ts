import type { DeltaOp } from "../../protocol/delta.js";

export interface Range {
  start: number;
  length: number;
}

/** A range of the log, or of the base revision's content. */
export interface Piece extends Range {
  fromBase: boolean;
}

/** What a revision is made of, in order. A flat recipe has nothing from a base. */
export type Recipe = Piece[];

/**
 * Only its batch knows where in the log a write's new bytes will lie. Until then their addresses count from this one,
 * which no log reaches.
 */
export const NEW_BYTES = 2 ** 48;

/** Whether a piece of a planned recipe names bytes that the log has already. */
export const isOldBytes = (piece: Piece): boolean => !piece.fromBase && piece.start < NEW_BYTES;

export const endOf = (range: Range): number => range.start + range.length;
export const lengthOf = (ranges: readonly { length: number }[]): number =>
  ranges.reduce((sum, { length }) => sum + length, 0);
export const sizeOf = (items: readonly { size: number }[]): number => items.reduce((sum, { size }) => sum + size, 0);

/** Appends a piece, joined to the last one if it continues it. */
export function addPiece(recipe: Recipe, fromBase: boolean, start: number, length: number): void {
  const last = recipe.at(-1);
  if (last?.fromBase === fromBase && endOf(last) === start) last.length += length;
  else if (length > 0) recipe.push({ fromBase, start, length });
}

/** The recipe of content that lies in one range of the log. */
export function logRecipe(start: number, length: number): Recipe {
  return length > 0 ? [{ fromBase: false, start, length }] : [];
}

/**
 * A recipe as the `recipe` column stores it: a JSON array of starts and lengths. A start of 0 or more is an address of
 * the log, counted from the row's `origin`. A negative start `s` is the offset `-1 - s` in the base. So `[-1,100,0,20]`
 * is the first 100 bytes of the base, followed by 20 bytes of the log.
 */
export function encodeRecipe(recipe: Recipe): string {
  return JSON.stringify(recipe.flatMap(({ fromBase, start, length }) => [fromBase ? -1 - start : start, length]));
}

export function decodeRecipe(row: { recipe: string; origin: number }): Recipe {
  return recipeOfNumbers(JSON.parse(row.recipe), row.origin);
}

export function recipeOfNumbers(numbers: readonly number[], origin: number): Recipe {
  const recipe: Recipe = [];
  for (let index = 0; index < numbers.length; index += 2) {
    const start = numbers[index] as number;
    addPiece(recipe, start < 0, start < 0 ? -1 - start : origin + start, numbers[index + 1] as number);
  }
  return recipe;
}

/** The index of the last item that starts at or before `offset`, or -1. */
export function lastAtOrBefore(count: number, startOf: (index: number) => number, offset: number): number {
  let low = -1;
  for (let high = count - 1; low < high; ) {
    const middle = (low + high + 1) >> 1;
    if (startOf(middle) <= offset) low = middle;
    else high = middle - 1;
  }
  return low;
}

/** Finds the pieces that make up any range of a recipe's content, by binary search. */
export class RecipeIndex {
  private readonly recipe: Recipe;
  private readonly offsets: number[] = [];

  constructor(recipe: Recipe) {
    this.recipe = recipe;
    let offset = 0;
    for (const piece of recipe) {
      this.offsets.push(offset);
      offset += piece.length;
    }
  }

  /** Appends the pieces of content bytes `offset` to `offset + length` to `into`. */
  slice(offset: number, length: number, into: Recipe = []): Recipe {
    let index = this.indexAt(offset);
    for (let at = offset; at < offset + length; index++) {
      const piece = this.recipe[index];
      if (!piece) throw new RangeError("A recipe reaches past the end of its base");
      const skip = at - (this.offsets[index] as number);
      const taken = Math.max(0, Math.min(piece.length - skip, offset + length - at));
      addPiece(into, piece.fromBase, piece.start + skip, taken);
      at += taken;
    }
    return into;
  }

  /** How many pieces `slice` would touch, without making them. */
  count(offset: number, length: number): number {
    return length > 0 ? this.indexAt(offset + length - 1) - this.indexAt(offset) + 1 : 0;
  }

  private indexAt(offset: number): number {
    return lastAtOrBefore(this.offsets.length, (index) => this.offsets[index] as number, offset);
  }
}

/**
 * Turns a chain of recipes, oldest first and each the base of the next, into one recipe against the first one's base.
 * It composes the two halves and then joins them, because applying one recipe after another takes quadratic time.
 */
export function compose(chain: Recipe[]): Recipe {
  if (chain.length <= 1) return chain[0] ?? [];
  const middle = chain.length >> 1;
  const base = new RecipeIndex(compose(chain.slice(0, middle)));
  const composed: Recipe = [];
  for (const { fromBase, start, length } of compose(chain.slice(middle))) {
    if (fromBase) base.slice(start, length, composed);
    else addPiece(composed, false, start, length);
  }
  return composed;
}

/** Turns a delta into a recipe. `newBytes` says where in the log the delta's new bytes lie. */
export function recipeOfDelta(ops: DeltaOp[], newBytes: Recipe): Recipe {
  const newBytesIndex = new RecipeIndex(newBytes);
  const recipe: Recipe = [];
  let taken = 0;
  for (const op of ops) {
    if (typeof op === "number") {
      newBytesIndex.slice(taken, op, recipe);
      taken += op;
    } else addPiece(recipe, true, op[0], op[1]);
  }
  return recipe;
}

/**
 * Rewrites `target` as a recipe over `base`. Both must be flat recipes of one log. Wherever they name the same
 * addresses they have the same bytes, so this finds what two revisions share without reading either.
 */
export function relate(base: Recipe, target: Recipe): Recipe {
  let offset = 0;
  const withOffsets = base.map(({ start, length }) => {
    offset += length;
    return { start, length, offset: offset - length };
  });
  // A range that lies wholly inside another adds nothing, and is dropped. The rest are then in order by their ends as
  // well as by their starts, which the binary search below relies on.
  const baseRanges: typeof withOffsets = [];
  for (const range of withOffsets.sort((a, b) => a.start - b.start || b.length - a.length)) {
    const last = baseRanges.at(-1);
    if (!last || endOf(range) > endOf(last)) baseRanges.push(range);
  }
  const related: Recipe = [];
  for (const piece of target) {
    for (let at = piece.start; at < endOf(piece); ) {
      const index = lastAtOrBefore(baseRanges.length, (i) => (baseRanges[i] as Range).start, at);
      const range = baseRanges[index];
      const shared = range !== undefined && at < endOf(range);
      const until = Math.min(endOf(piece), shared ? endOf(range) : (baseRanges[index + 1]?.start ?? Infinity));
      addPiece(related, shared, shared ? range.offset + at - range.start : at, until - at);
      at = until;
    }
  }
  return related;
}

/** The most times that a recipe copies any one byte of its base. */
export function multiplicity(recipe: Recipe): number {
  // Each piece gives two numbers: an odd one for its start and an even one for its end. When they are sorted, an end
  // comes before a start at the same offset, so pieces that only touch do not count as overlapping.
  const edges = recipe.flatMap((piece) => (piece.fromBase ? [2 * piece.start + 1, 2 * endOf(piece)] : []));
  let depth = 0;
  let most = 0;
  for (const edge of edges.sort((a, b) => a - b)) {
    depth += edge % 2 === 1 ? 1 : -1;
    most = Math.max(most, depth);
  }
  return most;
}
