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

const BLOCKS_AT_ONCE = 2048;
const PACKS_AT_ONCE = 100;
const DEEP_BYTES_AT_ONCE = 32 * MIB;
const CALLS_AT_ONCE = 4;

/** Addresses that cannot be read. Without an `error`, no block lies there, which is right if no recipe names them. */
export interface Fault extends Range {
  error?: Damage | KeyFault;
}

/** What one look at a stretch of a log found. It holds for as long as the log's epoch stays the same. */
export interface Survey {
  log: LogState & { damaged: number };
  /** Where the stretch ends. */
  to: number;
  /** Whether its bytes were read. */
  deep: boolean;
  /** In order, and apart. */
  faults: Fault[];
}

type Row = StoredBlock & { key_id: string; found: number | null };

/**
 * Checks a bounded stretch of a log's blocks, from one address to another at most: that each is there in full, under
 * a key that is set. With `deep`, or if the log is marked as damaged, each is read too. Undefined if the log is gone.
 */
export async function surveyBlocks(
  context: Context,
  logId: number,
  { from, limit, deep: asked }: { from: number; limit: number; deep: boolean },
): Promise<Survey | undefined> {
  const within = sql`b.log = ${logId} AND b.start > ${from - MAX_BLOCK_BYTES} AND b.start + b.length > ${from} AND b.start < ${limit}`;
  const reads = sql`${asked} OR (SELECT damaged FROM logs WHERE id = ${logId})`;
  const { logs, rows } = await context.db.read({
    logs: sql<Survey["log"]>`SELECT id, owner, epoch, length, damaged FROM logs WHERE id = ${logId}`,
    rows: sql<Row>`
      SELECT b.log, b.start AS start, b.length, b.id, p.key, p.key_id, b.at, b.size, NULL AS data, NULL AS found
      FROM blocks b CROSS JOIN packs p ON p.id = b.pack WHERE ${within}
      UNION ALL
      SELECT b.log, b.start, b.length, b.id, NULL, b.key_id, 0, b.size, iif(${reads}, b.data, NULL), length(rtrim(b.data, '=')) * 3 / 4
      FROM tails b WHERE ${within} ORDER BY start LIMIT ${BLOCKS_AT_ONCE + 1}`,
  });
  const [log] = logs;
  if (!log) return undefined;
  const deep = asked || log.damaged === 1;
  const blocks = share(rows, deep);
  const to = rows[blocks.length]?.start ?? Math.min(limit, log.length);

  const errors = new Map<Row, Fault["error"]>();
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

/** The first blocks, as many as one step may take. */
function share(rows: Row[], deep: boolean): Row[] {
  const packs = new Set<string | null>();
  let bytes = 0;
  const over = rows.findIndex((row, index) => {
    bytes += row.length;
    return index === BLOCKS_AT_ONCE || packs.add(row.key).size > PACKS_AT_ONCE || (deep && bytes > DEEP_BYTES_AT_ONCE);
  });
  return over < 0 ? rows : rows.slice(0, Math.max(1, over));
}

/** `blocks` are of one pack, or are tails. Whatever is no fault of theirs, such as R2 not answering, is thrown. */
async function checkPack(
  context: Context,
  log: LogState,
  blocks: Row[],
  deep: boolean,
  errors: Map<Row, Fault["error"]>,
): Promise<void> {
  const { key } = blocks[0] as Row;
  const start = Math.min(...blocks.map((block) => block.at));
  const length = Math.max(...blocks.map(({ at, size }) => at + size)) - start;
  const bytes = key !== null && deep ? await getObject(context, key, { start, length }) : undefined;
  const end = key === null || deep ? bytes && start + bytes.length : await objectSize(context, key);
  for (const block of blocks) {
    try {
      const found = block.found ?? end;
      if (found === undefined) throw new Damage(log.id, "a pack is missing");
      if (found < block.at + block.size) throw new Damage(log.id, `a ${key === null ? "tail" : "pack"} is cut short`);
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
