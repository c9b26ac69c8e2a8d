import { ApiError } from "../../protocol/errors.js";
import type { SessionDeletion } from "../../protocol/sessions.js";
import { type Access, covers } from "../auth/access.js";
import type { Context } from "../platform/context.js";
import { each, type Sql, sql } from "../platform/sql.js";
import { findSession, LINEAGE, sessionTree, visibleSession } from "./find.js";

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

export async function deleteSession(
  context: Context,
  access: Access,
  name: string,
  { dryRun, forks }: { dryRun: boolean; forks: boolean },
): Promise<SessionDeletion> {
  const { id } = visibleSession(access, name, await findSession(context, access.owner, name));
  const tree = sessionTree(sql`${id}`, forks);
  const limited = access.limits.length > 0;
  const { totals, forked } = await context.db.read({
    totals: sql<{ sessions: number; checkpoints: number }>`
      SELECT count(*) AS sessions, total(checkpoints) AS checkpoints FROM sessions WHERE id IN (${tree})`,
    forked:
      limited && forks
        ? sql<{
            id: number;
            lineage: string;
          }>`SELECT s.id, ${LINEAGE} AS lineage FROM sessions s WHERE s.id IN (${tree})`
        : undefined,
  });
  if (forked.some(({ lineage }) => !covers(access, lineage))) {
    throw new ApiError("FORBIDDEN", "The session has a fork outside this token's limit, so nothing was deleted");
  }
  // A limited token deletes only the forks that were checked, not one made since.
  const doomed = forked.length > 0 ? sessionTree(sql`value FROM ${each(forked.map((session) => session.id))}`) : tree;
  if (!dryRun) await context.db.writeRepeatable(hideSessions(context, doomed));
  return { id: name, dryRun, sessions: totals[0]?.sessions ?? 0, checkpoints: totals[0]?.checkpoints ?? 0 };
}
