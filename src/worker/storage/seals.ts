/*
 * With encryption on, a block's row has a seal: a code that only a holder of the key can make, and that fits one block
 * at one address of one log. A block that is put in another's place fails it.
 *
 * The address cannot go into the block's own authenticated data, because a save's batch decides it, and because an
 * upload's blocks move. So the seal is a one-time code that SQL can finish. From the key, the owner, the log and the
 * block's id the Worker derives three numbers, the "seal key", and the batch computes `a * low + b * high + c` modulo a
 * prime, where `low` and `high` are the two halves of the address. The numbers serve one address and are never stored,
 * so a seal reveals nothing about the seal for any other. A guess is right once in two billion.
 *
 * A block from before encryption has no seal, and must still read. So each log records the range of addresses in which
 * every block is sealed. There, a block that has no seal or is not encrypted is damage.
 */
import { createHmac } from "node:crypto";
import { type Sql, sql } from "../platform/sql.js";

const PRIME = 2n ** 31n - 1n;
/**
 * A seal ends in this many bits of its log's id. Version 0.1.0 moves an upload's blocks without sealing them anew, and
 * those bits tell such a leftover from a seal that is meant to hold.
 */
const LOG_BITS = 21n;

/** What `BLOCK_SEAL` gives for a block that must have a seal and has none. */
export const NO_SEAL = -1;

const IS_SEALED = sql`(b.seal & 0x1fffff) IS (b.log & 0x1fffff)`;

/** The seal that the block or tail `b` must pass, or NULL if it needs none. */
export const BLOCK_SEAL = sql`iif(${IS_SEALED}, b.seal,
  (SELECT ${NO_SEAL} FROM logs WHERE id = b.log AND b.start >= sealed_from AND b.start < sealed_to))`;

type Block = { log: number; id: number };

function coefficients(key: Uint8Array, owner: number, { log, id }: Block): number[] {
  const digest = createHmac("sha256", key).update(`seal/${owner}/${log}/${id}`).digest();
  return [0, 8, 16].map((at) => Number(digest.readBigUInt64BE(at) % PRIME));
}

/** The seal key for `sealInSql`, as JSON. Null without an encryption key. */
export function sealKeyOf(key: Uint8Array | undefined, owner: number, block: Block): string | null {
  return key ? JSON.stringify(coefficients(key, owner, block)) : null;
}

export function sealOf(key: Uint8Array, owner: number, block: Block & { start: number }): number {
  const [a, b, c] = coefficients(key, owner, block).map(BigInt) as [bigint, bigint, bigint];
  const start = BigInt(block.start);
  const code = (a * (start & 0xffffffn) + b * (start >> 24n) + c) % PRIME;
  return Number((code << LOG_BITS) + (BigInt(block.log) % (1n << LOG_BITS)));
}

/** `sealOf` as an SQL expression. It is NULL if the seal key is. */
export function sealInSql(sealKey: Sql, log: Sql, start: Sql): Sql {
  return sql`((((${sealKey} ->> 0) * ((${start}) & 0xffffff) + (${sealKey} ->> 1) * ((${start}) >> 24) + (${sealKey} ->> 2))
    % 0x7fffffff) << 21) + (${log} & 0x1fffff)`;
}

/**
 * Assignments for the UPDATE that adds sealed bytes to the end of a log. If anything was added unsealed since the last
 * such write, the sealed range starts anew.
 */
export function growSealedRange(bytes: Sql): Sql {
  return sql`sealed_from = iif(logs.sealed_to = logs.length, logs.sealed_from, logs.length),
    sealed_to = logs.length + ${bytes}`;
}

/**
 * Lets the sealed range of these logs reach from their last unsealed block to their end. It looks only outside the
 * present range, so a block that has lost its seal inside it stays damage.
 */
export function widenSealedRanges(logs: Sql): Sql {
  const endOfUnsealed = (where: Sql): Sql => {
    const [inPacks, inTails] = [sql`blocks`, sql`tails`].map(
      (table) => sql`coalesce((SELECT b.start + b.length FROM ${table} b
        WHERE b.log = logs.id AND ${where} AND NOT ${IS_SEALED} ORDER BY b.start DESC LIMIT 1), 0)`,
    ) as [Sql, Sql];
    return sql`max(${inPacks}, ${inTails})`;
  };
  return sql`UPDATE logs SET sealed_to = length,
      sealed_from = max(${endOfUnsealed(sql`b.start >= logs.sealed_to`)}, ${endOfUnsealed(sql`b.start < logs.sealed_from`)})
    WHERE id IN (${logs}) AND (sealed_from > 0 OR sealed_to < length)`;
}
