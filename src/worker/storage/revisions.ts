import type { Context } from "../platform/context.js";
import { jsonRows } from "../platform/json-rows.js";
import { named, type Sql, sql } from "../platform/sql.js";
import { Damage } from "./blocks.js";
import { compose, decodeRecipe, encodeRecipe, lengthOf, type Recipe } from "./recipes.js";

/** Names a revision. */
export interface RevisionRef {
  log: number;
  revision: number;
}

/** A revision with its chain of recipes composed into ranges of its log. */
export interface FlatRevision extends RevisionRef {
  flat: Recipe;
  /** The log's count of scrubs when the recipes were read. After another scrub, `flat` may point at zeros. */
  scrubs: number;
  /** The log's epoch when the recipes were read, for a job that goes on to rewrite the revision. */
  epoch: number;
  /** The column of that name: see `MIN_ALLOWANCE`. */
  allowance: number;
  /** True if the stored revision is already as `setFlat` would leave it. */
  isStoredFlat: boolean;
}

export interface RevisionRow {
  log: number;
  number: number;
  base: number | null;
  origin: number;
  recipe: string;
}

/**
 * A read applies every recipe back to the last flat revision, so long chains are slow. To bound them, a flat revision
 * gets an allowance, and each revision built on it has what is left after its own weight: `ROW_WEIGHT`, plus one for
 * each piece of its recipe. The revision whose allowance reaches zero is flattened.
 *
 * A flat revision's allowance is its number of ranges, so that flattening costs no more than the chain that it
 * replaces. It is at least this much, which lasts for 64 appends.
 */
export const MIN_ALLOWANCE = 320;
/** What a revision costs for being one more row to read, counted in pieces of a recipe. */
export const ROW_WEIGHT = 3;

export const revisionKey = ({ log, revision }: RevisionRef): string => `${log}.${revision}`;

/**
 * Loads the revisions' chains of recipes in one query, and composes each into its flat form. The result is keyed by
 * `revisionKey`. A revision that has been collected, or is another owner's, is left out.
 */
export async function loadFlatRevisions(
  context: Context,
  owner: number,
  refs: readonly RevisionRef[],
): Promise<Map<string, FlatRevision>> {
  if (refs.length === 0) return new Map();
  // A read names a revision once for each of its slices, which may be thousands of times.
  const distinct = [...new Map(refs.map((ref) => [revisionKey(ref), ref])).values()];
  return composeChains(await context.db.all(chainsOf(owner, jsonRows(["log", "revision"], distinct))), distinct);
}

export type ChainRow = RevisionRow & { size: number; ranges: number; allowance: number; scrubs: number; epoch: number };

/** A query for some revisions and all their ancestors. `refs` is a query for `(log, revision)`. */
export function chainsOf(owner: number, refs: Sql): Sql<ChainRow> {
  const chains = sql<ChainRow>`
    WITH RECURSIVE chain (log, number) AS (
      ${refs}
      UNION
      SELECT r.log, r.base FROM chain c
      JOIN revisions r ON r.log = c.log AND r.number = c.number
      WHERE r.base IS NOT NULL
    )
    SELECT r.log, r.number, r.base, r.origin, r.recipe, r.size, r.ranges, r.allowance, l.scrubs, l.epoch
    FROM chain c
    CROSS JOIN revisions r ON r.log = c.log AND r.number = c.number
    CROSS JOIN logs l ON l.id = r.log AND l.owner = ${owner}`;
  return named("load-recipes", chains);
}

/** Composes revisions into their flat forms, from the rows of `chainsOf`. One that has no row is left out. */
export function composeChains(rows: ChainRow[], refs: readonly RevisionRef[]): Map<string, FlatRevision> {
  const flatRevisions = new Map<string, FlatRevision>();
  const byKey = new Map(rows.map((row) => [revisionKey({ log: row.log, revision: row.number }), row]));

  // The oldest revisions are composed first, so that a later one's chain can stop at a result that is already known.
  for (const { log, revision } of [...refs].sort((a, b) => a.revision - b.revision)) {
    const row = byKey.get(revisionKey({ log, revision }));
    if (!row) continue;
    const chain: Recipe[] = [];
    try {
      for (let number: number | null = revision; number !== null; ) {
        const key = revisionKey({ log, revision: number });
        const alreadyFlat = flatRevisions.get(key);
        const chainRow = byKey.get(key);
        if (!chainRow || (chainRow.base ?? 0) >= number) throw new RangeError("A base is missing");
        chain.push(alreadyFlat?.flat ?? decodeRecipe(chainRow));
        number = alreadyFlat ? null : chainRow.base;
      }
      const flat = compose(chain.reverse());
      if (lengthOf(flat) !== row.size || flat.some((piece) => piece.fromBase)) throw new RangeError("The size differs");
      const isStoredFlat = row.base === null && row.ranges === flat.length && row.allowance > 0;
      flatRevisions.set(revisionKey({ log, revision }), {
        log,
        revision,
        flat,
        scrubs: row.scrubs,
        epoch: row.epoch,
        allowance: row.allowance,
        isStoredFlat,
      });
    } catch (error) {
      throw new Damage(log, "a revision's recipe is broken", error);
    }
  }
  return flatRevisions;
}

export async function loadFlatRevision(
  context: Context,
  owner: number,
  ref: RevisionRef,
): Promise<FlatRevision | undefined> {
  return (await loadFlatRevisions(context, owner, [ref])).get(revisionKey(ref));
}

/**
 * Replaces a revision's recipe by a flat one with the same content, and gives it a new allowance. The batch must begin
 * with `checkAndRaiseEpochs`.
 */
export function setFlat({ log, revision }: RevisionRef, flat: Recipe): Sql {
  return sql`UPDATE revisions SET base = NULL, origin = 0, recipe = ${encodeRecipe(flat)}, ranges = ${flat.length},
      allowance = ${Math.max(MIN_ALLOWANCE, flat.length)}
    WHERE log = ${log} AND number = ${revision}`;
}
