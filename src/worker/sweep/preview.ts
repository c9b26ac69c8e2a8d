import type { SweepReport } from "../../protocol/sweep.js";
import { dueForRemoval } from "../model/schedule.js";
import { noCounts } from "../operations/sweep-reports.js";
import type { Context } from "../platform/context.js";
import { isoTime } from "../platform/platform.js";
import { sql } from "../platform/sql.js";
import { deadRevisions } from "../storage/dead-revisions.js";
import { pastGrace } from "../storage/garbage.js";

const PREVIEW_ROWS = 10_000;

/**
 * Counts what a sweep would remove now, each kind up to 10,000, and changes nothing. It does not foresee what those
 * removals lead to, such as the revisions that die with the expired checkpoints.
 */
export async function previewSweep(context: Context): Promise<SweepReport> {
  const now = context.now();
  const due = sql`SELECT id FROM sessions
    WHERE due_at <= ${now} OR owner IN (SELECT id FROM owners WHERE review_after IS NOT NULL)`;
  const counts = await context.db.first(sql<Record<string, number>>`SELECT
    (SELECT count(*) FROM (SELECT DISTINCT * FROM (${dueForRemoval(now, due, PREVIEW_ROWS, { surplus: true })})))
      AS checkpointsExpired,
    (SELECT coalesce(sum(checkpoints), 0)
      FROM (SELECT checkpoints FROM sessions WHERE state = 'deleted' LIMIT ${PREVIEW_ROWS}))
      AS checkpointsPurged,
    (SELECT count(*) FROM (SELECT 1 FROM sessions WHERE state = 'deleted' LIMIT ${PREVIEW_ROWS})) AS sessionsRemoved,
    (SELECT count(*) FROM owners WHERE deleted_at IS NOT NULL) AS ownersRemoved,
    (SELECT count(*) FROM (${deadRevisions(sql`1`)} LIMIT ${PREVIEW_ROWS})) AS revisionsCollected,
    (SELECT count(*) FROM (SELECT 1 FROM packs WHERE ${pastGrace(context)} LIMIT ${PREVIEW_ROWS}))
      AS objectsDeleted`);
  const more = Object.values(counts ?? {}).some((count) => count > 0);
  return { at: isoTime(now), dryRun: true, more, ...noCounts(), ...counts };
}
