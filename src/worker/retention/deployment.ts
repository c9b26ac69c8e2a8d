import type { Context } from "../platform/context.js";
import { sql } from "../platform/sql.js";
import { overdue } from "./policy.js";

/**
 * Brings the deployment's window in D1 into line with CAIRN_RETENTION_DAYS, and says whether it changed.
 * A longer window waits until the sweep has removed what the old one expired, so that it revives nothing.
 */
export async function followDeploymentWindow(context: Context): Promise<boolean> {
  const now = context.now();
  const wanted = context.settings.retentionSeconds;
  const due = sql`SELECT id FROM sessions WHERE due_at <= ${now}`;
  const { changed } = await context.db.writeRepeatable(
    [
      sql`UPDATE owners SET review_after = 0 WHERE (SELECT retention_seconds FROM store) > ${wanted} AND retention_seconds IS NULL`,
    ],
    {
      changed: sql`UPDATE store SET retention_seconds = ${wanted}
        WHERE CASE WHEN retention_seconds >= ${wanted} THEN retention_seconds > ${wanted}
          ELSE NOT EXISTS (SELECT 1 FROM owners WHERE review_after IS NOT NULL) AND NOT EXISTS (${overdue(now, due, 1)}) END
        RETURNING 1`,
    },
  );
  return changed.length > 0;
}
