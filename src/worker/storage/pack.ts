import type { Context } from "../platform/context.js";
import { type Sql, sql } from "../platform/sql.js";
import { logState } from "./logs.js";
import { PACK_BYTES, PACK_LENGTH } from "./packs.js";
import { lengthOf } from "./recipes.js";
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

function smallPacks(log: number): Sql<PackSize> {
  return sql`SELECT id, size, length FROM packs
    WHERE log = ${log} AND size < ${PACK_BYTES / 2} AND length < ${PACK_LENGTH / 2} ORDER BY size LIMIT ${PACKS_AT_ONCE}`;
}

/**
 * Chooses the smallest packs, and goes on while the next is not much larger than those together.
 * Sizes then grow by a factor, so a byte is rewritten only a few times in its life.
 */
export function chooseMerge<Pack extends PackSize>(packs: Pack[]): Pack[] {
  if (packs.length <= MAX_SMALL_PACKS) return [];
  const chosen: Pack[] = [];
  let size = 0;
  for (const pack of [...packs].sort((a, b) => a.size - b.size)) {
    const enough = packs.length - chosen.length < FEW_PACKS || pack.size > 2 * size;
    const overflows = size + pack.size > PACK_BYTES || lengthOf(chosen) + pack.length > PACK_LENGTH;
    if (chosen.length >= 2 && (enough || overflows)) break;
    chosen.push(pack);
    size += pack.size;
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
  const asPack = { id: null, size: tails.reduce((size, tail) => size + tail.size, 0), length: lengthOf(tails) };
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
