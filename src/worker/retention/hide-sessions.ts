import type { Context } from "../platform/context.js";
import { named, type Sql, sql } from "../platform/sql.js";

/**
 * Deletes sessions, as far as anyone can tell: it marks them as deleted, which frees their names, and subtracts them
 * from their owners' usage. `sessions` is a query for their ids. This writes one row for each session, however many
 * checkpoints that has. The sweep removes the checkpoints later (`purge.ts`).
 */
export function hideSessions(context: Context, sessions: Sql): Sql[] {
  const now = context.now();
  const live = sql`FROM sessions WHERE id IN (${sessions}) AND +state = 'live'`;
  return [
    sql`UPDATE owners SET sessions = owners.sessions - gone.count, checkpoints = owners.checkpoints - gone.checkpoints,
        logical_bytes = owners.logical_bytes - gone.bytes
      FROM (SELECT owner, count(*) AS count, sum(checkpoints) AS checkpoints, sum(logical_bytes) AS bytes ${live} GROUP BY owner) gone
      WHERE owners.id = gone.owner`,
    // A parent session may now be empty, so the sweep must work out when it goes.
    sql`UPDATE sessions SET due_at = ${now} WHERE id IN (SELECT parent ${live}) AND checkpoints = 0`,
    named(
      "hide-sessions",
      sql`UPDATE sessions SET state = 'deleted', due_at = NULL, removed_at = ${now} WHERE id IN (SELECT id ${live})`,
    ),
  ];
}
