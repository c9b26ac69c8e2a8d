import { KIB } from "../../protocol/limits.js";
import type { Context } from "../platform/context.js";
import { jsonList } from "../platform/json-rows.js";
import { each, type Sql, sql } from "../platform/sql.js";
import { type LogState, logState } from "./logs.js";
import { PACK_BYTES, PACK_LENGTH } from "./pack-writer.js";
import { lengthOf, sizeOf } from "./recipes.js";
import { blocksOfPacks, type OldBlock, oldestTails, repack, TAILS_AT_ONCE, tailsWhere } from "./repack.js";

/** A log may have this many half-empty packs. Each is a GET, but merging them leaves garbage for the grace period. */
const MAX_SMALL_PACKS = 7;
/** A merge stops when it has brought their number down to this. */
const FEW_PACKS = 4;
const PACKS_AT_ONCE = 128;
/** Bounds the tails of each log that is packed along with others. */
const SMALL_LOG_BYTES = 128 * KIB;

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

/** Takes logs off the sweep's list, but for any that a save has added to since they were read. */
function markPacked(logs: readonly LogState[]): Sql {
  return sql`UPDATE logs SET pack_at = NULL FROM ${each(logs.map(({ id, length }) => [id, length]))} seen
    WHERE logs.id = seen.value ->> 0 AND logs.length = seen.value ->> 1 AND logs.tails = 0`;
}

/** Moves a log's tails to R2. This is all that a save does, after its response. */
export async function packTails(context: Context, logId: number): Promise<void> {
  const {
    logs: [log],
    tails,
  } = await context.db.read({ logs: logState(logId), tails: oldestTails(logId) });
  if (log && tails.length > 0) await repack(context, [log], tails);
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
  const finish = left <= MAX_SMALL_PACKS && packs.length < PACKS_AT_ONCE ? [markPacked([log])] : [];

  const old: OldBlock[] = [...tails, ...(mergedIds.length > 0 ? await context.db.all(blocksOfPacks(mergedIds)) : [])];
  if (old.length > 0) await repack(context, [log], old, { finish });
  else await context.db.writeRepeatable(finish);
  return finish.length > 0;
}

/**
 * Does what `packLog` does, in the same three D1 calls, for all of these logs that have few tails and need no merge.
 * Returns the logs that it packed.
 */
export async function packSmallLogs(context: Context, owner: number, logIds: number[]): Promise<number[]> {
  const small = sql`FROM logs WHERE id IN (${jsonList(logIds)}) AND +owner = ${owner}
    AND tails BETWEEN 1 AND ${TAILS_AT_ONCE} AND tail_bytes <= ${SMALL_LOG_BYTES}
    AND (SELECT count(*) FROM (SELECT 1 FROM packs WHERE log = logs.id LIMIT ${MAX_SMALL_PACKS})) < ${MAX_SMALL_PACKS}`;
  const { logs, tails } = await context.db.read({
    logs: sql<LogState>`SELECT id, owner, epoch, length ${small}`,
    tails: tailsWhere(sql`log IN (SELECT id ${small})`),
  });
  if (logs.length > 0) await repack(context, logs, tails, { finish: [markPacked(logs)] });
  return logs.map(({ id }) => id);
}
