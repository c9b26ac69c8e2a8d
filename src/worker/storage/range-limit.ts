/*
 * A read holds a revision's flat recipe in memory, so a part may lie in at most `LIMITS.partRanges` ranges. A save uses
 * these functions to keep to that limit.
 */
import { LIMITS } from "../../protocol/limits.js";
import type { Context } from "../platform/context.js";
import { WriteConflict } from "../platform/database.js";
import { flatten } from "./flatten.js";
import { gather, LONG_RANGE } from "./gather.js";
import { multiplicity, type Range, type Recipe, RecipeIndex } from "./recipes.js";
import type { FlatRevision, RevisionRef } from "./revisions.js";

/** A source with fewer short ranges than this is not what puts a value over the limit. */
const SCATTERED = 256;

/** `ranges` is the column of that name: an upper bound on the number of ranges in the revision's flat form. */
type BaseRevision = RevisionRef & { ranges: number };

/**
 * How many ranges a recipe over `base` would have when flat. Undefined if the base's recorded bound already shows that
 * it is within the limit, which is the usual case and costs no query. Otherwise the base is flattened, and the ranges
 * are counted without being built, since a small delta that repeats its base could describe billions.
 */
export async function countRanges(
  context: Context,
  owner: number,
  base: BaseRevision,
  recipe: Recipe,
): Promise<number | undefined> {
  if (base.ranges * multiplicity(recipe) + recipe.length <= LIMITS.partRanges) return undefined;
  const flatRevision = await flatten(context, owner, base);
  if (!flatRevision) throw new WriteConflict();
  const baseIndex = new RecipeIndex(flatRevision.flat);
  return recipe.reduce((count, piece) => count + (piece.fromBase ? baseIndex.count(piece.start, piece.length) : 1), 0);
}

/**
 * Gathers a base that is at the limit, so that an append to it fits. A delta that is over the limit can be refused, and
 * sent again as the whole part. An append cannot, because its client may not have the rest of the part.
 */
export async function makeRoomToAppend(context: Context, owner: number, base: BaseRevision): Promise<void> {
  if (base.ranges < LIMITS.partRanges) return;
  const flatRevision = await flatten(context, owner, base);
  if (flatRevision && flatRevision.flat.length >= LIMITS.partRanges) await gather(context, owner, flatRevision);
}

/**
 * Gathers the source of which a request copies the most scattered `ranges`, and says whether there was one. A value that
 * repeats a source many times reaches the limit early, and its client would otherwise have to send every repeat.
 */
export async function makeRoomToCombine(
  context: Context,
  owner: number,
  sources: { flatRevision: FlatRevision; ranges: Range[] }[],
): Promise<boolean> {
  const scattered = sources.map(({ flatRevision, ranges }) => {
    const index = new RecipeIndex(flatRevision.flat);
    const pieces = ranges.flatMap(({ start, length }) => index.slice(start, length));
    return { flatRevision, shortRanges: pieces.filter(({ length }) => length < LONG_RANGE).length };
  });
  const [worst] = scattered.sort((a, b) => b.shortRanges - a.shortRanges);
  if (!worst || worst.shortRanges < SCATTERED) return false;
  await gather(context, owner, worst.flatRevision);
  return true;
}
