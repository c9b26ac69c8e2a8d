/*
 * How new bytes and revisions get into a log.
 *
 * A write only adds: bytes at the end of the log, and revisions after its last one. A new recipe names only the write's
 * own new bytes and ranges of its base revision, never an older address of the log. So a write can run beside any of
 * the sweep's jobs without taking a lock.
 */
import { concatBytes } from "../../protocol/delta.js";
import { KIB } from "../../protocol/limits.js";
import { toBase64 } from "../platform/bytes.js";
import type { Context } from "../platform/context.js";
import { guard } from "../platform/guards.js";
import { jsonRows } from "../platform/json-rows.js";
import { MINUTE } from "../platform/platform.js";
import { type Sql, sql } from "../platform/sql.js";
import { adoptUploads, type UploadedBytes } from "./adopt-uploads.js";
import { encodeBlock } from "./blocks.js";
import { insertRevisions, type RevisionDraft } from "./insert-revisions.js";
import type { LogTarget } from "./log-targets.js";
import type { PackWriter } from "./pack-writer.js";
import { lengthOf, sizeOf } from "./recipes.js";

/** Up to this many new bytes in one log become a tail, in D1. More go to R2, before the batch. */
const MAX_TAIL_BYTES = 64 * KIB;
/** Bounds the tails of all logs in one write, which travel to D1 in one parameter. The rest go to R2. */
const MAX_TAIL_BYTES_PER_WRITE = 512 * KIB;
/** A log is idle, and the sweep packs its tails, this long after its last write. */
export const IDLE_AFTER = 5 * MINUTE;

/** What one batch adds to one log. */
export interface LogWrite {
  log: LogTarget;
  /** The bytes for the end of the log: either in memory, or in uploads that are already stored. */
  newBytes: Uint8Array[] | UploadedBytes;
  revisions: RevisionDraft[];
}

export interface PreparedWrite {
  /** For the caller's batch. Once they have run, a log's new revisions are those that end at its `last_revision`. */
  statements: Sql[];
  /** What the caller must add to the owner's stored bytes. */
  storedBytes: number;
}

interface NewTail {
  log: number;
  id: number;
  length: number;
  /** The stored size: after compression and encryption, and before base64. */
  size: number;
  data: string;
}

/** How many bytes, revisions and tails (0 or 1) a write adds to a log. */
interface LogGrowth {
  log: number;
  bytes: number;
  revisions: number;
  tails: number;
}

/**
 * Encodes the new bytes, puts the large ones in R2, and returns the statements that add the bytes and the revisions to
 * the logs. Nothing is visible until the caller runs those statements in its batch.
 *
 * The statements read each log's length and last revision number themselves, so two writers to one log do not conflict:
 * whichever commits second lands after the first.
 *
 * The caller's batch must check that the base of each draft is still held by a live checkpoint. That check is what
 * keeps a write from building on bytes that the sweep is removing: see the top of `collect.ts`.
 *
 * `baseAtCommit` is an SQL expression over the log `l`. It gives the base of each draft that has `baseFoundAtCommit`.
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
  for (const { log, newBytes, revisions } of writes) {
    const length = Array.isArray(newBytes) ? lengthOf(newBytes) : sizeOf(newBytes.uploads);
    const isTail =
      Array.isArray(newBytes) &&
      length > 0 &&
      length <= MAX_TAIL_BYTES &&
      lengthOf(tails) + length <= MAX_TAIL_BYTES_PER_WRITE &&
      !log.backlogged;
    if (isTail) {
      const { id, stored } = await encodeBlock(context, owner, concatBytes(newBytes));
      tails.push({ log: log.id, length, id, size: stored.length, data: toBase64(stored) });
    } else if (Array.isArray(newBytes)) await packs.write(log.id, 0, concatBytes(newBytes));
    growth.push({ log: log.id, bytes: length, revisions: revisions.length, tails: Number(isTail) });
  }
  await packs.flush();

  const now = context.now();
  const created = writes.flatMap(({ log }) => (log.create ? [{ id: log.id, label: log.create.label }] : []));
  const adoptions = writes.flatMap(({ log, newBytes }) =>
    Array.isArray(newBytes) ? [] : [{ log: log.id, ...newBytes }],
  );
  const grown = jsonRows(["log", "bytes", "revisions", "tails"], growth);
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
      sql`INSERT INTO tails (log, start, length, id, size, key_id, data)
        SELECT l.id, l.length, tail.length, tail.id, tail.size, ${context.settings.writeKey}, tail.data
        FROM (${jsonRows(["log", "length", "id", "size", "data"], tails)}) tail
        JOIN logs l ON l.id = tail.log`,
    ...packs.commit({ atEnd: true }),
    ...adoptUploads(adoptions, now),
    // This puts the log on the sweep's list for packing. It is a statement of its own because SQLite rewrites the index
    // entry of every column that an UPDATE sets, changed or not, and D1 would bill that row for each save.
    sql`UPDATE logs SET pack_at = ${now + IDLE_AFTER}
      WHERE id IN (SELECT log FROM (${grown}) WHERE bytes > 0) AND pack_at IS NULL`,
    sql`UPDATE logs SET
        length = logs.length + grown.bytes,
        last_revision = logs.last_revision + grown.revisions,
        tails = logs.tails + grown.tails,
        tail_bytes = logs.tail_bytes + grown.tails * grown.bytes,
        written_at = ${now}
      FROM (${grown}) grown WHERE logs.id = grown.log`,
  ];
  return { statements: statements.filter((statement) => !!statement), storedBytes: sizeOf(tails) + packs.size };
}
