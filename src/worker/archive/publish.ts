import { ApiError, quote } from "../../protocol/errors.js";
import { requireCovered } from "../auth/access.js";
import { isLiveWithSameLineage, parentFor } from "../auth/open-session.js";
import { addUsage } from "../auth/quota.js";
import { ORPHAN_LIFE } from "../checkpoints/plan-attachments.js";
import { renewHolds } from "../model/holds.js";
import { rescheduleSweep } from "../model/schedule.js";
import { LINEAGE, sessionRef } from "../model/sessions.js";
import { keepWhileWaiting } from "../model/status.js";
import { WriteConflict } from "../platform/database.js";
import { guard } from "../platform/guards.js";
import { jsonList } from "../platform/json-rows.js";
import { named, type Sql, sql } from "../platform/sql.js";
import { releaseLogs } from "./abandon.js";
import { type Job, nameTaken, readGuarded, sessionAt } from "./job.js";

/**
 * The statements of an import's last batch, in which its sessions become visible, start ageing, and count towards their
 * owner's usage. Names are checked again first, because hidden sessions do not reserve them.
 */
export async function publish(job: Job): Promise<Sql[]> {
  const { context, access, query, progress } = job;
  const { owner } = access;
  const root = sessionAt(job, 0).id;
  const ids = jsonList(progress.sessions.map(({ id }) => id));
  const { parents, taken, twice } = await readGuarded(job, {
    parents: query.parentSession ? sessionRef(owner, query.parentSession) : undefined,
    taken: sql<{ id: number; name: string; lineage: string }>`
      SELECT hidden.id, s.name, ${LINEAGE} AS lineage FROM sessions hidden
      CROSS JOIN sessions s ON s.owner = ${owner} AND s.name = hidden.name AND s.state = 'live'
      WHERE hidden.id IN (${ids}) ORDER BY hidden.position LIMIT 1`,
    twice: sql<{ name: string }>`
      SELECT name FROM sessions WHERE id IN (${ids}) GROUP BY name HAVING count(*) > 1 LIMIT 1`,
  });
  if (twice[0]) {
    throw new ApiError("BAD_REQUEST", `Two of the archive's sessions would have the name ${quote(twice[0].name)}`, {
      details: { reason: "invalid" },
    });
  }
  // Another request has taken the first session's name. Start again, which compares the archive with that session.
  if (taken[0]?.id === root) throw new WriteConflict();
  if (taken[0]) {
    requireCovered(access, taken[0].name, taken[0].lineage);
    throw nameTaken(taken[0].name, "exists, and the archive has a sub-session of that name");
  }
  const levels = Math.max(...progress.sessions.map(({ depth }) => depth));
  const parent = query.parentSession ? parentFor(access, query.parentSession, parents[0], levels) : undefined;

  const now = context.now();
  return [
    ...(parent
      ? [
          guard("parent-session-unchanged", isLiveWithSameLineage(parent)),
          sql`UPDATE sessions SET parent = ${parent.id} WHERE id = ${root}`,
        ]
      : []),
    // An empty session expires one retention window after `removed_at`. Setting it keeps an old, empty one from
    // expiring at once.
    sql`UPDATE sessions SET state = 'live', removed_at = ${now} WHERE id IN (${ids})`,
    named("publish-import", sql`UPDATE checkpoints SET born_at = ${now} WHERE session IN (${ids})`),
    sql`
      UPDATE attachments SET orphan_at = ${now + ORPHAN_LIFE}
      WHERE session IN (${ids}) AND NOT EXISTS (
        SELECT 1 FROM checkpoints c
        WHERE c.session = attachments.session AND c.key = attachments.key AND c.namespace = attachments.namespace
      )`,
    keepWhileWaiting(now, ids),
    renewHolds(now, sql`SELECT value AS id FROM (${ids})`),
    rescheduleSweep(now, ids),
    ...releaseLogs(context, sql`${job.id}`),
    sql`UPDATE owners SET sessions = sessions + ${progress.sessions.length} WHERE id = ${owner}`,
    ...addUsage(
      access,
      { checkpoints: progress.checkpoints, storedBytes: 0 },
      sql`(SELECT sum(logical_bytes) FROM sessions WHERE id IN (${ids}))`,
    ),
  ];
}
