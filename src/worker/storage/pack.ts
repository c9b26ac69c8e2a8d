import type { Context } from "../platform/context.js";
import { type Sql, sql } from "../platform/sql.js";
import { logState } from "./logs.js";
import { PACK_BYTES, PACK_LENGTH } from "./packs.js";
import { lengthOf, sizeOf } from "./recipes.js";
import { blocksOfPacks, type OldBlock, oldestTails, repack } from "./repack.js";

/** A log may have this many half-empty packs. Each is a GET, but merging them leaves garbage for the grace period. */
const MAX_SMALL_PACKS = 7;
/** A merge stops when it has brought their number down to this. */
const FEW_PACKS = 4;
const PACKS_AT_ONCE = 128;

interface PackSize {
  id: number | null;
  size: number;
  length: number;
}

/** In the order of their addresses. */
function smallPacks(log: number): Sql<PackSize> {
  return sql`SELECT id, size, length FROM (
      SELECT id, size, length FROM packs
      WHERE log = ${log} AND size < ${PACK_BYTES / 2} AND length < ${PACK_LENGTH / 2} ORDER BY size LIMIT ${PACKS_AT_ONCE}
    ) p ORDER BY (SELECT min(start) FROM blocks WHERE pack = p.id)`;
}

/**
 * Chooses neighbours, whose blocks can then be joined: the smallest pair, and more while the next is not much
 * larger than those together. Sizes then grow by a factor, so a byte is rewritten only a few times in its life.
 */
function chooseMerge(packs: PackSize[]): PackSize[] {
  if (packs.length <= MAX_SMALL_PACKS) return [];
  const sizeAt = (index: number): number => packs[index]?.size ?? Infinity;
  const pairs = packs.map((_, index) => sizeAt(index) + sizeAt(index + 1));
  let first = pairs.indexOf(Math.min(...pairs));
  let chosen = packs.slice(first, first + 2);
  while (packs.length - chosen.length >= FEW_PACKS) {
    const start = sizeAt(first - 1) < sizeAt(first + chosen.length) ? first - 1 : first;
    const wider = packs.slice(start, start + chosen.length + 1);
    if (sizeOf(wider) > Math.min(3 * sizeOf(chosen), PACK_BYTES) || lengthOf(wider) > PACK_LENGTH) break;
    [first, chosen] = [start, wider];
  }
  return chosen;
}

/** Moves a log's tails to R2. This is all that a save does, after its response. */
export async function packTails(context: Context, logId: number): Promise<void> {
  const {
    logs: [log],
    tails,
  } = await context.db.read({ logs: logState(logId), tails: oldestTails(logId) });
  if (log && tails.length > 0) await repack(context, log, tails);
}

/**
 * Moves a log's tails to R2, and merges its small packs, by one step. When nothing is left to do, the
 * same batch takes the log off the sweep's list, unless a save has come meanwhile, and the result is true.
 */
export async function packLog(context: Context, logId: number): Promise<boolean> {
  const {
    logs: [log],
    tails,
    packs,
  } = await context.db.read({
    logs: logState(logId),
    tails: oldestTails(logId),
    packs: smallPacks(logId),
  });
  if (!log) return true;
  const asPack = { id: null, size: sizeOf(tails), length: lengthOf(tails) };
  const candidates = tails.length > 0 ? [...packs, asPack] : packs;
  const merged = chooseMerge(candidates);
  const mergedIds = merged.flatMap((pack) => pack.id ?? []);
  const left = candidates.length - Math.max(0, merged.length - 1);
  const finish =
    left <= MAX_SMALL_PACKS && packs.length < PACKS_AT_ONCE
      ? [sql`UPDATE logs SET pack_at = NULL WHERE id = ${log.id} AND length = ${log.length} AND tails = 0`]
      : [];

  const old: OldBlock[] = [...tails, ...(mergedIds.length > 0 ? await context.db.all(blocksOfPacks(mergedIds)) : [])];
  if (old.length > 0) await repack(context, log, old, { finish });
  else await context.db.writeRepeatable(finish);
  return finish.length > 0;
}
