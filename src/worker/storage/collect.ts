import { MIB } from "../../protocol/limits.js";
import { type Context, logFailure } from "../platform/context.js";
import { jsonList, jsonRows } from "../platform/json-rows.js";
import { HOUR, SECOND } from "../platform/platform.js";
import { each, eachInPieces, named, type Sql, sql } from "../platform/sql.js";
import { checkAndRaiseEpochs, markDamaged } from "./logs.js";
import { covers, logRanges, union } from "./ranges.js";
import { compose, decodeRecipe, encodeRecipe, type Recipe } from "./recipes.js";
import type { RevisionRow } from "./revisions.js";

const ROWS_AT_ONCE = 1000;
const RECIPE_BYTES_AT_ONCE = 3 * MIB;
const COLUMNS = sql`r.log, r.number, r.base, r.origin, r.recipe`;

/** The first rows of a query for revisions, as far as both limits allow. `cut` says if that left any out. */
function bounded(rows: Sql): Sql<RevisionRow & { cut: number }> {
  return sql`SELECT log, number, base, origin, recipe, total > ${ROWS_AT_ONCE} OR last >= ${RECIPE_BYTES_AT_ONCE} AS cut FROM (
      SELECT *, max(before) OVER () AS last FROM (
        SELECT *, count(*) OVER () AS total, sum(length(recipe)) OVER (ORDER BY log, number) - length(recipe) AS before
        FROM (${rows} LIMIT ${ROWS_AT_ONCE + 1})))
    WHERE before < ${RECIPE_BYTES_AT_ONCE}`;
}

/**
 * Deletes a batch of dead revisions, across logs. A revision whose base dies is first rewritten against its
 * nearest surviving ancestor, or flat if it has none. The log ranges in the remaining recipes are then
 * exactly the live bytes, so nothing needs counting. A log whose recipes are broken is added to `skip`.
 *
 * A dead revision gains no children, since a save must find its base held by a live checkpoint.
 * So the one view that this takes of them stays true until its batch.
 */
export async function collectRevisions(
  context: Context,
  skip: number[],
): Promise<{ found: boolean; collected: number }> {
  const batch = bounded(sql`SELECT ${COLUMNS} FROM revisions r INDEXED BY revisions_dead
    WHERE r.dead = 1 AND r.log NOT IN (${jsonList(skip)}) ORDER BY r.log, r.number`);
  // For a pair that is absent, NOT IN scans the whole list in search of a NULL.
  const outside = sql`((+r.log, +r.number) IN (SELECT log, number FROM d)) IS NOT TRUE`;
  const next = sql`SELECT ${COLUMNS} FROM d CROSS JOIN revisions r ON r.log = d.log AND r.number = d.number + 1 WHERE ${outside}`;
  const branching = sql`SELECT ${COLUMNS} FROM d CROSS JOIN revisions r INDEXED BY revisions_branching
    ON r.log = d.log AND r.base = d.number AND r.base <> r.number - 1 WHERE ${outside}`;
  const following = (rows: Sql): Sql<RevisionRow & { cut: number }> =>
    sql`WITH d AS MATERIALIZED (SELECT log, number FROM (${batch})) ${bounded(rows)}`;
  const { dead, heirs, flatNext } = await context.db.read({
    dead: sql<RevisionRow & { epoch: number }>`SELECT d.*, l.epoch FROM (${batch}) d CROSS JOIN logs l ON l.id = d.log`,
    heirs: following(sql`${next} AND r.base = d.number UNION ALL ${branching}`),
    flatNext: following(sql`${next} AND r.base IS NULL`),
  });
  if (dead.length === 0) return { found: false, collected: 0 };

  const heirsOf = Map.groupBy(heirs, (row) => row.log);
  const flatNextOf = Map.groupBy(flatNext, (row) => row.log);
  const rebased: [log: number, number: number, base: number | null, recipe: string][] = [];
  const logs: { id: number; epoch: number; lostBytes: boolean }[] = [];
  let complete = !heirs[0]?.cut;
  let recipeBytes = 0;
  for (const [log, rows] of Map.groupBy(dead, (row) => row.log)) {
    try {
      const byNumber = new Map(rows.map((row) => [row.number, row]));
      const kept = (flatNextOf.get(log) ?? []).map(decodeRecipe);
      for (const heir of heirsOf.get(log) ?? []) {
        complete &&= recipeBytes < RECIPE_BYTES_AT_ONCE;
        if (recipeBytes >= RECIPE_BYTES_AT_ONCE) break;
        const { base, recipe } = rebase(heir, byNumber);
        const encoded = encodeRecipe(recipe);
        rebased.push([log, heir.number, base, encoded]);
        recipeBytes += encoded.length;
        kept.push(recipe);
      }
      // A history that only grew loses no bytes with its old checkpoints, and needs no scrub.
      const held = union(kept.flatMap(logRanges));
      const lostBytes = rows.some((row) => logRanges(decodeRecipe(row)).some((range) => !covers(held, range)));
      logs.push({ id: log, epoch: rows[0]?.epoch ?? 0, lostBytes });
    } catch (error) {
      logFailure(context, "collect", error);
      skip.push(log);
      await markDamaged(context, [log]);
      return { found: true, collected: 0 };
    }
  }

  const now = context.now();
  // Each scrub leaves its old packs for the grace period, so a log that keeps losing bytes is scrubbed hourly.
  const pause = Math.min(HOUR, context.settings.graceSeconds * SECOND);
  const touched = each(logs.map(({ id, lostBytes }) => [id, lostBytes]));
  const deletion = [
    named(
      "delete-dead-revisions",
      sql`DELETE FROM revisions WHERE (log, number) IN (${jsonRows(["log", "number"], dead)})`,
    ),
    sql`UPDATE logs SET scrub_at = max(${now}, scrubbed_at + ${pause})
      WHERE id IN (SELECT value ->> 0 FROM ${touched} WHERE value ->> 1) AND scrub_at IS NULL`,
    sql`UPDATE logs SET scrub_at = 0
      WHERE id IN (SELECT value ->> 0 FROM ${touched}) AND NOT EXISTS (SELECT 1 FROM revisions WHERE log = logs.id)`,
  ];
  await context.db.write([
    ...checkAndRaiseEpochs(logs),
    ...eachInPieces(rebased).map(
      (piece) => sql`UPDATE revisions SET base = h.value ->> 2, origin = 0, recipe = h.value ->> 3
        FROM ${piece} h WHERE log = h.value ->> 0 AND number = h.value ->> 1`,
    ),
    ...(complete ? deletion : []),
  ]);
  return { found: true, collected: complete ? dead.length : 0 };
}

function rebase(heir: RevisionRow, dead: Map<number | null, RevisionRow>): { base: number | null; recipe: Recipe } {
  const chain = [heir];
  for (let link = dead.get(heir.base); link; link = dead.get(link.base)) {
    if ((link.base ?? 0) >= link.number) throw new RangeError("A revision's base is not older than itself");
    chain.push(link);
  }
  return { base: chain.at(-1)?.base ?? null, recipe: compose(chain.reverse().map(decodeRecipe)) };
}
