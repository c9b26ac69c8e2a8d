import { ApiError } from "../../protocol/errors.js";
import type { DeleteSessionQuery, SessionDeletion } from "../../protocol/sessions.js";
import { type Access, tokenCovers } from "../auth/access.js";
import { visibleSession } from "../auth/visible.js";
import { headId, requireHead } from "../model/heads.js";
import { guardNoPins, pinsIn, requireNoPins } from "../model/pins.js";
import { findSession, LINEAGE, sessionTree } from "../model/sessions.js";
import { retryOnConflict } from "../platform/conflicts.js";
import type { Context } from "../platform/context.js";
import { guard } from "../platform/guards.js";
import { jsonRows } from "../platform/json-rows.js";
import { writeReceipt } from "../platform/receipts.js";
import { type Sql, sql } from "../platform/sql.js";
import { hideSessions } from "../retention/hide-sessions.js";

export function deleteSession(
  context: Context,
  access: Access,
  name: string,
  query: DeleteSessionQuery,
): Promise<SessionDeletion> {
  return retryOnConflict(context, () => attemptDeletion(context, access, name, query));
}

async function attemptDeletion(
  context: Context,
  access: Access,
  name: string,
  { dryRun, force, forks, expectedHead, namespace }: DeleteSessionQuery,
): Promise<SessionDeletion> {
  const { id } = visibleSession(access, name, await findSession(context, access.owner, name));
  const tree = sessionTree(sql`${id}`, forks);
  const head = headId(context.now(), access.owner, sql`${id}`, namespace);
  const { totals, forked, heads, pins } = await context.db.read({
    pins: force ? undefined : pinsIn(context.now(), tree),
    heads: expectedHead === undefined ? undefined : sql<{ id: string | null }>`SELECT ${head} AS id`,
    totals: sql<{ sessions: number; checkpoints: number }>`
      SELECT count(*) AS sessions, total(checkpoints) AS checkpoints FROM sessions WHERE id IN (${tree})`,
    forked: forks ? lineagesToCheck(access, tree) : undefined,
  });
  const deleted = checkedTree(access, tree, forked);
  requireHead(heads[0]?.id ?? null, expectedHead);
  requireNoPins(pins);
  // If D1's reply is lost, the batch is sent again and finds the session deleted. That must not count as a moved head.
  const stillHead =
    expectedHead !== undefined &&
    guard(
      "head-as-expected",
      sql`${head} IS ${expectedHead} OR NOT EXISTS (SELECT 1 FROM sessions WHERE id = ${id} AND state = 'live')`,
    );
  const stillUnpinned = !force && guardNoPins(context.now(), deleted);
  const reply = { id: name, dryRun, sessions: totals[0]?.sessions ?? 0, checkpoints: totals[0]?.checkpoints ?? 0 };
  if (!dryRun)
    await context.db.writeRepeatable([
      ...writeReceipt(context, reply),
      stillHead,
      stillUnpinned,
      ...hideSessions(context, deleted),
    ]);
  return reply;
}

interface Lineage {
  id: number;
  lineage: string;
}

/** A tree that follows forks may lead out of a token's limit. For a limited token, this reads what `checkedTree` needs. */
export function lineagesToCheck(access: Access, tree: Sql): Sql<Lineage> | undefined {
  if (access.limits.length === 0) return undefined;
  return sql`SELECT s.id, ${LINEAGE} AS lineage FROM sessions s WHERE s.id IN (${tree})`;
}

/** The sessions to delete. A limited token deletes only the forks that were checked, not one made since. */
export function checkedTree(access: Access, tree: Sql, lineages: Lineage[]): Sql {
  if (lineages.some(({ lineage }) => !tokenCovers(access, lineage))) {
    throw new ApiError("FORBIDDEN", "The session has a fork outside this token's limit, so nothing was deleted");
  }
  return lineages.length > 0 ? sessionTree(sql`id FROM (${jsonRows(["id"], lineages)})`) : tree;
}
