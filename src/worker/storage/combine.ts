/*
 * Makes revisions out of ranges of several others, their sources, all in one log.
 *
 * A stored recipe has only one base. So the source that gives the most ranges becomes the base, and what the others give
 * is named by its addresses in the log. No byte is copied, and nothing records where it came from: a scrub keeps all
 * that any recipe names, so the new revision is independent of its sources from the start.
 *
 * Why those addresses still hold the right bytes when the batch commits:
 *
 * 1. The caller's batch checks that each source is still held, so none is dead.
 * 2. `guards` checks that the log's epoch is the one at which the sources' recipes were read. So nothing has rewritten
 *    them. That matters because gathering moves a live revision to new addresses, and lets the old ones die.
 * 3. So at the commit a live revision names every one of those addresses. A scrub that is under way counts them as
 *    live, and a later one reads the new recipe.
 */
import type { PieceOp } from "../../protocol/delta.js";
import { LIMITS } from "../../protocol/limits.js";
import type { Sql } from "../platform/sql.js";
import type { RevisionDraft } from "./insert-revisions.js";
import { checkAndRaiseEpochs, checkEpochs } from "./logs.js";
import { addPiece, isOldBytes, lastAtOrBefore, lengthOf, type Recipe, RecipeIndex } from "./recipes.js";
import { type FlatRevision, ROW_WEIGHT, setFlat } from "./revisions.js";

/** Bounds the memory of one request: the pieces of all the recipes that it builds. */
const MAX_PIECES = 4 * LIMITS.partRanges;

/** Each takes a statement. The children of any others use up their allowance, and the sweep flattens those. */
const FLATTENED_AT_ONCE = 4;

/** A value would lie in more ranges than a part may have, or its request would build too many. */
export class TooManyRanges extends Error {}

interface StoredSource {
  revision: FlatRevision;
  index: RecipeIndex;
  /** Where its content starts in the joined sources. */
  at: number;
}

/**
 * Builds the drafts of one write. It works on layouts. A layout is a recipe whose base is imaginary: the content of all
 * the stored sources, joined. Any layout can be a source of the next, so a value may copy from another in its request.
 */
export class Combiner {
  private readonly sources: StoredSource[] = [];
  private readonly toFlatten = new Set<FlatRevision>();
  private namesOldBytes = false;
  private joinedLength = 0;
  private pieces = 0;

  /** Adds a stored revision of the write's log as a source, and returns its layout. */
  addSource(revision: FlatRevision): Recipe {
    const [at, length] = [this.joinedLength, lengthOf(revision.flat)];
    this.sources.push({ revision, index: new RecipeIndex(revision.flat), at });
    // The gap keeps pieces of two sources from being joined into one.
    this.joinedLength += length + 1;
    return [{ fromBase: true, start: at, length }];
  }

  /** The layout of the value that `ops` describe. `layoutOf` gives that of a source, by its number in the request. */
  layOut(ops: PieceOp[], newBytes: Recipe, layoutOf: (source: number) => RecipeIndex): Recipe {
    const newBytesIndex = new RecipeIndex(newBytes);
    const layout: Recipe = [];
    let taken = 0;
    for (const op of ops) {
      if (typeof op === "number") {
        this.copy(newBytesIndex, taken, op, layout);
        taken += op;
      } else this.copy(layoutOf(op[0]), op[1], op[2], layout);
    }
    return layout;
  }

  /** Turns a layout into the recipe and the base of a revision. */
  draft(layout: Recipe): Pick<RevisionDraft, "recipe" | "base" | "ranges"> {
    const rangesBySource = new Map<StoredSource, number>();
    let ranges = 0;
    for (const { fromBase, start, length } of layout) {
      const source = fromBase ? this.sourceAt(start) : undefined;
      const count = source ? source.index.count(start - source.at, length) : 1;
      if (source) rangesBySource.set(source, (rangesBySource.get(source) ?? 0) + count);
      ranges += count;
    }
    if (ranges > LIMITS.partRanges) throw new TooManyRanges();
    // A value that lies in few ranges is stored flat, which costs no more than one more link in a chain.
    const isShort = ranges <= layout.length + ROW_WEIGHT;
    const base = isShort ? undefined : [...rangesBySource].sort((a, b) => b[1] - a[1])[0]?.[0];

    const recipe: Recipe = [];
    for (const { fromBase, start, length } of layout) {
      const source = fromBase ? this.sourceAt(start) : undefined;
      if (!source) addPiece(recipe, false, start, length);
      else if (source === base) addPiece(recipe, true, start - source.at, length);
      else this.copy(source.index, start - source.at, length, recipe);
    }
    this.namesOldBytes ||= recipe.some(isOldBytes);
    // Where the chain runs out of allowance, the base is flattened and not its child. Many values may build on one
    // base, and each of them would otherwise be stored flat.
    if (base && !base.revision.isStoredFlat && base.revision.allowance <= recipe.length + ROW_WEIGHT)
      this.toFlatten.add(base.revision);
    return { recipe, base: base?.revision.revision ?? null, ranges };
  }

  /** The statements that must come before the write's own in its batch. */
  guards(): Sql[] {
    const seen = this.sources.slice(0, 1).map(({ revision }) => ({ id: revision.log, epoch: revision.epoch }));
    if (this.toFlatten.size === 0) return this.namesOldBytes ? [checkEpochs(seen)] : [];
    const bases = [...this.toFlatten].slice(0, FLATTENED_AT_ONCE);
    return [...checkAndRaiseEpochs(seen), ...bases.map((base) => setFlat(base, base.flat))];
  }

  private sourceAt(offset: number): StoredSource {
    const { sources } = this;
    return sources[
      lastAtOrBefore(sources.length, (index) => (sources[index] as StoredSource).at, offset)
    ] as StoredSource;
  }

  /** The pieces are counted before they are built, since a small request that repeats a source could describe billions. */
  private copy(from: RecipeIndex, offset: number, length: number, into: Recipe): void {
    this.pieces += from.count(offset, length);
    if (this.pieces > MAX_PIECES) throw new TooManyRanges();
    from.slice(offset, length, into);
  }
}
