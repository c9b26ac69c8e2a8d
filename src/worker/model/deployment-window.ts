import type { Context } from "../platform/context.js";
import { type Sql, sql } from "../platform/sql.js";
import { dueForRemoval } from "./schedule.js";

/**
 * Lengthens the deployment's window to CAIRN_RETENTION_DAYS, if that is safe. Expiry is computed from the window, so a
 * longer window would bring expired checkpoints back. This statement therefore changes nothing until the sweep has
 * deleted all that had expired by `asOf`. On a busy service that is true only just after a step of expiry, so that
 * step's batch ends with this statement.
 */
export function lengthenDeploymentWindow(context: Context, asOf: number): Sql {
  const wanted = context.settings.retentionSeconds;
  const due = sql`SELECT id FROM sessions WHERE due_at <= ${asOf}`;
  return sql`UPDATE store SET retention_seconds = ${wanted}
    WHERE iif(retention_seconds < ${wanted},
      NOT EXISTS (SELECT 1 FROM owners WHERE review_after IS NOT NULL) AND NOT EXISTS (${dueForRemoval(asOf, due, 1)}), 0)
    RETURNING 1`;
}

/**
 * Brings the deployment's window in D1 into line with the setting, and returns whether it changed. A shorter window
 * applies at once, and marks the owners whose sessions need a new `due_at`. Nothing is deleted here.
 */
export async function syncDeploymentWindow(context: Context): Promise<boolean> {
  const wanted = context.settings.retentionSeconds;
  const { shortened, lengthened } = await context.db.writeRepeatable(
    [
      sql`UPDATE owners SET review_after = 0 WHERE (SELECT retention_seconds FROM store) > ${wanted} AND retention_seconds IS NULL`,
    ],
    {
      shortened: sql`UPDATE store SET retention_seconds = ${wanted} WHERE retention_seconds > ${wanted} RETURNING 1`,
      lengthened: lengthenDeploymentWindow(context, context.now()),
    },
  );
  return shortened.length + lengthened.length > 0;
}
