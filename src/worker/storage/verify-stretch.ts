import { MIB } from "../../protocol/limits.js";
import { type Context, withMemory } from "../platform/context.js";
import { jsonList } from "../platform/json-rows.js";
import { inParallel } from "../platform/parallel.js";
import { named, type Sql, sql } from "../platform/sql.js";
import { checkBlock, Damage } from "./blocks.js";
import { setDamaged } from "./logs.js";
import { getObject } from "./objects.js";
import { PACK_BYTES } from "./pack-writer.js";
import type { StoredBlock } from "./read-plan.js";
import { sizeOf } from "./recipes.js";
import { BLOCK_SEAL } from "./seals.js";

/* A stretch ends at whichever of these limits it meets first. */
const MAX_LOGS = 500;
const MAX_BLOCKS = 1000;
const MAX_PACKS = 100;
const MAX_BYTES = 32 * MIB;
const MAX_TAIL_BYTES = 2 * MIB;
const GETS_AT_ONCE = 3;

/** A place among all stored blocks, which are ordered by their log's id and then by their address. */
export interface BlockPlace {
  log: number;
  start: number;
}

export interface VerifiedStretch {
  /** Where the next stretch starts, or null if this one reached the end. */
  next: BlockPlace | null;
  bytes: number;
  /** The statement that marks the logs in which damage was found, if there are any. It returns their owners. */
  markDamaged: Sql<{ owner: number }> | undefined;
  /** Why packs could not be checked, such as R2 not answering. That says nothing about their bytes. */
  failures: unknown[];
}

type BlockRow = StoredBlock & { owner: number };

/**
 * Reads the blocks from a place on, in packs and tails alike, and compares each with its checksum. It takes one D1
 * call, however many logs the stretch covers. Nothing is decrypted, so a missing or wrong key is never taken for
 * damage. `logs` is a query for the ids of the logs to go through.
 */
export async function verifyStretch(context: Context, logs: Sql, from: BlockPlace): Promise<VerifiedStretch> {
  const page = sql`SELECT id FROM (${logs}) WHERE id >= ${from.log} ORDER BY id LIMIT ${MAX_LOGS}`;
  const ahead = sql`b.log IN (${page}) AND b.start >= iif(b.log = ${from.log}, ${from.start}, 0) AND NOT l.damaged`;
  const { seen, rows } = await withMemory(context, 4 * MAX_TAIL_BYTES, () =>
    context.db.read({
      seen: sql<{ id: number; lacksTails: number }>`
        SELECT id, tails > (SELECT count(*) FROM tails WHERE log = logs.id) AS lacksTails
        FROM logs WHERE id IN (${page}) ORDER BY id`,
      // Tails past their limit come without `data`, and the stretch ends before the first of those.
      rows: named(
        "find-blocks-to-verify",
        sql<BlockRow>`SELECT *, iif(
            key IS NULL AND sum(iif(key IS NULL, size, 0)) OVER (ORDER BY log, start) <= ${MAX_TAIL_BYTES},
            (SELECT data FROM tails t WHERE t.log = found.log AND t.start = found.start), NULL) AS data
          FROM (
            SELECT b.log AS log, b.start AS start, b.length, b.id, b.size, l.owner, p.key, b.at, ${BLOCK_SEAL} AS seal
            FROM blocks b CROSS JOIN logs l ON l.id = b.log CROSS JOIN packs p ON p.id = b.pack WHERE ${ahead}
            UNION ALL
            SELECT b.log, b.start, b.length, b.id, b.size, l.owner, NULL, 0, ${BLOCK_SEAL}
            FROM tails b CROSS JOIN logs l ON l.id = b.log WHERE ${ahead}
            ORDER BY log, start LIMIT ${MAX_BLOCKS + 1}
          ) found ORDER BY log, start`,
      ),
    }),
  );
  const blocks = withinLimits(rows);
  const { damagedKeys, failures } = await verifyPacks(context, blocks);
  const withBadTails = [
    ...seen.filter((log) => log.lacksTails).map((log) => log.id),
    ...blocks
      .filter((block) => block.key === null && isDamaged(block, Buffer.from(block.data ?? "", "base64")))
      .map((block) => block.log),
  ];
  // A pack that is no longer live was replaced since it was listed, and may have been deleted. That is no damage.
  const damaged = sql`${jsonList(withBadTails)}
    UNION SELECT log FROM packs WHERE key IN (${jsonList(damagedKeys)}) AND +state = 'live'`;
  const nextBlock = rows[blocks.length];
  const lastOfFullPage = seen[MAX_LOGS - 1];
  const nextPage = lastOfFullPage ? { log: lastOfFullPage.id + 1, start: 0 } : null;
  context.spent.blockBytes += sizeOf(blocks);
  return {
    next: nextBlock ? { log: nextBlock.log, start: nextBlock.start } : nextPage,
    bytes: sizeOf(blocks),
    markDamaged: withBadTails.length + damagedKeys.length > 0 ? sql`${setDamaged(damaged)} RETURNING owner` : undefined,
    failures,
  };
}

/** The first rows, up to a stretch's limits. At least one, so that every stretch gets further. */
function withinLimits(rows: BlockRow[]): BlockRow[] {
  const packs = new Set<string>();
  let bytes = 0;
  const firstOverLimit = rows.findIndex(({ key, size, data }, index) => {
    bytes += size;
    return (
      index === MAX_BLOCKS || bytes > MAX_BYTES || (key === null ? data === null : packs.add(key).size > MAX_PACKS)
    );
  });
  return firstOverLimit < 0 ? rows : rows.slice(0, Math.max(1, firstOverLimit));
}

async function verifyPacks(
  context: Context,
  blocks: BlockRow[],
): Promise<{ damagedKeys: string[]; failures: unknown[] }> {
  const damagedKeys: string[] = [];
  const failures: unknown[] = [];
  const packs = [...Map.groupBy(blocks, (block) => block.key)].flatMap(([key, held]) => (key ? [{ key, held }] : []));
  const verifyPack = async ({ key, held }: { key: string; held: BlockRow[] }): Promise<void> => {
    const start = Math.min(...held.map(({ at }) => at));
    const length = Math.max(...held.map(({ at, size }) => at + size)) - start;
    const bytes = (await getObject(context, key, { start, length })) ?? new Uint8Array();
    if (held.some((block) => isDamaged(block, bytes.subarray(block.at - start, block.at - start + block.size))))
      damagedKeys.push(key);
  };
  await withMemory(context, Math.min(sizeOf(blocks), GETS_AT_ONCE * PACK_BYTES), () =>
    inParallel(
      packs,
      GETS_AT_ONCE,
      (pack) => verifyPack(pack).catch((error) => void failures.push(error)),
      () => failures.length < GETS_AT_ONCE,
    ),
  );
  return { damagedKeys, failures };
}

/** A block that a newer version of Cairn wrote is not damaged, though `checkBlock` refuses it. */
function isDamaged(block: BlockRow, stored: Uint8Array): boolean {
  try {
    checkBlock(block.owner, block, stored);
    return false;
  } catch (error) {
    return error instanceof Damage;
  }
}
