import { concatBytes } from "../../protocol/delta.js";
import { KIB, MIB } from "../../protocol/limits.js";
import { toBase64 } from "../platform/bytes.js";
import type { Context } from "../platform/context.js";
import { guard } from "../platform/guards.js";
import { randomId } from "../platform/ids.js";
import { MINUTE } from "../platform/platform.js";
import { each, eachInPieces, type Sql, sql } from "../platform/sql.js";
import { encodeBlock } from "./blocks.js";
import type { PackWriter } from "./pack-writer.js";
import { encodeRecipe, lengthOf, multiplicity, type Recipe, sizeOf } from "./recipes.js";
import { MIN_ALLOWANCE, ROW_WEIGHT } from "./revisions.js";

/** More new bytes than this in one log go to R2 before the batch. */
const TAIL_BYTES = 64 * KIB;
const TAIL_BYTES_PER_WRITE = 512 * KIB;
/** If packing has fallen this far behind, writes go to R2 or fail, so that D1 cannot fill up. */
const BACKLOG_BYTES = 4 * MIB;
const BACKLOG_TAILS = 2048;
/** A log is idle, and the sweep packs its tails, this long after its last write. */
export const IDLE_AFTER = 5 * MINUTE;

/** The log that a write goes to. */
export interface LogTarget {
  id: number;
  /** Present if the write creates the log. */
  create?: { label: string };
  backlogged: boolean;
}

/** The `backlogged` column of a log `l`. */
export const BACKLOGGED = sql`(l.tail_bytes > ${BACKLOG_BYTES} OR l.tails > ${BACKLOG_TAILS})`;

export type LabelledLog = { label: string; id: number; backlogged: number };

/** Labels are the caller's to choose, and must be unique across owners. */
export function labelledLogs(owner: number, labels: Sql): Sql<LabelledLog> {
  return sql`SELECT l.label, l.id, ${BACKLOGGED} AS backlogged FROM logs l WHERE l.label IN (${labels}) AND +l.owner = ${owner}`;
}

export function logTargetFor(context: Context, label: string, found: readonly LabelledLog[]): LogTarget {
  const log = found.find((candidate) => candidate.label === label);
  return log
    ? { id: log.id, backlogged: log.backlogged === 1 }
    : { id: randomId(context), create: { label }, backlogged: false };
}

export interface RevisionDraft {
  /** Its log pieces count from the first of the write's new bytes. */
  recipe: Recipe;
  base: number | null;
  /** The recipe follows the whole of a base that only the batch knows. See `baseAtCommit`. */
  baseFoundAtCommit?: boolean;
  sha256: string | null;
  /** True if the Worker computed `sha256`. */
  hashed: boolean;
  /** The exact number of ranges in its flat form, where the caller had to count them. */
  ranges?: number;
}

/** What one batch adds to one log. */
export interface LogWrite {
  log: LogTarget;
  /** The new bytes: given here, or those of uploads, whose blocks move to this log in this order. */
  newBytes: Uint8Array[] | { uploads: { log: number; size: number }[]; partlyDead: boolean };
  revisions: RevisionDraft[];
}

export interface PreparedWrite {
  /** After these, the numbers of a log's new revisions are the last ones up to its `last_revision`. */
  statements: Sql[];
  /** What the caller must add to the owner's stored bytes. */
  storedBytes: number;
}

/**
 * Encodes the new bytes, puts the large ones in R2, and returns the statements that add it all to the logs.
 * Addresses and numbers are resolved in SQL, so concurrent writers to one log never conflict.
 * `baseAtCommit` gives a floating draft's base, as an expression over the log `l`.
 */
export async function prepareWrite(
  context: Context,
  owner: number,
  packs: PackWriter,
  writes: readonly LogWrite[],
  baseAtCommit: Sql = sql`NULL`,
): Promise<PreparedWrite> {
  if (writes.length === 0) return { statements: [], storedBytes: 0 };
  const tails: unknown[] = [];
  const growth: unknown[] = [];
  let tailBytes = 0;
  let storedBytes = 0;
  for (const { log, newBytes: fresh, revisions } of writes) {
    if (!Array.isArray(fresh)) {
      growth.push([log.id, sizeOf(fresh.uploads), revisions.length, 0]);
      continue;
    }
    const length = lengthOf(fresh);
    const asTail = length > 0 && length <= TAIL_BYTES && tailBytes + length <= TAIL_BYTES_PER_WRITE && !log.backlogged;
    if (asTail) {
      const { id, stored } = await encodeBlock(context, owner, concatBytes(fresh));
      tails.push([log.id, length, id, stored.length, toBase64(stored)]);
      tailBytes += length;
      storedBytes += stored.length;
    } else await packs.write(log.id, 0, concatBytes(fresh));
    growth.push([log.id, length, revisions.length, Number(asTail)]);
  }
  await packs.flush();

  const now = context.now();
  const created = writes.flatMap(({ log }) => (log.create ? [[log.id, log.create.label]] : []));
  const logs = each(growth);
  const statements = [
    created.length > 0 &&
      sql`INSERT INTO logs (id, owner, label) SELECT value ->> 0, ${owner}, value ->> 1 FROM ${each(created)}`,
    guard(
      "logs-exist",
      sql`(SELECT count(*) FROM ${logs} g CROSS JOIN logs l ON l.id = g.value ->> 0 WHERE l.owner = ${owner}) = ${writes.length}`,
    ),
    ...insertRevisions(writes, baseAtCommit),
    tails.length > 0 &&
      sql`INSERT INTO tails (log, start, length, id, size, key_id, data)
        SELECT l.id, l.length, value ->> 1, value ->> 2, value ->> 3, ${context.settings.writeKey}, value ->> 4
        FROM ${each(tails)} JOIN logs l ON l.id = value ->> 0`,
    ...packs.commit({ atEnd: true }),
    ...adoptUploads(writes, now),
    // Apart from the next statement, because naming an indexed column rewrites its index entry.
    sql`UPDATE logs SET pack_at = ${now + IDLE_AFTER}
      WHERE id IN (SELECT value ->> 0 FROM ${logs} WHERE value ->> 1 > 0) AND pack_at IS NULL`,
    sql`UPDATE logs SET length = length + (g.value ->> 1), last_revision = last_revision + (g.value ->> 2),
        tails = tails + (g.value ->> 3), tail_bytes = tail_bytes + (g.value ->> 3) * (g.value ->> 1), written_at = ${now}
      FROM ${logs} g WHERE logs.id = g.value ->> 0`,
  ];
  return { statements: statements.filter((statement) => !!statement), storedBytes: storedBytes + packs.size };
}

function insertRevisions(writes: readonly LogWrite[], baseAtCommit: Sql): Sql[] {
  const drafts = writes.flatMap(({ log, revisions }) =>
    revisions.map(({ recipe, base, baseFoundAtCommit: floating = false, sha256, hashed, ranges }, index) => ({
      log: log.id,
      nth: index + 1,
      base,
      floating,
      size: lengthOf(recipe),
      sha256,
      hashed,
      ranges,
      pieces: recipe.length + Number(floating),
      copies: floating ? 1 : multiplicity(recipe),
      recipe: floating ? `${recipe.length > 0 ? "," : ""}${encodeRecipe(recipe).slice(1)}` : encodeRecipe(recipe),
    })),
  );
  // The child of a revision that is due to be flattened starts a new allowance, so each chain asks only once.
  return eachInPieces(drafts).map(
    (piece) => sql`INSERT INTO revisions (log, number, base, size, sha256, hashed, ranges, allowance, origin, recipe)
      SELECT l.id, l.last_revision + (d.value ->> 'nth'), iif(d.value ->> 'floating', b.number, d.value ->> 'base'),
        (d.value ->> 'size') + iif(d.value ->> 'floating', b.size, 0),
        unhex(d.value ->> 'sha256'), d.value ->> 'hashed',
        coalesce(d.value ->> 'ranges', coalesce(b.ranges, 0) * (d.value ->> 'copies') + (d.value ->> 'pieces')),
        CASE WHEN b.number IS NULL THEN max(${MIN_ALLOWANCE}, d.value ->> 'pieces')
          ELSE iif(b.allowance > 0, b.allowance, max(${MIN_ALLOWANCE}, b.ranges)) - (d.value ->> 'pieces') - ${ROW_WEIGHT} END,
        l.length, iif(d.value ->> 'floating', '[-1,' || b.size, '') || (d.value ->> 'recipe')
      FROM ${piece} d CROSS JOIN logs l ON l.id = d.value ->> 'log'
      LEFT JOIN revisions b ON b.log = l.id AND b.number = iif(d.value ->> 'floating', ${baseAtCommit}, d.value ->> 'base')`,
  );
}

/** Moves uploads' blocks to the end of their new log, and deletes the logs that held them. No bytes move. */
function adoptUploads(writes: readonly LogWrite[], now: number): Sql[] {
  const moves: [from: number, to: number, offset: number, partlyDead: boolean][] = [];
  for (const { log, newBytes: fresh } of writes) {
    if (Array.isArray(fresh)) continue;
    let offset = 0;
    for (const upload of fresh.uploads) {
      moves.push([upload.log, log.id, offset, fresh.partlyDead]);
      offset += upload.size;
    }
  }
  if (moves.length === 0) return [];
  const list = each(moves);
  const sources = sql`SELECT value ->> 0 FROM ${list}`;
  return [
    sql`UPDATE blocks SET log = l.id, start = blocks.start + l.length + (m.value ->> 2)
      FROM ${list} m CROSS JOIN logs l ON l.id = m.value ->> 1 WHERE blocks.log = m.value ->> 0`,
    sql`UPDATE packs SET log = m.value ->> 1 FROM ${list} m WHERE packs.log = m.value ->> 0`,
    sql`DELETE FROM revisions WHERE log IN (${sources})`,
    sql`DELETE FROM logs WHERE id IN (${sources})`,
    // A scrub that is under way must not take this request for its own.
    sql`UPDATE logs SET scrub_at = coalesce(scrub_at, ${now}), epoch = epoch + 1
      WHERE id IN (SELECT value ->> 1 FROM ${list} WHERE value ->> 3)`,
  ];
}
