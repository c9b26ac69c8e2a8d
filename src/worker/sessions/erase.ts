import { LIMITS } from "../../protocol/limits.js";
import type { EraseSessionsQuery, SessionErasure } from "../../protocol/sessions.js";
import type { Access } from "../auth/access.js";
import { hasLabels, sessionsWithFirstLabel } from "../model/labels.js";
import { guardNoPins, pinsIn, requireNoPins } from "../model/pins.js";
import { sessionId, sessionTree } from "../model/sessions.js";
import { retryOnConflict } from "../platform/conflicts.js";
import type { Context } from "../platform/context.js";
import { writeReceipt } from "../platform/receipts.js";
import { type Sql, sql } from "../platform/sql.js";
import { hideSessions } from "../retention/hide-sessions.js";
import { checkedTree, lineagesToCheck } from "./delete.js";

const IDS_LISTED = 100;

/** Deletes the sessions that have some labels, with their sub-sessions and forks, all in one batch. */
export function eraseSessions(context: Context, access: Access, query: EraseSessionsQuery): Promise<SessionErasure> {
  const { dryRun, force } = query;
  return retryOnConflict(context, async () => {
    const labelled = labelledSessions(access, query);
    const tree = sessionTree(sql`id FROM (${labelled} LIMIT ${LIMITS.sessionsErased})`, true);
    const { totals, names, further, lineages, pins } = await context.db.read({
      totals: sql<{ sessions: number; checkpoints: number }>`
        SELECT count(*) AS sessions, total(checkpoints) AS checkpoints FROM sessions WHERE id IN (${tree})`,
      names: sql<{
        name: string;
      }>`SELECT name FROM sessions WHERE id IN (${tree}) ORDER BY position LIMIT ${IDS_LISTED}`,
      further: sql`${labelled} LIMIT 1 OFFSET ${LIMITS.sessionsErased}`,
      lineages: lineagesToCheck(access, tree),
      pins: force ? undefined : pinsIn(context.now(), tree),
    });
    const erased = checkedTree(access, tree, lineages);
    requireNoPins(pins);
    const { sessions = 0, checkpoints = 0 } = totals[0] ?? {};
    const reply = { dryRun, sessions, checkpoints, ids: names.map(({ name }) => name), more: further.length > 0 };
    if (dryRun || sessions === 0) return reply;
    await context.db.writeRepeatable([
      ...writeReceipt(context, reply),
      !force && guardNoPins(context.now(), erased),
      ...hideSessions(context, erased),
    ]);
    return reply;
  });
}

/** A query for the ids of the live sessions that have the labels, among those that the token may see. */
function labelledSessions({ owner, limits }: Access, { labels }: EraseSessionsQuery): Sql {
  const limit = limits.at(-1);
  const matches = sql`+s.state = 'live' AND ${hasLabels(labels)}`;
  return limit === undefined
    ? sql`SELECT s.id FROM ${sessionsWithFirstLabel(owner, labels)} WHERE ${matches} ORDER BY s.labelled_position`
    : sql`SELECT s.id FROM sessions s WHERE s.id IN (${sessionTree(sessionId(owner, limit))}) AND ${matches} ORDER BY s.position`;
}
