import { MIB } from "../../protocol/limits.js";
import type { Context } from "../platform/context.js";
import { sql } from "../platform/sql.js";
import { checkAndRaiseEpochs, type LogState, logState } from "./logs.js";
import { blocksOfPacks, type OldBlock, oldestTails, TAILS_AT_ONCE } from "./old-blocks.js";
import { PACK_BLOCKS, PACK_BYTES, PACK_LENGTH } from "./pack-writer.js";
import { intersect, logRanges, union } from "./ranges.js";
import { decodeRecipe, lengthOf, type Range, sizeOf } from "./recipes.js";
import { repack } from "./repack.js";

const REVISIONS_AT_ONCE = 10_000;
const RECIPE_BYTES_AT_ONCE = 4 * MIB;
const PACKS_AT_ONCE = 32;

/**
 * Removes a log's dead bytes, which are those that no recipe names. A pack that holds nothing else is dropped. Other
 * packs and tails are rewritten with zeros in place of the dead bytes, so that no address changes. Returns false if the
 * budget ran out first. What was done by then stays done, and the log stays on the sweep's list.
 *
 * The live ranges are read once, and used for many batches while saves go on. That is safe for three reasons:
 *
 * 1. A save's new bytes lie past the length that the scrub read, and everything past that length counts as live.
 * 2. A save reaches older bytes only through a revision that is held when it commits (see the top of `collect.ts`). The
 *    recipes of that revision's chain named those bytes when the scrub read them, so they count as live too.
 * 3. Any other job that rewrites the log's recipes or blocks raises its epoch. Each of the scrub's batches checks the
 *    epoch, so the scrub then stops with a `WriteConflict`, and starts afresh later.
 *
 * A reader may still hold the recipes of a revision that has since been collected. Each batch here raises the log's
 * count of scrubs, which tells that reader not to trust the blocks: see `planSlices`.
 */
export async function scrubLog(context: Context, logId: number, hasBudget: () => boolean): Promise<boolean> {
  const log = await context.db.first(logState(logId));
  if (!log) return true;
  const liveRanges = await loadLiveRanges(context, log);
  const liveBytesNow = (block: OldBlock): number => lengthOf(intersect(liveRanges, block));
  const hasLostBytes = (block: OldBlock): boolean => liveBytesNow(block) < block.liveBytes;

  for (let afterPack = 0; ; ) {
    if (!hasBudget()) return false;
    const page = await context.db.all(sql<{ id: number }>`
      SELECT id FROM packs WHERE log = ${log.id} AND id > ${afterPack} ORDER BY id LIMIT ${PACKS_AT_ONCE}`);
    const blocks = page.length > 0 ? await context.db.all(blocksOfPacks(page.map((pack) => pack.id))) : [];
    const packs = [...Map.groupBy(blocks, (block) => block.pack).values()];
    const { whollyDead = [], partlyDead = [] } = Object.groupBy(
      packs.filter((pack) => pack.some(hasLostBytes)),
      (pack) => (pack.some(liveBytesNow) ? "partlyDead" : "whollyDead"),
    );
    // Wholly dead packs are dropped without being read, so any number of them can go in one group.
    for (const group of [whollyDead.flat(), ...groupPacks(partlyDead)].filter((group) => group.length > 0)) {
      if (!hasBudget()) return false;
      await repack(context, [log], group, { keepOnly: liveRanges });
    }
    if (page.length < PACKS_AT_ONCE) break;
    afterPack = page.at(-1)?.id ?? 0;
  }

  // Tails are scrubbed by packing them. A full page is packed even if it has lost nothing, to reach those behind it.
  for (;;) {
    if (!hasBudget()) return false;
    const tails = (await context.db.all(oldestTails(log.id))).filter((tail) => tail.start < log.length);
    if (tails.length < TAILS_AT_ONCE && !tails.some(hasLostBytes)) break;
    await repack(context, [log], tails, { keepOnly: liveRanges });
  }

  const now = context.now();
  await context.db.write([
    ...checkAndRaiseEpochs([log]),
    // The scrub may have left small packs, so the log goes on the sweep's list for merging them.
    sql`UPDATE logs SET scrub_at = NULL, scrubbed_at = ${now}, pack_at = coalesce(pack_at, ${now})
      WHERE id = ${log.id}`,
    // A log with no revision goes too, unless a save has added bytes to it since it was read.
    sql`DELETE FROM logs WHERE id = ${log.id} AND length = ${log.length}
      AND NOT EXISTS (SELECT 1 FROM revisions WHERE log = ${log.id})`,
  ]);
  return true;
}

/**
 * The addresses that a scrub must keep: all that any recipe names, and all past the end of the log as it was read. The
 * recipes of dead revisions count until they are collected, because their children still read through them.
 */
async function loadLiveRanges(context: Context, log: LogState): Promise<Range[]> {
  type Row = { number: number; origin: number; recipe: string; more: number };
  let ranges: Range[] = [{ start: log.length, length: Number.MAX_SAFE_INTEGER - log.length }];
  for (let after = 0, more = true; more; ) {
    const rows = await context.db.all(sql<Row>`
      SELECT number, origin, recipe,
        EXISTS (SELECT 1 FROM revisions WHERE log = ${log.id} AND number > page.number) AS more
      FROM (
        SELECT *, sum(length(recipe)) OVER (ORDER BY number) - length(recipe) AS bytesBefore
        FROM (
          SELECT number, origin, recipe FROM revisions
          WHERE log = ${log.id} AND number > ${after} ORDER BY number LIMIT ${REVISIONS_AT_ONCE})
      ) page
      WHERE bytesBefore < ${RECIPE_BYTES_AT_ONCE} ORDER BY number`);
    ranges = union([...ranges, ...rows.flatMap((row) => logRanges(decodeRecipe(row)))]);
    after = rows.at(-1)?.number ?? 0;
    more = rows.at(-1)?.more === 1;
  }
  return ranges;
}

/** Joins packs, each given as its blocks, into groups that fit in one pack. This bounds the memory of each rewrite. */
function groupPacks(packs: OldBlock[][]): OldBlock[][] {
  const groups: OldBlock[][] = [];
  for (const pack of packs) {
    const joined = [...(groups.at(-1) ?? []), ...pack];
    const fits = sizeOf(joined) <= PACK_BYTES && lengthOf(joined) <= PACK_LENGTH && joined.length <= PACK_BLOCKS;
    if (fits) groups.pop();
    groups.push(fits ? joined : pack);
  }
  return groups;
}
