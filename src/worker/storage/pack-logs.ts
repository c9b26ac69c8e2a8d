import { KIB } from "../../protocol/limits.js";
import type { Context } from "../platform/context.js";
import { jsonList, jsonRows } from "../platform/json-rows.js";
import { type Sql, sql } from "../platform/sql.js";
import { type LogState, logState } from "./logs.js";
import { blocksOfPacks, type OldBlock, oldestTails, TAILS_AT_ONCE, tailsWhere } from "./old-blocks.js";
import { PACK_BLOCKS, PACK_BYTES, PACK_LENGTH } from "./pack-writer.js";
import { lengthOf, sizeOf } from "./recipes.js";
import { repack } from "./repack.js";

/**
 * A log may have this many packs that are less than half full before some are merged. Each costs a reader one GET, but
 * merging them leaves the old ones in R2 for the grace period.
 */
const MAX_SMALL_PACKS = 7;
/** A merge takes in no more packs once it has brought the number of small ones down to this. */
const FEW_PACKS = 4;
const PACKS_AT_ONCE = 128;
/** A log is packed together with others only if its tails hold no more than this. */
const SMALL_LOG_BYTES = 128 * KIB;

interface PackSize {
  /** Null for the pack that the log's tails are about to become. */
  id: number | null;
  size: number;
  length: number;
  blocks: number;
}

/** A log's packs that are less than half full, in the order of their addresses. */
function smallPacks(log: number): Sql<PackSize> {
  return sql`SELECT id, size, length, blocks FROM (
      SELECT id, size, length, (SELECT count(*) FROM blocks WHERE pack = packs.id) AS blocks FROM packs
      WHERE log = ${log} AND size < ${PACK_BYTES / 2} AND length < ${PACK_LENGTH / 2}
        AND NOT EXISTS (SELECT 1 FROM blocks WHERE pack = packs.id LIMIT 1 OFFSET ${PACK_BLOCKS / 2 - 1})
      ORDER BY size LIMIT ${PACKS_AT_ONCE}
    ) p ORDER BY (SELECT min(start) FROM blocks WHERE pack = p.id)`;
}

/**
 * Chooses the small packs to merge, if there are too many. They are neighbours, so that their blocks can be joined. It
 * starts from the smallest pair, and adds the smaller neighbour while that is at most twice the size of those chosen.
 * Packs then grow by a factor at each merge, so a byte is rewritten only a few times in its life.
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
    if (wider.reduce((count, pack) => count + pack.blocks, 0) > PACK_BLOCKS) break;
    [first, chosen] = [start, wider];
  }
  return chosen;
}

/** Takes logs off the sweep's list for packing, except any that still has tails or has grown since it was read. */
function markPacked(logs: readonly LogState[]): Sql {
  return sql`UPDATE logs SET pack_at = NULL FROM (${jsonRows(["id", "length"], logs)}) seen
    WHERE logs.id = seen.id AND logs.length = seen.length AND logs.tails = 0`;
}

/** Moves a log's tails to R2. A save does this after its response, and leaves the merging of packs to the sweep. */
export async function packTails(context: Context, logId: number): Promise<void> {
  const {
    logs: [log],
    tails,
  } = await context.db.read({ logs: logState(logId), tails: oldestTails(logId) });
  if (log && tails.length > 0) await repack(context, [log], tails);
}

/**
 * Moves a log's tails to R2, and makes at most one merge of its small packs. Returns true if no more merging is needed.
 * The same batch then takes the log off the sweep's list, unless a save has added to it meanwhile.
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
  const tailsAsPack = { id: null, size: sizeOf(tails), length: lengthOf(tails), blocks: tails.length };
  const candidates = tails.length > 0 ? [...packs, tailsAsPack] : packs;
  const merged = chooseMerge(candidates);
  const mergedIds = merged.flatMap((pack) => pack.id ?? []);
  const smallPacksLeft = candidates.length - Math.max(0, merged.length - 1);
  const markDone = smallPacksLeft <= MAX_SMALL_PACKS && packs.length < PACKS_AT_ONCE ? [markPacked([log])] : [];

  const old: OldBlock[] = [...tails, ...(mergedIds.length > 0 ? await context.db.all(blocksOfPacks(mergedIds)) : [])];
  if (old.length > 0) await repack(context, [log], old, { alsoRun: markDone });
  else await context.db.writeRepeatable(markDone);
  return markDone.length > 0;
}

/**
 * Packs the tails of many logs, of any owners, in three D1 calls, as many as `packLog` needs for one. It takes only the
 * logs that have few tails and need no merge, and returns their ids.
 */
export async function packSmallLogs(context: Context, logIds: number[]): Promise<number[]> {
  const fromSmallLogs = sql`FROM logs WHERE id IN (${jsonList(logIds)})
    AND tails BETWEEN 1 AND ${TAILS_AT_ONCE} AND tail_bytes <= ${SMALL_LOG_BYTES}
    AND (SELECT count(*) FROM (SELECT 1 FROM packs WHERE log = logs.id LIMIT ${MAX_SMALL_PACKS})) < ${MAX_SMALL_PACKS}`;
  const { logs, tails } = await context.db.read({
    logs: sql<LogState>`SELECT id, owner, epoch, length ${fromSmallLogs}`,
    tails: tailsWhere(sql`log IN (SELECT id ${fromSmallLogs})`),
  });
  if (logs.length > 0) await repack(context, logs, tails, { alsoRun: [markPacked(logs)] });
  return logs.map(({ id }) => id);
}
