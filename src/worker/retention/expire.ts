import { ApiError } from "../../protocol/errors.js";
import type { PolicyPreview } from "../../protocol/sessions.js";
import { REMOVALS_AT_ONCE, removalBatch, removeCheckpoints } from "../checkpoints/remove.js";
import { lengthenDeploymentWindow } from "../model/deployment-window.js";
import { isLive, type Policy, WITH_POLICY } from "../model/expiry.js";
import { dueForRemoval, EMPTY_UNTIL, rescheduleSweep } from "../model/schedule.js";
import { succeedsWithoutConflict } from "../platform/conflicts.js";
import type { Context } from "../platform/context.js";
import { guard } from "../platform/guards.js";
import { and, each, type Sql, sql } from "../platform/sql.js";
import { hideSessions } from "./hide-sessions.js";

const SESSIONS_AT_ONCE = 200;
const REVIEWS_AT_ONCE = 1000;
const SETTLE_STEPS = 20;
const PREVIEW_ROWS = 10_000;

/** Removes one batch of what the policy no longer keeps in some sessions, and returns how many checkpoints that was. */
async function expireIn(context: Context, sessions: Sql, surplus: boolean): Promise<number> {
  const now = context.now();
  const found = await context.db.all(removalBatch(dueForRemoval(now, sessions, REMOVALS_AT_ONCE, { surplus })));
  if (found.length === 0) return 0;
  const doomed = found.map(({ session, sequence }): [number, number] => [session, sequence]);
  const policies = each([
    ...new Map(
      found.map(({ session, max_count, checkpoints }) => [session, [session, max_count, checkpoints]]),
    ).values(),
  ]);
  await context.db.write([
    // A pin, a restore, a delete or a new policy may have come since they were chosen.
    guard(
      "checkpoints-still-due",
      sql`NOT EXISTS (
      SELECT 1 FROM ${each(doomed)} d CROSS JOIN checkpoints c ON c.session = d.value ->> 0 AND c.sequence = d.value ->> 1 ${WITH_POLICY}
      WHERE ${isLive(now)} AND (c.pinned OR s.max_count IS NULL
        OR EXISTS (SELECT 1 FROM heads h WHERE h.session = c.session AND h.namespace = c.namespace AND h.sequence = c.sequence)))`,
    ),
    guard(
      "max-count-unchanged",
      sql`NOT EXISTS (SELECT 1 FROM ${policies} p CROSS JOIN sessions s ON s.id = p.value ->> 0
      WHERE s.max_count IS NOT p.value ->> 1 OR (s.max_count IS NOT NULL AND s.checkpoints < p.value ->> 2))`,
    ),
    ...removeCheckpoints(context, doomed),
  ]);
  return doomed.length;
}

/** One step of the sweep's expiry. Its cost follows what is due, not what is stored. */
export async function expireDue(context: Context): Promise<{ found: boolean; checkpoints: number }> {
  const now = context.now();
  const due = await context.db.all(sql<{ id: number }>`
    SELECT id FROM sessions WHERE due_at <= ${now} ORDER BY due_at LIMIT ${SESSIONS_AT_ONCE}`);
  if (due.length === 0) return { found: false, checkpoints: 0 };
  const sessions = sql`SELECT value AS id FROM ${each(due.map((session) => session.id))}`;
  const checkpoints = await expireIn(context, sessions, true);
  const stayedEmpty = sql`SELECT s.id FROM (${sessions}) e CROSS JOIN sessions s ON s.id = e.id CROSS JOIN owners o ON o.id = s.owner
    WHERE ${EMPTY_UNTIL} <= ${now}`;
  await context.db.writeRepeatable([
    rescheduleSweep(now, sessions),
    ...hideSessions(context, stayedEmpty),
    lengthenDeploymentWindow(context, now),
  ]);
  return { found: true, checkpoints };
}

/** After an owner's or the deployment's window got shorter, sets when each session is due, a batch at a time. */
export async function reviewSessions(context: Context, only?: number): Promise<boolean> {
  const owner = await context.db.first(sql<{ id: number }>`
    SELECT id FROM owners WHERE ${and(sql`review_after IS NOT NULL`, only !== undefined && sql`id = ${only}`)} LIMIT 1`);
  if (!owner) return false;
  const next = sql`FROM sessions WHERE owner = ${owner.id} AND position > (SELECT review_after FROM owners WHERE id = ${owner.id})
    ORDER BY position`;
  await context.db.writeRepeatable([
    rescheduleSweep(context.now(), sql`SELECT id ${next} LIMIT ${REVIEWS_AT_ONCE}`),
    sql`UPDATE owners SET review_after = (SELECT position ${next} LIMIT 1 OFFSET ${REVIEWS_AT_ONCE - 1}) WHERE id = ${owner.id}`,
  ]);
  return true;
}

/**
 * Expiry is final. So before a window gets longer, what has expired under the present one is removed,
 * as the sweep would have done within the minute.
 */
export async function removeExpiredNow(context: Context, scope: { owner: number; session?: number }): Promise<void> {
  const sessions =
    scope.session === undefined
      ? sql`SELECT id FROM sessions WHERE owner = ${scope.owner} AND due_at <= ${context.now()}`
      : sql`SELECT ${scope.session} AS id`;
  for (let step = 0; step < SETTLE_STEPS; step++) {
    if (scope.session === undefined && (await reviewSessions(context, scope.owner))) continue;
    let removed = 1;
    await succeedsWithoutConflict(async () => {
      removed = await expireIn(context, sessions, false);
    });
    if (removed === 0) return;
  }
  throw new ApiError(
    "UNAVAILABLE",
    "Checkpoints that have already expired are still being removed, and a longer window must not revive them",
    {
      hint: "Try again: each try removes more of them.",
    },
  );
}

/** How many checkpoints that are live today another policy would remove. */
export async function previewPolicy(context: Context, sessions: Sql, policy: Policy): Promise<PolicyPreview> {
  const now = context.now();
  const row = await context.db.first(sql<{ seen: number; live: number }>`
    SELECT count(*) AS seen, count(DISTINCT iif(${isLive(now)}, c.id, NULL)) AS live
    FROM (${dueForRemoval(now, sessions, PREVIEW_ROWS, { policy, surplus: true })}) d
    CROSS JOIN checkpoints c ON c.session = d.session AND c.sequence = d.sequence ${WITH_POLICY}`);
  return { dryRun: true, checkpoints: row?.live ?? 0, more: row?.seen === PREVIEW_ROWS };
}
