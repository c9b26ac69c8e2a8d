/*
 * The storage side of an import: fills new logs with the bytes and revisions that `export-logs.ts` wrote to an archive.
 * An archive comes from a client, so every recipe in it is checked.
 */
import { describeBytes, LIMITS } from "../../protocol/limits.js";
import type { Context } from "../platform/context.js";
import { WriteConflict } from "../platform/database.js";
import { jsonRows, jsonRowsInGroups } from "../platform/json-rows.js";
import { type Sql, sql } from "../platform/sql.js";
import type { RevisionCopy } from "./export-logs.js";
import { addPiece, encodeRecipe, endOf, lengthOf, type Recipe, RecipeIndex } from "./recipes.js";
import { loadFlatRevisions, MIN_ALLOWANCE, type RevisionRef, ROW_WEIGHT, revisionKey } from "./revisions.js";

/**
 * The most ranges that one call of `addRevisions` holds in memory: in the flat forms of its revisions and their bases.
 */
export const MAX_WEIGHT = 4 * LIMITS.partRanges;

/** A log that an import is filling. Nothing else writes to it, and it is on none of the sweep's lists. */
export interface FillingLog {
  id: number;
  length: number;
  revisions: number;
  /** Every byte before this address is named by a revision. By the end of the import it must equal `length`. */
  used: number;
}

/** What is needed of a revision to check a later one that builds on it. */
interface Base {
  size: number;
  ranges: number;
  allowance: number;
  index: RecipeIndex;
}

/**
 * The statements that insert the logs in `created`, and record how far the others have grown. In a batch they go before
 * the logs' blocks and revisions, which refer to them.
 */
export function saveLogs(
  context: Context,
  owner: number,
  logs: readonly FillingLog[],
  created: ReadonlySet<number>,
): Sql[] {
  const { newLogs = [], grownLogs = [] } = Object.groupBy(logs, ({ id }) =>
    created.has(id) ? "newLogs" : "grownLogs",
  );
  const columns = ["id", "length", "revisions"] as const;
  return [
    ...jsonRowsInGroups(columns, newLogs).map(
      (group) => sql`INSERT INTO logs (id, owner, length, last_revision, written_at)
        SELECT id, ${owner}, length, revisions, ${context.now()} FROM (${group})`,
    ),
    ...jsonRowsInGroups(columns, grownLogs).map(
      (group) => sql`UPDATE logs SET length = grown.length, last_revision = grown.revisions,
          shared_revision = iif(shared_revision IS NULL, NULL, grown.revisions)
        FROM (${group}) grown WHERE logs.id = grown.id AND +logs.owner = ${owner}`,
    ),
  ];
}

/**
 * Checks revisions from an archive, and returns the statements that add them. `weight` is the number of ranges that
 * this took, for the caller's budget. Each revision is composed into its flat form, which gives its exact number of
 * ranges, and is stored flat where its chain would be too long. Its hash is stored as a client's claim.
 */
export async function addRevisions(
  context: Context,
  owner: number,
  copies: readonly (Omit<RevisionCopy, "log"> & { log: FillingLog })[],
  refuse: (fault: string) => Error,
): Promise<{ statements: Sql[]; weight: number }> {
  let weight = 0;
  const countRanges = (ranges: number): void => {
    weight += ranges;
    if (weight > MAX_WEIGHT)
      throw refuse(`revisions that come together have more than the limit of ${MAX_WEIGHT} ranges`);
  };
  const storedBases = copies.flatMap(({ log, base }) =>
    base && base <= log.revisions ? { log: log.id, revision: base } : [],
  );
  const bases = await loadBases(context, owner, storedBases, countRanges);

  const rows = copies.map(({ log, base: baseNumber, recipe, sha256 }) => {
    const base = bases.get(revisionKey({ log: log.id, revision: baseNumber ?? 0 }));
    if (baseNumber !== null && !base) throw refuse("a revision's base is not an earlier revision of its log");
    const size = lengthOf(recipe);
    if (size > LIMITS.partBytes) throw refuse(`a part is larger than the limit of ${describeBytes(LIMITS.partBytes)}`);
    const flat = flattenChecked(log, base, recipe, refuse);
    countRanges(flat.length);

    // The revision keeps its base only if its recipe is then shorter, and the chain has some allowance left.
    const allowanceLeft = base && recipe.length < flat.length ? base.allowance - recipe.length - ROW_WEIGHT : 0;
    const keepsBase = allowanceLeft > 0;
    const allowance = keepsBase ? allowanceLeft : Math.max(MIN_ALLOWANCE, flat.length);
    const ref = { log: log.id, revision: ++log.revisions };
    bases.set(revisionKey(ref), { size, ranges: flat.length, allowance, index: new RecipeIndex(flat) });
    return {
      ...ref,
      size,
      sha256,
      ranges: flat.length,
      allowance,
      base: keepsBase ? baseNumber : null,
      recipe: encodeRecipe(keepsBase ? recipe : flat),
    };
  });
  const statements = jsonRowsInGroups(
    ["log", "revision", "size", "sha256", "ranges", "allowance", "base", "recipe"],
    rows,
  ).map(
    (group) => sql`INSERT INTO revisions (log, number, size, sha256, ranges, allowance, base, recipe, hashed, origin)
      SELECT log, revision, size, unhex(sha256), ranges, allowance, base, recipe, 0 AS hashed, 0 AS origin
      FROM (${group})`,
  );
  return { statements, weight };
}

/** Composes a recipe with its base, refuses it if it reaches outside the base or the log, and advances `log.used`. */
function flattenChecked(
  log: FillingLog,
  base: Base | undefined,
  recipe: Recipe,
  refuse: (fault: string) => Error,
): Recipe {
  const flat: Recipe = [];
  for (const piece of recipe) {
    if (!piece.fromBase) {
      if (endOf(piece) > log.length) throw refuse("a revision reaches past the end of its log");
      // An export lays bytes out in the order of their first use. Requiring that proves, with a single number, that the
      // log has no bytes that no revision names. Nothing would ever ask for those to be scrubbed.
      if (piece.start > log.used) throw refuse("a revision skips bytes of its log");
      log.used = Math.max(log.used, endOf(piece));
      addPiece(flat, false, piece.start, piece.length);
    } else if (base && endOf(piece) <= base.size) base.index.slice(piece.start, piece.length, flat);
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
  countRanges: (ranges: number) => void,
): Promise<Map<string, Base>> {
  if (refs.length === 0) return new Map();
  const rows = await context.db.all(sql<RevisionRef & Omit<Base, "index">>`
    SELECT log, number AS revision, size, ranges, allowance FROM revisions
    WHERE (log, number) IN (${jsonRows(["log", "revision"], refs)})`);
  for (const { ranges } of rows) countRanges(ranges);
  const flatRevisions = await loadFlatRevisions(context, owner, rows);
  // A base that an earlier batch stored can be gone only if the import has been given up meanwhile.
  if (refs.some((ref) => !flatRevisions.has(revisionKey(ref)))) throw new WriteConflict();
  return new Map(
    rows.map((row) => [
      revisionKey(row),
      { ...row, index: new RecipeIndex(flatRevisions.get(revisionKey(row))?.flat ?? []) },
    ]),
  );
}

/**
 * Puts the logs of an import that has ended on the sweep's lists: for merging if a log has more than one pack, and for
 * deletion if it has no revision. `logs` is a query for their ids.
 */
export function handOver(context: Context, logs: Sql): Sql[] {
  return [
    sql`UPDATE logs SET pack_at = ${context.now()}
      WHERE id IN (${logs}) AND (SELECT 1 FROM packs WHERE log = logs.id LIMIT 1 OFFSET 1)`,
    sql`UPDATE logs SET scrub_at = 0
      WHERE id IN (${logs}) AND NOT EXISTS (SELECT 1 FROM revisions WHERE log = logs.id)`,
  ];
}
