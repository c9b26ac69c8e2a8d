/*
 * Queries for the blocks that `repack` is to replace.
 */

import { jsonList } from "../platform/json-rows.js";
import { type Sql, sql } from "../platform/sql.js";
import type { StoredBlock } from "./read-plan.js";
import { BLOCK_SEAL } from "./seals.js";

export interface OldBlock extends StoredBlock {
  /** How many of its bytes were live when it was written. The others are zeros, left by an earlier scrub. */
  liveBytes: number;
  /** The session that wrote it, if that is known. */
  lane: number | null;
  /** Null for a tail. */
  pack: number | null;
}

/** The most tails of one log that a job loads at once. A log is normally packed long before it has so many. */
export const TAILS_AT_ONCE = 256;

export function tailsWhere(condition: Sql): Sql<OldBlock> {
  return sql`SELECT log, lane, start, length, length AS liveBytes, id, NULL AS pack, NULL AS key, 0 AS at, size, data,
      ${BLOCK_SEAL} AS seal
    FROM tails b WHERE ${condition}`;
}

export function oldestTails(log: number): Sql<OldBlock> {
  return sql`${tailsWhere(sql`log = ${log}`)} ORDER BY start LIMIT ${TAILS_AT_ONCE}`;
}

export function blocksOfPacks(packs: number[]): Sql<OldBlock> {
  return sql`SELECT b.log, b.lane, b.start, b.length, b.live AS liveBytes, b.id, b.pack, p.key, b.at, b.size, NULL AS data,
      ${BLOCK_SEAL} AS seal
    FROM (${jsonList(packs)}) wanted
    CROSS JOIN packs p ON p.id = wanted.value
    CROSS JOIN blocks b ON b.pack = p.id`;
}
