import type { Context } from "../platform/context.js";
import { guard } from "../platform/guards.js";
import { jsonList } from "../platform/json-rows.js";
import { each, type Sql, sql } from "../platform/sql.js";

/** A log as a job that rewrites it saw it. */
export interface LogState {
  id: number;
  owner: number;
  epoch: number;
  length: number;
}

export function logState(log: number): Sql<LogState> {
  return sql`SELECT id, owner, epoch, length FROM logs WHERE id = ${log}`;
}

/**
 * Opens every batch that rewrites recipes or blocks. It aborts if another such batch has come since the
 * logs were read. Saves only add to a log, so they neither check nor raise the epoch.
 */
export function checkAndRaiseEpochs(logs: readonly Pick<LogState, "id" | "epoch">[]): Sql[] {
  const seen = each(logs.map(({ id, epoch }) => [id, epoch]));
  return [
    guard(
      "log-epoch-unchanged",
      sql`(SELECT count(*) FROM ${seen} s JOIN logs l ON l.id = s.value ->> 0 AND l.epoch = s.value ->> 1) = ${logs.length}`,
    ),
    sql`UPDATE logs SET epoch = epoch + 1 WHERE id IN (SELECT value ->> 0 FROM ${seen})`,
  ];
}

/** No later save builds on a damaged log, and taking its label away makes the next one start a new log. */
export function setDamaged(logs: Sql): Sql {
  return sql`UPDATE logs SET damaged = 1, label = NULL WHERE id IN (${logs}) AND NOT damaged`;
}

export function markDamaged(context: Context, logs: number[]): Promise<unknown> {
  return context.db.writeRepeatable([setDamaged(jsonList(logs))]);
}

/** Starts the grace period of the packs that the condition selects. Their blocks must be gone. */
export function retirePacks(context: Context, condition: Sql): Sql {
  return sql`UPDATE packs SET state = 'garbage', log = NULL, since = ${context.now()} WHERE ${condition}`;
}

/** Deletes the tails that the condition selects, and notes when, for the keys that they were under. */
export function deleteTails(context: Context, condition: Sql): Sql[] {
  return [
    sql`UPDATE store SET tails_deleted_at = json_patch(tails_deleted_at, used.times) FROM (
        SELECT json_group_object(key_id, ${context.now()}) AS times FROM (SELECT DISTINCT key_id FROM tails WHERE ${condition} AND key_id <> '')
      ) used WHERE used.times <> '{}'`,
    sql`DELETE FROM tails WHERE ${condition}`,
  ];
}
