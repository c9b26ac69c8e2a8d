import { MIB } from "../../protocol/limits.js";
import { type Context, withMemory } from "../platform/context.js";
import { inParallel } from "../platform/parallel.js";
import { sql } from "../platform/sql.js";
import { Damage, decodeBlock, KeyFault, MAX_BLOCK_BYTES, requireKey } from "./blocks.js";
import type { LogState } from "./logs.js";
import { getObject, objectSize } from "./objects.js";
import { PACK_BYTES } from "./pack-writer.js";
import type { StoredBlock } from "./read-plan.js";
import { endOf, type Range, sizeOf } from "./recipes.js";
import { BLOCK_SEAL } from "./seals.js";

const BLOCKS_AT_ONCE = 2048;
const PACKS_AT_ONCE = 100;
const DEEP_BYTES_AT_ONCE = 32 * MIB;
const CALLS_AT_ONCE = 4;

/**
 * A range of addresses that cannot be read. Without an `error` it is a gap between blocks, such as a scrub leaves. A
 * gap is damage only if a recipe names it.
 */
export interface Fault extends Range {
  error?: Damage | KeyFault;
}

/** What a check of one range of a log found. It stays true for as long as the log's epoch is the same. */
export interface Survey {
  log: LogState & { damaged: number };
  /** The address at which the checked range ends. */
  to: number;
  /** Whether the blocks were read and decoded, and not only looked for. */
  deep: boolean;
  /** In the order of their addresses. No two overlap. */
  faults: Fault[];
}

/** `tailSize` is the number of bytes that a tail's base64 really holds. It is null for a block in a pack. */
type BlockRow = StoredBlock & { key_id: string; tailSize: number | null };

/**
 * Checks a log's blocks from the address `from` up to `limit`, or as far as one step may go: that each is stored in
 * full, under a key that is set. With `deep`, or if the log is marked as damaged, each is also read and decoded.
 * Returns undefined if the log is gone.
 */
export async function surveyBlocks(
  context: Context,
  logId: number,
  { from, limit, deep: deepRequested }: { from: number; limit: number; deep: boolean },
): Promise<Survey | undefined> {
  const within = sql`b.log = ${logId} AND b.start > ${from - MAX_BLOCK_BYTES}
    AND b.start + b.length > ${from} AND b.start < ${limit}`;
  const needsData = sql`${deepRequested} OR (SELECT damaged FROM logs WHERE id = ${logId})`;
  const { logs, rows } = await context.db.read({
    logs: sql<Survey["log"]>`SELECT id, owner, epoch, length, damaged FROM logs WHERE id = ${logId}`,
    rows: sql<BlockRow>`
      SELECT b.log, b.start AS start, b.length, b.id, p.key, p.key_id, b.at, b.size, NULL AS data, NULL AS tailSize,
        ${BLOCK_SEAL} AS seal
      FROM blocks b CROSS JOIN packs p ON p.id = b.pack WHERE ${within}
      UNION ALL
      SELECT b.log, b.start, b.length, b.id, NULL AS key, b.key_id, 0 AS at, b.size,
        iif(${needsData}, b.data, NULL) AS data, length(rtrim(b.data, '=')) * 3 / 4 AS tailSize, ${BLOCK_SEAL}
      FROM tails b WHERE ${within}
      ORDER BY start LIMIT ${BLOCKS_AT_ONCE + 1}`,
  });
  const [log] = logs;
  if (!log) return undefined;
  const deep = deepRequested || log.damaged === 1;
  const blocks = blocksForOneStep(rows, deep);
  const to = rows[blocks.length]?.start ?? Math.min(limit, log.length);

  const errors = new Map<BlockRow, Fault["error"]>();
  const packs = [...Map.groupBy(blocks, (block) => block.key).values()].reverse();
  const stored = deep ? sizeOf(blocks) : 0;
  await withMemory(context, Math.min(stored, CALLS_AT_ONCE * PACK_BYTES), () =>
    inParallel(packs, CALLS_AT_ONCE, (pack) => checkPack(context, log, pack, deep, errors)),
  );

  const faults: Fault[] = [];
  let at = from;
  for (const block of blocks) {
    if (block.start > at) faults.push({ start: at, length: block.start - at });
    const error = errors.get(block);
    if (error) faults.push({ start: block.start, length: block.length, error });
    at = endOf(block);
  }
  if (to > at) faults.push({ start: at, length: to - at });
  return { log, to, deep, faults };
}

/** The first blocks, up to the limits on blocks, packs and bytes. At least one, so that every step gets further. */
function blocksForOneStep(rows: BlockRow[], deep: boolean): BlockRow[] {
  const packs = new Set<string | null>();
  let bytes = 0;
  const firstOverLimit = rows.findIndex((row, index) => {
    bytes += row.length;
    return index === BLOCKS_AT_ONCE || packs.add(row.key).size > PACKS_AT_ONCE || (deep && bytes > DEEP_BYTES_AT_ONCE);
  });
  return firstOverLimit < 0 ? rows : rows.slice(0, Math.max(1, firstOverLimit));
}

/**
 * Checks the blocks of one pack, or the tails, and records in `errors` what is wrong with each. An error that says
 * nothing about the blocks, such as R2 not answering, is thrown.
 */
async function checkPack(
  context: Context,
  log: LogState,
  blocks: BlockRow[],
  deep: boolean,
  errors: Map<BlockRow, Fault["error"]>,
): Promise<void> {
  const { key } = blocks[0] as BlockRow;
  const start = Math.min(...blocks.map((block) => block.at));
  const length = Math.max(...blocks.map(({ at, size }) => at + size)) - start;
  const bytes = key !== null && deep ? await getObject(context, key, { start, length }) : undefined;
  const packEnd = key === null || deep ? bytes && start + bytes.length : await objectSize(context, key);
  for (const block of blocks) {
    try {
      const storedEnd = block.tailSize ?? packEnd;
      if (storedEnd === undefined) throw new Damage(log.id, "a pack is missing");
      if (storedEnd < block.at + block.size)
        throw new Damage(log.id, `a ${key === null ? "tail" : "pack"} is cut short`);
      const at = block.at - start;
      if (deep) {
        const stored = bytes?.subarray(at, at + block.size) ?? Buffer.from(block.data ?? "", "base64");
        await decodeBlock(context, log.owner, block, stored);
      } else if (block.key_id) requireKey(context, block.key_id);
    } catch (error) {
      if (!(error instanceof Damage || error instanceof KeyFault)) throw error;
      errors.set(block, error);
    }
  }
}
