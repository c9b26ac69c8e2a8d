import { ApiError } from "../../protocol/errors.js";
import type { PolicyPreview } from "../../protocol/sessions.js";
import type { CheckpointToRemove } from "../checkpoints/remove.js";
import { REMOVALS_AT_ONCE, removalBatch, removeCheckpoints } from "../checkpoints/remove.js";
import { lengthenDeploymentWindow } from "../model/deployment-window.js";
import { isLive, type Policy, WITH_POLICY } from "../model/expiry.js";
import { isHeldByExport } from "../model/export-holds.js";
import { releaseHolds, renewHolds, sessionsWithoutHolds } from "../model/holds.js";
import { IS_KEPT_HEAD } from "../model/roles.js";
import { dueForRemoval, EMPTY_UNTIL, rescheduleSweep } from "../model/schedule.js";
import { markOldInterrupts } from "../model/status.js";
import { succeedsWithoutConflict } from "../platform/conflicts.js";
import type { Context } from "../platform/context.js";
import { guard } from "../platform/guards.js";
import { jsonRows } from "../platform/json-rows.js";
import { and, named, type Sql, sql } from "../platform/sql.js";
import { hideSessions } from "./hide-sessions.js";

const SESSIONS_AT_ONCE = 200;
const REVIEWS_AT_ONCE = 1000;
const STEPS_IN_A_REQUEST = 20;
const PREVIEW_ROWS = 10_000;

/**
 * Removes one batch of the checkpoints that the policy no longer keeps, and returns how many. `sessions` is a query for
 * the ids of the sessions to look in. Checkpoints beyond `maxCount` are removed only with `surplus`.
 */
async function expireIn(context: Context, sessions: Sql, surplus: boolean): Promise<number> {
  const now = context.now();
  const due = await context.db.all(removalBatch(dueForRemoval(now, sessions, REMOVALS_AT_ONCE, { surplus })));
  if (due.length === 0) return 0;
  await context.db.write([
    guardStillDue(now, due),
    guardSameMaxCount(due),
    ...removeCheckpoints(context, due),
    releaseHolds(sql`SELECT DISTINCT session AS id FROM (${jsonRows(["session"], due)})`),
  ]);
  return due.length;
}

/**
 * A pin, a restore or a longer window may have come since the checkpoints were chosen. One that is live may be removed
 * only for `maxCount`, so this aborts the batch if a live one is now pinned, is a head, is under no `maxCount`, or is
 * being exported.
 */
function guardStillDue(now: number, due: CheckpointToRemove[]): Sql {
  return guard(
    "checkpoints-still-due",
    sql`NOT EXISTS (SELECT 1 FROM (${jsonRows(["session", "sequence"], due)}) due
      CROSS JOIN checkpoints c ON c.session = due.session AND c.sequence = due.sequence ${WITH_POLICY}
      WHERE ${isLive(now)} AND (c.pinned OR s.max_count IS NULL OR ${IS_KEPT_HEAD} OR (${isHeldByExport(now)})))`,
  );
}

/**
 * Aborts the batch if a session's `maxCount` has changed, or if it has lost a checkpoint since these were chosen. In
 * both cases one of them may now be among the newest, which are kept.
 */
function guardSameMaxCount(due: CheckpointToRemove[]): Sql {
  const oneOfEachSession = [...new Map(due.map((row) => [row.session, row])).values()];
  return guard(
    "max-count-unchanged",
    sql`NOT EXISTS (SELECT 1 FROM (${jsonRows(["session", "max_count", "checkpoints"], oneOfEachSession)}) seen
      CROSS JOIN sessions s ON s.id = seen.session
      WHERE s.max_count IS NOT seen.max_count OR (s.max_count IS NOT NULL AND s.checkpoints < seen.checkpoints))`,
  );
}

/**
 * One step of the sweep's expiry. It takes the sessions that have been due longest, removes a batch of their
 * checkpoints, deletes those that have stayed empty, and sets when the others are next due.
 */
export async function expireDue(context: Context): Promise<{ found: boolean; checkpoints: number }> {
  const now = context.now();
  const due = await context.db.all(
    named(
      "find-due-sessions",
      sql<{ id: number }>`SELECT id FROM sessions s WHERE due_at <= ${now} AND NOT (${isHeldByExport(now)})
        ORDER BY due_at LIMIT ${SESSIONS_AT_ONCE}`,
    ),
  );
  if (due.length === 0) return { found: false, checkpoints: 0 };
  const sessions = jsonRows(["id"], due);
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

/**
 * When an owner's window or the deployment's gets shorter, the `due_at` of the owner's sessions may be too late. This
 * works it out anew for one batch of one owner's sessions, and returns false if no owner needs that. `review_after`
 * records how far it has come. The upgrade from version 0.1.0 asks for a review too, to add what that version did not store.
 */
export async function reviewSessions(context: Context, only?: number): Promise<boolean> {
  const owner = await context.db.first(sql<{ id: number }>`
    SELECT id FROM owners WHERE ${and(sql`review_after IS NOT NULL`, only !== undefined && sql`id = ${only}`)} LIMIT 1`);
  if (!owner) return false;
  const next = sql`FROM sessions WHERE owner = ${owner.id} AND position > (SELECT review_after FROM owners WHERE id = ${owner.id})
    ORDER BY position`;
  const reviewed = sql`SELECT id ${next} LIMIT ${REVIEWS_AT_ONCE}`;
  await context.db.writeRepeatable([
    renewHolds(context.now(), sessionsWithoutHolds(reviewed)),
    ...markOldInterrupts(context.now(), reviewed),
    rescheduleSweep(context.now(), reviewed),
    sql`UPDATE owners SET review_after = (SELECT position ${next} LIMIT 1 OFFSET ${REVIEWS_AT_ONCE - 1}) WHERE id = ${owner.id}`,
  ]);
  return true;
}

/**
 * Removes what has expired in a session, or in all of an owner's, without waiting for the sweep. Call it before
 * lengthening a window: expiry is computed from the window, so a longer one would bring those checkpoints back.
 */
export async function removeExpiredNow(context: Context, scope: { owner: number; session?: number }): Promise<void> {
  const sessions =
    scope.session === undefined
      ? sql`SELECT id FROM sessions WHERE owner = ${scope.owner} AND due_at <= ${context.now()}`
      : sql`SELECT ${scope.session} AS id`;
  for (let step = 0; step < STEPS_IN_A_REQUEST; step++) {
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
