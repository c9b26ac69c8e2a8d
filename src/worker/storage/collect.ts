/*
 * Collection deletes the revisions that nothing holds. Afterwards the log ranges in the remaining recipes are exactly
 * the live bytes, so there are no reference counts. `scrub.ts` then removes the other bytes.
 *
 * Why a save cannot build on what the sweep is removing, although neither takes a lock:
 *
 * 1. The batch that removes a revision's last holder also marks it dead (`markDead`). So a revision that a checkpoint
 *    holds is never dead.
 * 2. A save reaches old bytes only through a checkpoint that is live when its batch runs. The batch either checks that
 *    (`guardBasesLive` and "parent-unchanged" in `checkpoints/save-batch.ts`), or finds the live parent itself, as it
 *    does for the parts that it keeps. D1 runs one batch at a time. If the save comes first, its revision exists before
 *    the base is marked, and collection finds it as a child. If the removal comes first, the save starts again.
 * 3. So no save gives a dead revision a child or a holder. The children that collection reads are all that it needs to
 *    rewrite before it deletes their base.
 * 4. Another job might rewrite those recipes between collection's read and its batch. That job raises the log's epoch,
 *    so collection's batch aborts (`checkAndRaiseEpochs`).
 * 5. A new recipe names only its own new bytes, at the end of the log, ranges of its base, and addresses that the
 *    recipes of a held revision name at that very moment (`combine.ts`). So once no recipe names a byte, none ever
 *    will, and a scrub may remove it while saves go on.
 */
import { MIB } from "../../protocol/limits.js";
import { type Context, logFailure } from "../platform/context.js";
import { jsonList, jsonRows, jsonRowsInGroups } from "../platform/json-rows.js";
import { HOUR, SECOND } from "../platform/platform.js";
import { named, type Sql, sql } from "../platform/sql.js";
import { deadRevisions, forgetMarks } from "./dead-revisions.js";
import { checkAndRaiseEpochs, markDamaged } from "./logs.js";
import { containsRange, logRanges, union } from "./ranges.js";
import { compose, decodeRecipe, encodeRecipe, type Recipe } from "./recipes.js";
import type { RevisionRow } from "./revisions.js";

const ROWS_AT_ONCE = 1000;
const RECIPE_BYTES_AT_ONCE = 3 * MIB;
const REVISION_COLUMNS = sql`r.log, r.number, r.base, r.origin, r.recipe`;

type DeadRevision = RevisionRow & { epoch: number };
type LimitedRow = RevisionRow & { truncated: number };
type RebasedChild = { log: number; number: number; base: number | null; recipe: string };

/**
 * Deletes some dead revisions, across logs, in one batch. Each of their children is first rewritten against its nearest
 * surviving ancestor, with the same content. A log whose recipes are broken is marked as damaged and added to
 * `skippedLogs`, so that it cannot hold up the others.
 */
export async function collectRevisions(
  context: Context,
  skippedLogs: number[],
): Promise<{ found: boolean; collected: number }> {
  const { dead, children, flatSuccessors } = await loadDeadRevisions(context, skippedLogs);
  if (dead.length === 0) return { found: false, collected: 0 };

  const childrenOf = Map.groupBy(children, (row) => row.log);
  const flatSuccessorsOf = Map.groupBy(flatSuccessors, (row) => row.log);
  const rebased: RebasedChild[] = [];
  const logs: { id: number; epoch: number; mayLoseBytes: boolean }[] = [];
  let allChildrenRebased = !children[0]?.truncated;
  let recipeBytes = 0;
  for (const [log, deadOfLog] of Map.groupBy(dead, (row) => row.log)) {
    try {
      const deadByNumber = new Map(deadOfLog.map((row) => [row.number, row]));
      const survivingRecipes = (flatSuccessorsOf.get(log) ?? []).map(decodeRecipe);
      for (const child of childrenOf.get(log) ?? []) {
        if (recipeBytes >= RECIPE_BYTES_AT_ONCE) {
          allChildrenRebased = false;
          break;
        }
        const { base, recipe } = rebase(child, deadByNumber);
        const encoded = encodeRecipe(recipe);
        rebased.push({ log, number: child.number, base, recipe: encoded });
        recipeBytes += encoded.length;
        survivingRecipes.push(recipe);
      }
      // A scrub reads every recipe of a log, so it is asked for only if bytes may have died. None did if the surviving
      // recipes at hand name all that the dead ones named, as in a history that only grew. Recipes that are not at hand
      // may name the rest: the scrub then finds nothing to remove.
      const stillNamed = union(survivingRecipes.flatMap(logRanges));
      const mayLoseBytes = deadOfLog.some((row) =>
        logRanges(decodeRecipe(row)).some((range) => !containsRange(stillNamed, range)),
      );
      logs.push({ id: log, epoch: deadOfLog[0]?.epoch ?? 0, mayLoseBytes });
    } catch (error) {
      logFailure(context, "collect", error);
      skippedLogs.push(log);
      await markDamaged(context, [log]);
      return { found: true, collected: 0 };
    }
  }

  await context.db.write([
    ...checkAndRaiseEpochs(logs),
    ...jsonRowsInGroups(["log", "number", "base", "recipe"], rebased).map(
      (group) => sql`UPDATE revisions SET base = child.base, origin = 0, recipe = child.recipe
        FROM (${group}) child WHERE revisions.log = child.log AND revisions.number = child.number`,
    ),
    // While any child still has a dead base, nothing is deleted. The next call finds the same dead revisions, with
    // fewer children.
    ...(allChildrenRebased ? [...deleteRevisions(dead), ...scheduleScrubs(context, logs)] : []),
  ]);
  return { found: true, collected: allChildrenRebased ? dead.length : 0 };
}

/**
 * Chooses the dead revisions to collect, and reads in the same view two kinds of revision that are not among them:
 * `children`, whose base is a chosen one, and `flatSuccessors`, flat revisions that directly follow a chosen one. A
 * flat successor was usually a child until it was flattened, so it is likely to name the same bytes.
 */
function loadDeadRevisions(
  context: Context,
  skippedLogs: number[],
): Promise<{ dead: DeadRevision[]; children: LimitedRow[]; flatSuccessors: LimitedRow[] }> {
  const firstDead = withinLimits(deadRevisions(REVISION_COLUMNS, jsonList(skippedLogs)));
  const besideDead = (rows: Sql): Sql<LimitedRow> =>
    sql`WITH chosen AS MATERIALIZED (SELECT log, number FROM (${firstDead})) ${withinLimits(rows)}`;
  // This is NOT IN, spelled so that it uses an index. For a pair that is absent, SQLite's NOT IN scans the whole list
  // in search of a NULL.
  const notChosen = sql`((+r.log, +r.number) IN (SELECT log, number FROM chosen)) IS NOT TRUE`;
  // Most children have the number after their base's, and are found by that. Only the others are in an index.
  const successors = sql`SELECT ${REVISION_COLUMNS} FROM chosen
    CROSS JOIN revisions r ON r.log = chosen.log AND r.number = chosen.number + 1
    WHERE ${notChosen}`;
  const otherChildren = sql`SELECT ${REVISION_COLUMNS} FROM chosen
    CROSS JOIN revisions r INDEXED BY revisions_branching
      ON r.log = chosen.log AND r.base = chosen.number AND r.base <> r.number - 1
    WHERE ${notChosen}`;
  return context.db.read({
    dead: sql<DeadRevision>`SELECT r.*, l.epoch FROM (${firstDead}) r CROSS JOIN logs l ON l.id = r.log`,
    children: besideDead(sql`${successors} AND r.base = chosen.number UNION ALL ${otherChildren}`),
    flatSuccessors: besideDead(sql`${successors} AND r.base IS NULL`),
  });
}

/** The first rows of a query for revisions, as many as both limits allow. `truncated` says if any were left out. */
function withinLimits(rows: Sql): Sql<LimitedRow> {
  return sql`SELECT log, number, base, origin, recipe,
      rowCount > ${ROWS_AT_ONCE} OR bytesBeforeLast >= ${RECIPE_BYTES_AT_ONCE} AS truncated
    FROM (
      SELECT *, max(bytesBefore) OVER () AS bytesBeforeLast FROM (
        SELECT *, count(*) OVER () AS rowCount,
          sum(length(recipe)) OVER (ORDER BY log, number) - length(recipe) AS bytesBefore
        FROM (${rows} LIMIT ${ROWS_AT_ONCE + 1})))
    WHERE bytesBefore < ${RECIPE_BYTES_AT_ONCE}`;
}

/**
 * Composes a child's recipe with those of its dead ancestors. The result has the same content, and its base is the
 * nearest ancestor that stays. If none stays, the result is flat.
 */
function rebase(child: RevisionRow, dead: Map<number | null, RevisionRow>): { base: number | null; recipe: Recipe } {
  const chain = [child];
  for (let ancestor = dead.get(child.base); ancestor; ancestor = dead.get(ancestor.base)) {
    if ((ancestor.base ?? 0) >= ancestor.number) throw new RangeError("A revision's base is not older than itself");
    chain.push(ancestor);
  }
  return { base: chain.at(-1)?.base ?? null, recipe: compose(chain.reverse().map(decodeRecipe)) };
}

function deleteRevisions(dead: RevisionRow[]): Sql[] {
  const list = jsonRows(["log", "number"], dead);
  return [
    named("delete-dead-revisions", sql`DELETE FROM revisions WHERE (log, number) IN (${list})`),
    forgetMarks(list),
  ];
}

/** Puts logs on the sweep's list for scrubbing. It goes after `deleteRevisions` in the batch. */
function scheduleScrubs(context: Context, logs: { id: number; mayLoseBytes: boolean }[]): Sql[] {
  // Each scrub leaves the packs that it replaced in R2 for the grace period. To bound that garbage, a log that keeps
  // losing bytes is scrubbed at most once an hour.
  const pause = Math.min(HOUR, context.settings.graceSeconds * SECOND);
  const collected = jsonRows(["id", "mayLoseBytes"], logs);
  return [
    sql`UPDATE logs SET scrub_at = max(${context.now()}, scrubbed_at + ${pause})
      WHERE id IN (SELECT id FROM (${collected}) WHERE mayLoseBytes) AND scrub_at IS NULL`,
    // A log with no revision left need not wait. `dropEmptyLogs` finds it by a `scrub_at` of 0.
    sql`UPDATE logs SET scrub_at = 0
      WHERE id IN (SELECT id FROM (${collected})) AND NOT EXISTS (SELECT 1 FROM revisions WHERE log = logs.id)`,
  ];
}
