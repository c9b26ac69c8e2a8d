/*
 * How new bytes and revisions get into a log.
 *
 * A write only adds: bytes at the end of the log, and revisions after its last one. A new recipe that names only the
 * write's own new bytes and ranges of its base can be written beside any of the sweep's jobs, without a lock. One that
 * also names older addresses of the log needs the guard that `combine.ts` gives.
 */

import { concatBytes } from "../../protocol/delta.js";
import { KIB } from "../../protocol/limits.js";
import { toBase64 } from "../platform/bytes.js";
import type { Context } from "../platform/context.js";
import { guard } from "../platform/guards.js";
import { jsonRows } from "../platform/json-rows.js";
import { MINUTE } from "../platform/platform.js";
import { type Sql, sql } from "../platform/sql.js";
import { type Adoption, adoptUploads, type UploadedBytes } from "./adopt-uploads.js";
import { encodeBlock, newSealKey } from "./blocks.js";
import { insertRevisions } from "./insert-revisions.js";
import type { LogWrite } from "./log-writes.js";
import type { PackWriter } from "./pack-writer.js";
import { lengthOf, sizeOf } from "./recipes.js";
import { resealUploads } from "./reseal-uploads.js";
import { growSealedRange, sealInSql } from "./seals.js";

/** Up to this many new bytes in one log become a tail, in D1. More go to R2, before the batch. */
const MAX_TAIL_BYTES = 64 * KIB;
/** Bounds the tails of all logs in one write, which travel to D1 in one parameter. The rest go to R2. */
const MAX_TAIL_BYTES_PER_WRITE = 512 * KIB;
/** A log is idle, and the sweep packs its tails, this long after its last write. */
export const IDLE_AFTER = 5 * MINUTE;

export interface PreparedWrite {
  /** For the caller's batch. Once they have run, a log's new revisions are those that end at its `last_revision`. */
  statements: Sql[];
  /** What the caller must add to the owner's stored bytes. */
  storedBytes: number;
}

interface NewTail {
  log: number;
  lane: number;
  /** Where it starts among the write's new bytes. */
  offset: number;
  id: number;
  length: number;
  /** The stored size: after compression and encryption, and before base64. */
  size: number;
  data: string;
  sealKey: string | null;
}

/** How many bytes, revisions and tails a write adds to a log. */
interface LogGrowth {
  log: number;
  bytes: number;
  revisions: number;
  tails: number;
  tailBytes: number;
}

/**
 * Encodes the new bytes, puts the large ones in R2, and returns the statements that add the bytes and the revisions to
 * the logs. Nothing is visible until the caller runs those statements in its batch.
 *
 * The statements read each log's length and last revision number themselves, so two writers to one log do not conflict:
 * whichever commits second lands after the first.
 *
 * The caller's batch must check that the base of each draft is still held by a live part or attachment. That check is what
 * keeps a write from building on bytes that the sweep is removing: see the top of `collect.ts`.
 *
 * `baseAtCommit` is an SQL expression over `draft.appendsTo` and the log `l`. It gives the base of each draft that has
 * `appendsTo`.
 */
export async function prepareWrite(
  context: Context,
  owner: number,
  packs: PackWriter,
  writes: readonly LogWrite[],
  baseAtCommit: Sql = sql`NULL`,
): Promise<PreparedWrite> {
  if (writes.length === 0) return { statements: [], storedBytes: 0 };
  const tails: NewTail[] = [];
  const growth: LogGrowth[] = [];
  const adoptions: Adoption[] = [];
  for (const { log, lane, newBytes, revisions } of writes) {
    const grown = { log: log.id, bytes: 0, revisions: revisions.length, tails: 0, tailBytes: 0 };
    for (const bytes of joinNeighbours(newBytes)) {
      const offset = grown.bytes;
      if (!(bytes instanceof Uint8Array)) {
        adoptions.push({ log: log.id, lane, offset, ...bytes });
        grown.bytes += sizeOf(bytes.uploads);
        continue;
      }
      const { length } = bytes;
      grown.bytes += length;
      if (length <= MAX_TAIL_BYTES && lengthOf(tails) + length <= MAX_TAIL_BYTES_PER_WRITE && !log.backlogged) {
        const { id, stored } = await encodeBlock(context, owner, bytes);
        const sealKey = newSealKey(context, owner, log.id, id);
        tails.push({ log: log.id, lane, offset, length, id, size: stored.length, data: toBase64(stored), sealKey });
        grown.tails++;
        grown.tailBytes += length;
      } else await packs.write(log.id, offset, bytes, lane);
    }
    growth.push(grown);
  }
  await packs.flush();

  const now = context.now();
  const created = writes.flatMap(({ log }) => (log.create ? [{ id: log.id, label: log.create.label }] : []));
  const grown = jsonRows(["log", "bytes", "revisions", "tails", "tailBytes"], growth);
  // The order matters. Revisions, tails and blocks are all placed by the log's `length` and `last_revision` as they
  // were before this write, so the statement that raises those comes last.
  const statements = [
    created.length > 0 &&
      sql`INSERT INTO logs (id, owner, label) SELECT id, ${owner}, label FROM (${jsonRows(["id", "label"], created)})`,
    // The sweep deletes a log that has no revision left, and may have done so since the caller found it by its label.
    guard(
      "logs-exist",
      sql`(SELECT count(*) FROM (${grown}) grown CROSS JOIN logs l ON l.id = grown.log WHERE l.owner = ${owner})
        = ${writes.length}`,
    ),
    ...insertRevisions(writes, baseAtCommit),
    tails.length > 0 &&
      sql`INSERT INTO tails (log, lane, start, length, id, size, key_id, data, seal)
        SELECT l.id, tail.lane, l.length + tail."offset", tail.length, tail.id, tail.size, ${context.settings.writeKey}, tail.data,
          ${sealInSql(sql`tail.sealKey`, sql`l.id`, sql`l.length + tail."offset"`)}
        FROM (${jsonRows(["log", "lane", "offset", "length", "id", "size", "data", "sealKey"], tails)}) tail
        JOIN logs l ON l.id = tail.log`,
    ...packs.commit({ atEnd: true }),
    ...(await resealUploads(context, owner, adoptions)),
    ...adoptUploads(adoptions, now),
    // This puts the log on the sweep's list for packing. It is a statement of its own because SQLite rewrites the index
    // entry of every column that an UPDATE sets, changed or not, and D1 would bill that row for each save.
    sql`UPDATE logs SET pack_at = ${now + IDLE_AFTER}
      WHERE id IN (SELECT log FROM (${grown}) WHERE bytes > 0) AND pack_at IS NULL`,
    sql`UPDATE logs SET
        length = logs.length + grown.bytes,
        last_revision = logs.last_revision + grown.revisions,
        shared_revision = logs.shared_revision + grown.revisions,
        tails = logs.tails + grown.tails,
        tail_bytes = logs.tail_bytes + grown.tailBytes,
        ${context.settings.writeKey ? sql`${growSealedRange(sql`grown.bytes`)},` : sql``}
        written_at = ${now}
      FROM (${grown}) grown WHERE logs.id = grown.log`,
  ];
  return { statements: statements.filter((statement) => !!statement), storedBytes: sizeOf(tails) + packs.size };
}

/** Joins the bytes in memory that follow one another, so that they become one block. Empty ones are left out. */
function joinNeighbours(newBytes: LogWrite["newBytes"]): LogWrite["newBytes"] {
  const runs: (Uint8Array[] | UploadedBytes)[] = [];
  for (const bytes of newBytes) {
    const last = runs.at(-1);
    if (!(bytes instanceof Uint8Array)) runs.push(bytes);
    else if (bytes.length === 0) continue;
    else if (Array.isArray(last)) last.push(bytes);
    else runs.push([bytes]);
  }
  return runs.map((run) => (Array.isArray(run) ? concatBytes(run) : run));
}
