import type { Context } from "../platform/context.js";
import { type Sql, sql } from "../platform/sql.js";
import { dueForRemoval } from "./schedule.js";

/**
 * Takes on a longer CAIRN_RETENTION_DAYS, if all that the old window had expired by `asOf` is gone, so that it
 * revives nothing. On a busy service that is true only just after a step of expiry, whose batch therefore has this.
 */
export function lengthenDeploymentWindow(context: Context, asOf: number): Sql {
  const wanted = context.settings.retentionSeconds;
  const due = sql`SELECT id FROM sessions WHERE due_at <= ${asOf}`;
  return sql`UPDATE store SET retention_seconds = ${wanted}
    WHERE iif(retention_seconds < ${wanted},
      NOT EXISTS (SELECT 1 FROM owners WHERE review_after IS NOT NULL) AND NOT EXISTS (${dueForRemoval(asOf, due, 1)}), 0)
    RETURNING 1`;
}

/** Brings the deployment's window in D1 into line with the setting, and says whether it changed. It deletes nothing. */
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
