import type { Context } from "../platform/context.js";
import { type Sql, sql } from "../platform/sql.js";

/**
 * Hides the live sessions that a query for ids gives, frees their names and takes them off their owners' usage.
 * It writes one row for each session, however many checkpoints that has. The sweep removes the rest.
 */
export function hideSessions(context: Context, sessions: Sql): Sql[] {
  const now = context.now();
  const live = sql`FROM sessions WHERE id IN (${sessions}) AND +state = 'live'`;
  return [
    sql`UPDATE owners SET sessions = owners.sessions - gone.count, checkpoints = owners.checkpoints - gone.checkpoints,
        logical_bytes = owners.logical_bytes - gone.bytes
      FROM (SELECT owner, count(*) AS count, sum(checkpoints) AS checkpoints, sum(logical_bytes) AS bytes ${live} GROUP BY owner) gone
      WHERE owners.id = gone.owner`,
    // A parent that is left empty has its own window to wait.
    sql`UPDATE sessions SET due_at = ${now} WHERE id IN (SELECT parent ${live}) AND checkpoints = 0`,
    sql`UPDATE sessions SET state = 'deleted', due_at = NULL, removed_at = ${now} WHERE id IN (SELECT id ${live})`,
  ];
}
