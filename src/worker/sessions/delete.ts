import { ApiError } from "../../protocol/errors.js";
import type { DeleteSessionQuery, SessionDeletion } from "../../protocol/sessions.js";
import { type Access, covers } from "../auth/access.js";
import { headId, requireHead } from "../checkpoints/rows.js";
import { untilSettled } from "../platform/attempts.js";
import type { Context } from "../platform/context.js";
import { each, guard, type Sql, sql } from "../platform/sql.js";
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

export function deleteSession(
  context: Context,
  access: Access,
  name: string,
  query: DeleteSessionQuery,
): Promise<SessionDeletion> {
  return untilSettled(context, () => attemptDeletion(context, access, name, query));
}

async function attemptDeletion(
  context: Context,
  access: Access,
  name: string,
  { dryRun, forks, expectedHead, namespace }: DeleteSessionQuery,
): Promise<SessionDeletion> {
  const { id } = visibleSession(access, name, await findSession(context, access.owner, name));
  const tree = sessionTree(sql`${id}`, forks);
  const limited = access.limits.length > 0;
  const head = headId(context.now(), access.owner, sql`${id}`, namespace);
  const { totals, forked, heads } = await context.db.read({
    heads: expectedHead === undefined ? undefined : sql<{ id: string | null }>`SELECT ${head} AS id`,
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
  requireHead(heads[0]?.id ?? null, expectedHead);
  // A limited token deletes only the forks that were checked, not one made since.
  const doomed = forked.length > 0 ? sessionTree(sql`value FROM ${each(forked.map((session) => session.id))}`) : tree;
  // When the batch is repeated after a lost reply, the session is already hidden.
  const stillHead =
    expectedHead !== undefined &&
    guard(sql`${head} IS ${expectedHead} OR NOT EXISTS (SELECT 1 FROM sessions WHERE id = ${id} AND state = 'live')`);
  if (!dryRun) await context.db.writeRepeatable([stillHead, ...hideSessions(context, doomed)]);
  return { id: name, dryRun, sessions: totals[0]?.sessions ?? 0, checkpoints: totals[0]?.checkpoints ?? 0 };
}
