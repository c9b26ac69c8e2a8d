import { WITH_SIZE } from "../model/stored-parts.js";
import { type Sql, sql } from "../platform/sql.js";
import { markDead } from "../storage/dead-revisions.js";

/*
 * Deletes parts and attachments, which hold revisions. The batch that deletes a revision's last holder also marks that
 * revision as dead. There is thus no moment at which a dead revision has a holder, and a save can find a base only
 * through a holder (see `guardBasesLive` in save-batch.ts). So what is dead stays dead, and the sweep may remove it.
 */

/**
 * Subtracts from the usage of sessions. The query `removed` gives `session`, `count` and `bytes`. The owner's usage
 * changes only for a live session, since a deleted one was subtracted as a whole when it was deleted.
 */
export function subtractUsage(removed: Sql, removedAt: Sql = sql`removed_at`): Sql[] {
  return [
    sql`UPDATE owners SET checkpoints = checkpoints - sums.count, logical_bytes = logical_bytes - sums.bytes FROM (
        SELECT s.owner, sum(removed.count) AS count, sum(removed.bytes) AS bytes FROM (${removed}) removed
        CROSS JOIN sessions s ON s.id = removed.session AND s.state = 'live' GROUP BY s.owner
      ) sums WHERE owners.id = sums.owner`,
    sql`UPDATE sessions SET checkpoints = checkpoints - removed.count, logical_bytes = logical_bytes - removed.bytes, removed_at = ${removedAt}
      FROM (${removed}) removed WHERE sessions.id = removed.session`,
  ];
}

/** Deletes attachments, and marks the revisions that only they held. `rows` is a query for their row ids. */
export function removeAttachments(rows: Sql): Sql[] {
  return [
    ...subtractUsage(
      sql`SELECT p.session, 0 AS count, sum(r.size) AS bytes FROM attachments p ${WITH_SIZE} WHERE p.rowid IN (${rows}) GROUP BY +p.session`,
    ),
    markDead(sql`SELECT log, revision FROM (SELECT DISTINCT log, revision FROM attachments WHERE rowid IN (${rows})) held
      WHERE NOT EXISTS (SELECT 1 FROM attachments other WHERE other.log = held.log AND other.revision = held.revision AND +other.rowid NOT IN (${rows}))
        AND NOT EXISTS (SELECT 1 FROM parts other WHERE other.log = held.log AND other.revision = held.revision)`),
    sql`DELETE FROM attachments WHERE rowid IN (${rows})`,
  ];
}

/**
 * Deletes the parts of checkpoints, and marks the revisions that only they held: a later checkpoint or a fork may hold
 * the same ones. `checkpoints` is a query for `(session, sequence)`.
 */
export function removeParts(checkpoints: Sql): Sql[] {
  return [
    markDead(sql`SELECT log, revision FROM (SELECT DISTINCT log, revision FROM parts WHERE (session, sequence) IN (${checkpoints})) held
      WHERE NOT EXISTS (SELECT 1 FROM parts other INDEXED BY parts_by_revision WHERE other.log = held.log AND other.revision = held.revision
          AND ((+other.session, +other.sequence) IN (${checkpoints})) IS NOT TRUE)
        AND NOT EXISTS (SELECT 1 FROM attachments other WHERE other.log = held.log AND other.revision = held.revision)`),
    sql`DELETE FROM parts WHERE (session, sequence) IN (${checkpoints})`,
  ];
}
