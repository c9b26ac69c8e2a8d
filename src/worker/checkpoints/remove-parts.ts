import { WITH_SIZE } from "../model/stored-parts.js";
import { type Sql, sql } from "../platform/sql.js";
import { markDead } from "../storage/revisions.js";

/** Takes the `count` and `bytes` of each `session` in a query off it and, if it is live, off its owner. */
export function subtractUsage(gone: Sql, removedAt: Sql = sql`removed_at`): Sql[] {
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
    ...subtractUsage(
      sql`SELECT p.session, 0 AS count, sum(r.size) AS bytes FROM attachments p ${WITH_SIZE} WHERE p.rowid IN (${rows}) GROUP BY +p.session`,
    ),
    markDead(sql`SELECT log, revision FROM (SELECT DISTINCT log, revision FROM attachments WHERE rowid IN (${rows})) h
      WHERE NOT EXISTS (SELECT 1 FROM attachments q WHERE q.log = h.log AND q.revision = h.revision AND +q.rowid NOT IN (${rows}))
        AND NOT EXISTS (SELECT 1 FROM parts q WHERE q.log = h.log AND q.revision = h.revision)`),
    sql`DELETE FROM attachments WHERE rowid IN (${rows})`,
  ];
}

/** Deletes the parts of the checkpoints that a query for `(session, sequence)` gives. Forks may hold the same revisions. */
export function removeParts(checkpoints: Sql): Sql[] {
  return [
    markDead(sql`SELECT log, revision FROM (SELECT DISTINCT log, revision FROM parts WHERE (session, sequence) IN (${checkpoints})) h
      WHERE NOT EXISTS (SELECT 1 FROM parts q INDEXED BY parts_by_revision WHERE q.log = h.log AND q.revision = h.revision
          AND ((+q.session, +q.sequence) IN (${checkpoints})) IS NOT TRUE)
        AND NOT EXISTS (SELECT 1 FROM attachments q WHERE q.log = h.log AND q.revision = h.revision)`),
    sql`DELETE FROM parts WHERE (session, sequence) IN (${checkpoints})`,
  ];
}
