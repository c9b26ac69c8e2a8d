/*
 * The deployment's window lies in each database, and a Worker can only lengthen it. Any version may be the one that runs, after a
 * rollback for instance, so a Worker's shorter setting is no sign that the operator wants checkpoints deleted. Only a
 * deploy or `cairn serve` shortens the window: see `cli/server/shorten-window.mjs`.
 */

import type { Context } from "../platform/context.js";
import { StorageFull } from "../platform/database.js";
import { HAS_MOVE_UNDER_WAY, unlessMoving } from "../platform/fences.js";
import { type Sql, sql } from "../platform/sql.js";
import { dueForRemoval } from "./schedule.js";

/** A database that has had no window of its own, and holds no session, takes the setting whichever way it differs. */
const IS_NEW = sql`(NOT retention_chosen AND NOT EXISTS (SELECT 1 FROM sessions))`;

/** An SQL value: whether the window has yet to follow CAIRN_RETENTION_DAYS, by `syncDeploymentWindow`. */
export function windowIsBehind({ settings: { retentionSeconds: wanted } }: Context): Sql {
  return sql`(SELECT retention_seconds < ${wanted} OR (retention_seconds > ${wanted} AND ${IS_NEW}) FROM store)`;
}

/**
 * Lengthens the deployment's window to CAIRN_RETENTION_DAYS, if that is safe. Expiry is computed from the window, so a
 * longer window would bring expired checkpoints back. This statement therefore changes nothing until the sweep has
 * deleted all that had expired by `asOf`. On a busy service that is true only just after a step of expiry, so that
 * step's batch ends with this statement. It also waits for moves, since rows on their way here may have expired.
 */
export function lengthenDeploymentWindow(context: Context, asOf: number): Sql {
  const wanted = context.settings.retentionSeconds;
  const due = sql`SELECT id FROM sessions WHERE due_at <= ${asOf}`;
  return sql`UPDATE store SET retention_seconds = ${wanted}, retention_twin = ${wanted}, retention_chosen = 1
    WHERE iif(${windowIsBehind(context)} AND NOT ${HAS_MOVE_UNDER_WAY},
      NOT EXISTS (SELECT 1 FROM owners WHERE review_after IS NOT NULL) AND NOT EXISTS (${dueForRemoval(asOf, due, 1)}), 0)
    RETURNING 1`;
}

/** Lets the window follow the setting as far as a Worker may, and returns whether it changed. */
export async function syncDeploymentWindow(context: Context): Promise<boolean> {
  try {
    const changed = lengthenDeploymentWindow(context, context.now());
    return (await context.db.writeRepeatable([], { changed })).changed.length > 0;
  } catch (error) {
    // Reads come through here, and must still work when D1 or the owner takes no writes.
    return error instanceof StorageFull ? false : unlessMoving(error);
  }
}
