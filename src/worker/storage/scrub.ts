import { MIB } from "../../protocol/limits.js";
import type { Context } from "../platform/context.js";
import { each, sql } from "../platform/sql.js";
import { checkAndRaiseEpochs, deleteTails, type LogState, logState, retirePacks } from "./logs.js";
import { PACK_BYTES, PACK_LENGTH } from "./pack-writer.js";
import { intersect, logRanges, union } from "./ranges.js";
import { decodeRecipe, lengthOf, type Range, sizeOf } from "./recipes.js";
import { blocksOfPacks, type OldBlock, oldestTails, repack, TAILS_AT_ONCE } from "./repack.js";

const REVISIONS_AT_ONCE = 10_000;
const RECIPE_BYTES_AT_ONCE = 4 * MIB;
const PACKS_AT_ONCE = 64;
const EMPTY_LOGS_AT_ONCE = 200;
/** A larger log is left to `scrubLog`, which takes its blocks away a page at a time. */
const EMPTY_BYTES_AT_ONCE = 1024 * MIB;

/** Deletes logs that have no revision left, many at once, and returns how many. Nothing is read from R2. */
export async function dropEmptyLogs(context: Context): Promise<number> {
  const empty = sql`NOT EXISTS (SELECT 1 FROM revisions WHERE log = l.id)`;
  const found = await context.db.all(sql<{ id: number }>`SELECT id FROM (
      SELECT id, sum(length) OVER (ORDER BY id) AS total FROM (
        SELECT id, iif(EXISTS (SELECT 1 FROM packs WHERE log = l.id), length, 0) AS length
        FROM logs l WHERE scrub_at = 0 AND ${empty} AND length <= ${EMPTY_BYTES_AT_ONCE} LIMIT ${EMPTY_LOGS_AT_ONCE})
    ) WHERE total <= ${EMPTY_BYTES_AT_ONCE}`);
  if (found.length === 0) return 0;
  // A save may have written to one of them since.
  const logs = sql`SELECT l.id FROM ${each(found.map((log) => log.id))} e CROSS JOIN logs l ON l.id = e.value WHERE ${empty}`;
  await context.db.writeRepeatable([
    sql`UPDATE owners SET stored_bytes = stored_bytes - freed.size FROM (
        SELECT owner, sum((SELECT total(size) FROM packs WHERE log = logs.id) + (SELECT total(size) FROM tails WHERE log = logs.id)) AS size
        FROM logs WHERE id IN (${logs}) GROUP BY owner
      ) freed WHERE owners.id = freed.owner`,
    ...deleteTails(context, sql`log IN (${logs})`),
    sql`DELETE FROM blocks WHERE log IN (${logs})`,
    retirePacks(context, sql`log IN (${logs})`),
    sql`DELETE FROM logs WHERE id IN (${logs})`,
  ]);
  return found.length;
}

/**
 * Removes a log's dead bytes: packs that hold nothing else are dropped, and the rest are rewritten with zeros
 * in their place. Returns false if `mayGoOn` stopped it first; what it has done by then stays done.
 *
 * Bytes never come back to life, as a save can copy only from a live revision. So the live ranges, read once,
 * stay safe for as long as this job alone moves the epoch.
 */
export async function scrubLog(context: Context, logId: number, mayGoOn: () => boolean): Promise<boolean> {
  const log = await context.db.first(logState(logId));
  if (!log) return true;
  const live = await liveRanges(context, log);
  const liveIn = (block: OldBlock): number => lengthOf(intersect(live, block));

  for (let after = 0; ; ) {
    if (!mayGoOn()) return false;
    const page = await context.db.all(sql<{ id: number }>`
      SELECT id FROM packs WHERE log = ${log.id} AND id > ${after} ORDER BY id LIMIT ${PACKS_AT_ONCE}`);
    const blocks = page.length > 0 ? await context.db.all(blocksOfPacks(page.map((pack) => pack.id))) : [];
    const packs = [...Map.groupBy(blocks, (block) => block.pack).values()];
    const dirty = packs.filter((pack) => pack.some((block) => liveIn(block) < block.live));
    const { dead = [], mixed = [] } = Object.groupBy(dirty, (pack) => (pack.some(liveIn) ? "mixed" : "dead"));
    for (const group of [dead.flat(), ...inGroups(mixed)].filter((group) => group.length > 0)) {
      if (!mayGoOn()) return false;
      await repack(context, [log], group, { live });
    }
    if (page.length < PACKS_AT_ONCE) break;
    after = page.at(-1)?.id ?? 0;
  }

  for (;;) {
    if (!mayGoOn()) return false;
    const tails = (await context.db.all(oldestTails(log.id))).filter((tail) => tail.start < log.length);
    if (tails.length < TAILS_AT_ONCE && tails.every((tail) => liveIn(tail) === tail.live)) break;
    await repack(context, [log], tails, { live });
  }

  const now = context.now();
  await context.db.write([
    ...checkAndRaiseEpochs([log]),
    // Its new packs may be small ones, which the sweep should look at.
    sql`UPDATE logs SET scrub_at = NULL, scrubbed_at = ${now}, pack_at = coalesce(pack_at, ${now}) WHERE id = ${log.id}`,
    sql`DELETE FROM logs WHERE id = ${log.id} AND length = ${log.length} AND NOT EXISTS (SELECT 1 FROM revisions WHERE log = ${log.id})`,
  ]);
  return true;
}

/** Everything that a recipe names, and everything written since the log was read. */
async function liveRanges(context: Context, log: LogState): Promise<Range[]> {
  type Row = { number: number; origin: number; recipe: string; more: number };
  let live: Range[] = [{ start: log.length, length: Number.MAX_SAFE_INTEGER - log.length }];
  for (let after = 0, more = true; more; ) {
    const rows = await context.db.all(sql<Row>`
      SELECT number, origin, recipe, EXISTS (SELECT 1 FROM revisions WHERE log = ${log.id} AND number > page.number) AS more FROM (
        SELECT *, sum(length(recipe)) OVER (ORDER BY number) - length(recipe) AS before FROM (
          SELECT number, origin, recipe FROM revisions WHERE log = ${log.id} AND number > ${after} ORDER BY number LIMIT ${REVISIONS_AT_ONCE})
      ) page WHERE before < ${RECIPE_BYTES_AT_ONCE} ORDER BY number`);
    live = union([...live, ...rows.flatMap((row) => logRanges(decodeRecipe(row)))]);
    after = rows.at(-1)?.number ?? 0;
    more = rows.at(-1)?.more === 1;
  }
  return live;
}

/** Joins packs into groups of about one pack's worth. */
function inGroups(packs: OldBlock[][]): OldBlock[][] {
  const groups: OldBlock[][] = [];
  for (const pack of packs) {
    const joined = [...(groups.at(-1) ?? []), ...pack];
    const fits = sizeOf(joined) <= PACK_BYTES && lengthOf(joined) <= PACK_LENGTH;
    if (fits) groups.pop();
    groups.push(fits ? joined : pack);
  }
  return groups;
}
