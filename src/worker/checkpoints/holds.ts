import { type Sql, sql } from "../platform/sql.js";
import { type Ref, release } from "../storage/revisions.js";
import { BACKLOGGED } from "../storage/write.js";

/* Parts and attachments hold revisions. A revision is dead from the batch in which it loses its last holder. */

/** A part or an attachment, with the revision that it holds. */
export interface Held extends Ref {
  name: string;
  contentType: string;
  version: string | null;
  size: number;
  /** "" if none is known. */
  sha256: string;
  hashed: number;
  ranges: number;
  damaged: number;
  backlogged: number;
}

/** Follows `parts p` or `attachments p`. */
export const WITH_REVISION = sql`CROSS JOIN revisions r ON r.log = p.log AND r.number = p.revision CROSS JOIN logs l ON l.id = p.log`;

const heldJson = (
  version: Sql,
): Sql => sql`json_object('name', p.name, 'contentType', p.content_type, 'version', ${version},
  'log', p.log, 'revision', p.revision, 'size', r.size, 'sha256', lower(hex(r.sha256)), 'hashed', r.hashed, 'ranges', r.ranges,
  'damaged', l.damaged, 'backlogged', ${BACKLOGGED})`;
export const PART_JSON = heldJson(sql`p.version`);
export const ATTACHMENT_JSON = heldJson(sql`NULL`);

export const PARTS_OF = sql`p.session = c.session AND p.sequence = c.sequence`;
export const ATTACHMENTS_OF = sql`p.session = c.session AND p.key = c.key AND p.namespace = c.namespace`;
const WITH_SIZE = sql`CROSS JOIN revisions r ON r.log = p.log AND r.number = p.revision`;

/** Of checkpoint `c`. */
export const PARTS_JSON = sql`(SELECT json_group_array(${PART_JSON}) FROM parts p ${WITH_REVISION} WHERE ${PARTS_OF})`;
export const PART_BYTES = sql`(SELECT coalesce(sum(r.size), 0) FROM parts p ${WITH_SIZE} WHERE ${PARTS_OF})`;
export const LOGICAL_BYTES = sql`(${PART_BYTES} + (SELECT coalesce(sum(r.size), 0) FROM attachments p ${WITH_SIZE} WHERE ${ATTACHMENTS_OF}))`;

/** The parts in a `PARTS_JSON` column, by name. */
export function parseHeld(json: string): Map<string, Held> {
  return new Map((JSON.parse(json) as Held[]).map((held) => [held.name, held]));
}

/** The same, from rows that each have one `ATTACHMENT_JSON`. */
export function parseHeldRows(rows: { held: string }[]): Map<string, Held> {
  return parseHeld(`[${rows.map((row) => row.held).join(",")}]`);
}

/** Takes the `count` and `bytes` of each `session` in a query off it and, if it is live, off its owner. */
export function discount(gone: Sql, removedAt: Sql = sql`removed_at`): Sql[] {
  return [
    sql`UPDATE owners SET checkpoints = checkpoints - sums.count, logical_bytes = logical_bytes - sums.bytes FROM (
        SELECT s.owner, sum(g.count) AS count, sum(g.bytes) AS bytes FROM (${gone}) g
        CROSS JOIN sessions s ON s.id = g.session AND s.state = 'live' GROUP BY s.owner
      ) sums WHERE owners.id = sums.owner`,
    sql`UPDATE sessions SET checkpoints = checkpoints - g.count, logical_bytes = logical_bytes - g.bytes, removed_at = ${removedAt}
      FROM (${gone}) g WHERE sessions.id = g.session`,
  ];
}

/** Deletes the attachments that a query for row ids gives. */
export function removeAttachments(rows: Sql): Sql[] {
  return [
    ...discount(
      sql`SELECT p.session, 0 AS count, sum(r.size) AS bytes FROM attachments p ${WITH_SIZE} WHERE p.rowid IN (${rows}) GROUP BY +p.session`,
    ),
    release(sql`SELECT log, revision FROM (SELECT DISTINCT log, revision FROM attachments WHERE rowid IN (${rows})) h
      WHERE NOT EXISTS (SELECT 1 FROM attachments q WHERE q.log = h.log AND q.revision = h.revision AND +q.rowid NOT IN (${rows}))
        AND NOT EXISTS (SELECT 1 FROM parts q WHERE q.log = h.log AND q.revision = h.revision)`),
    sql`DELETE FROM attachments WHERE rowid IN (${rows})`,
  ];
}

/** Deletes the parts of the checkpoints that a query for `(session, sequence)` gives. Forks may hold the same revisions. */
export function removeParts(checkpoints: Sql): Sql[] {
  return [
    release(sql`SELECT log, revision FROM (SELECT DISTINCT log, revision FROM parts WHERE (session, sequence) IN (${checkpoints})) h
      WHERE NOT EXISTS (SELECT 1 FROM parts q INDEXED BY parts_by_revision WHERE q.log = h.log AND q.revision = h.revision
          AND ((+q.session, +q.sequence) IN (${checkpoints})) IS NOT TRUE)
        AND NOT EXISTS (SELECT 1 FROM attachments q WHERE q.log = h.log AND q.revision = h.revision)`),
    sql`DELETE FROM parts WHERE (session, sequence) IN (${checkpoints})`,
  ];
}
