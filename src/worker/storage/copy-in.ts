import { describeBytes, LIMITS } from "../../protocol/limits.js";
import type { Context } from "../platform/context.js";
import { WriteConflict } from "../platform/database.js";
import { each, eachInPieces, type Sql, sql } from "../platform/sql.js";
import type { RevisionCopy } from "./copy-out.js";
import { addPiece, encodeRecipe, endOf, lengthOf, type Recipe, RecipeIndex } from "./recipes.js";
import { loadFlatRevisions, MIN_ALLOWANCE, type RevisionRef, ROW_WEIGHT, revisionKey } from "./revisions.js";

/** The most ranges in the flat forms of the revisions that are added at once, and of their bases. */
export const MAX_WEIGHT = 4 * LIMITS.partRanges;

/** A log that is being filled from a copy. Nothing else writes to it, and the sweep has no reason to look at it. */
export interface FillingLog {
  id: number;
  length: number;
  revisions: number;
  /** Revisions name every byte up to here. */
  used: number;
}

interface Known {
  size: number;
  ranges: number;
  allowance: number;
  ruler: RecipeIndex;
}

/** Creates the logs, or records how far they have grown. It goes before their blocks and revisions in a batch. */
export function saveLogs(
  context: Context,
  owner: number,
  logs: readonly FillingLog[],
  created: ReadonlySet<number>,
): Sql[] {
  const rows = (isNew: boolean): Sql[] =>
    eachInPieces(logs.filter(({ id }) => created.has(id) === isNew).map((log) => [log.id, log.length, log.revisions]));
  return [
    ...rows(true).map(
      (piece) => sql`INSERT INTO logs (id, owner, length, last_revision, written_at)
        SELECT value ->> 0, ${owner}, value ->> 1, value ->> 2, ${context.now()} FROM ${piece}`,
    ),
    ...rows(false).map(
      (piece) => sql`UPDATE logs SET length = g.value ->> 1, last_revision = g.value ->> 2
        FROM ${piece} g WHERE logs.id = g.value ->> 0 AND +owner = ${owner}`,
    ),
  ];
}

/**
 * Checks revisions that nothing vouches for, and returns the statements that add them, and their weight. Each is
 * worked out flat, which gives its exact number of ranges, and is stored flat where its chain would be too heavy.
 * Their hashes are kept as claims.
 */
export async function addRevisions(
  context: Context,
  owner: number,
  copies: readonly (Omit<RevisionCopy, "log"> & { log: FillingLog })[],
  refuse: (fault: string) => Error,
): Promise<{ statements: Sql[]; weight: number }> {
  let weight = 0;
  const weigh = (ranges: number): void => {
    weight += ranges;
    if (weight > MAX_WEIGHT)
      throw refuse(`revisions that come together have more than the limit of ${MAX_WEIGHT} ranges`);
  };
  const stored = copies.flatMap(({ log, base }) =>
    base && base <= log.revisions ? { log: log.id, revision: base } : [],
  );
  const known = await loadBases(context, owner, stored, weigh);

  const rows = copies.map(({ log, base: baseNumber, recipe, sha256 }) => {
    const base = known.get(revisionKey({ log: log.id, revision: baseNumber ?? 0 }));
    if (baseNumber !== null && !base) throw refuse("a revision's base is not an earlier revision of its log");
    const size = lengthOf(recipe);
    if (size > LIMITS.partBytes) throw refuse(`a part is larger than the limit of ${describeBytes(LIMITS.partBytes)}`);
    const flat = flattenChecked(log, base, recipe, refuse);
    weigh(flat.length);

    const left = base && recipe.length < flat.length ? base.allowance - recipe.length - ROW_WEIGHT : 0;
    const allowance = left > 0 ? left : Math.max(MIN_ALLOWANCE, flat.length);
    const ref = { log: log.id, revision: ++log.revisions };
    known.set(revisionKey(ref), { size, ranges: flat.length, allowance, ruler: new RecipeIndex(flat) });
    const form = left > 0 ? [baseNumber, encodeRecipe(recipe)] : [null, encodeRecipe(flat)];
    return [ref.log, ref.revision, size, sha256, flat.length, allowance, ...form];
  });
  const statements = eachInPieces(rows).map(
    (piece) => sql`INSERT INTO revisions (log, number, size, sha256, ranges, allowance, base, recipe, hashed, origin)
      SELECT value ->> 0, value ->> 1, value ->> 2, unhex(value ->> 3), value ->> 4, value ->> 5, value ->> 6, value ->> 7, 0, 0
      FROM ${piece}`,
  );
  return { statements, weight };
}

function flattenChecked(
  log: FillingLog,
  base: Known | undefined,
  recipe: Recipe,
  refuse: (fault: string) => Error,
): Recipe {
  const flat: Recipe = [];
  for (const piece of recipe) {
    if (!piece.fromBase) {
      if (endOf(piece) > log.length) throw refuse("a revision reaches past the end of its log");
      // Bytes are first used in the order in which they lie, which proves that none is dead.
      if (piece.start > log.used) throw refuse("a revision skips bytes of its log");
      log.used = Math.max(log.used, endOf(piece));
      addPiece(flat, false, piece.start, piece.length);
    } else if (base && endOf(piece) <= base.size) base.ruler.slice(piece.start, piece.length, flat);
    else throw refuse("a revision reaches past the end of its base");
    if (flat.length > LIMITS.partRanges)
      throw refuse(`a part is in more than the limit of ${LIMITS.partRanges} pieces`);
  }
  return flat;
}

async function loadBases(
  context: Context,
  owner: number,
  refs: readonly RevisionRef[],
  weigh: (ranges: number) => void,
): Promise<Map<string, Known>> {
  if (refs.length === 0) return new Map();
  const rows = await context.db.all(sql<RevisionRef & Omit<Known, "ruler">>`
    SELECT log, number AS revision, size, ranges, allowance FROM revisions
    WHERE (log, number) IN (SELECT value ->> 0, value ->> 1 FROM ${each(refs.map(({ log, revision }) => [log, revision]))})`);
  for (const { ranges } of rows) weigh(ranges);
  const layouts = await loadFlatRevisions(context, owner, rows);
  // Only a copy that has been given up loses revisions.
  if (refs.some((ref) => !layouts.has(revisionKey(ref)))) throw new WriteConflict();
  return new Map(
    rows.map((row) => [
      revisionKey(row),
      { ...row, ruler: new RecipeIndex(layouts.get(revisionKey(row))?.flat ?? []) },
    ]),
  );
}

/** Hands logs that will be filled no further, given as a query for ids, to the sweep: to merge their packs, or to drop them. */
export function handOver(context: Context, logs: Sql): Sql[] {
  return [
    sql`UPDATE logs SET pack_at = ${context.now()}
      WHERE id IN (${logs}) AND (SELECT 1 FROM packs WHERE log = logs.id LIMIT 1 OFFSET 1)`,
    sql`UPDATE logs SET scrub_at = 0 WHERE id IN (${logs}) AND NOT EXISTS (SELECT 1 FROM revisions WHERE log = logs.id)`,
  ];
}
