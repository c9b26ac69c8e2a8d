import type { Context } from "../platform/context.js";
import { guard } from "../platform/guards.js";
import { jsonList, jsonRows } from "../platform/json-rows.js";
import { type Sql, sql } from "../platform/sql.js";

/** A log's row as a job read it, before planning a rewrite of its recipes or blocks. */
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
 * The first statements of every batch that rewrites or deletes recipes or blocks: collecting, scrubbing, packing,
 * flattening and gathering.
 *
 * Such a job reads a log, works out a change, and commits it later. The batch aborts unless the log's epoch is still
 * the one that the job read, and then raises it. So of two jobs that read the same state only one commits, and no job
 * acts on recipes or blocks that another has replaced.
 *
 * A save only adds to a log, so it checks the epoch only if it has relied on the recipes: see `combine.ts`.
 */
export function checkAndRaiseEpochs(logs: readonly Pick<LogState, "id" | "epoch">[]): Sql[] {
  return [
    checkEpochs(logs),
    sql`UPDATE logs SET epoch = epoch + 1 WHERE id IN (${jsonList(logs.map(({ id }) => id))})`,
  ];
}

export function checkEpochs(logs: readonly Pick<LogState, "id" | "epoch">[]): Sql {
  return guard(
    "log-epoch-unchanged",
    sql`(SELECT count(*) FROM (${jsonRows(["id", "epoch"], logs)}) seen JOIN logs l ON l.id = seen.id AND l.epoch = seen.epoch)
      = ${logs.length}`,
  );
}

/**
 * Records that logs may hold parts of several names, which keeps the first release from writing to them: see
 * `migrations/0004_shared_logs.sql`. Whatever raises their `last_revision` afterwards must raise `shared_revision` too.
 */
export function markShared(logs: readonly number[]): Sql {
  return sql`UPDATE logs SET shared_revision = last_revision WHERE id IN (${jsonList(logs)}) AND shared_revision IS NULL`;
}

/**
 * Marks logs as damaged, given as a query for their ids. No later save builds on a damaged log. Its label is removed
 * too, so that the next save of the part starts a new log.
 */
export function setDamaged(logs: Sql): Sql {
  return sql`UPDATE logs SET damaged = 1, label = NULL WHERE id IN (${logs}) AND NOT damaged`;
}

export function markDamaged(context: Context, logs: number[]): Promise<unknown> {
  return context.db.writeRepeatable([setDamaged(jsonList(logs))]);
}

/**
 * Marks the packs that the condition selects as garbage, which starts their grace period. The same batch must delete
 * their blocks' rows. Their objects stay in R2 meanwhile, for reads under way and for a rewound database.
 */
export function retirePacks(context: Context, condition: Sql): Sql {
  return sql`UPDATE packs SET state = 'garbage', log = NULL, since = ${context.now()} WHERE ${condition}`;
}

/**
 * Deletes the tails that the condition selects, and records the time for each encryption key that they used. Rewinding
 * D1 would bring those tails back, so the time tells an operator how long an old key is still needed.
 */
export function deleteTails(context: Context, condition: Sql): Sql[] {
  return [
    sql`UPDATE store SET tails_deleted_at = json_patch(tails_deleted_at, used.times) FROM (
        SELECT json_group_object(key_id, ${context.now()}) AS times
        FROM (SELECT DISTINCT key_id FROM tails WHERE ${condition} AND key_id <> '')
      ) used WHERE used.times <> '{}'`,
    sql`DELETE FROM tails WHERE ${condition}`,
  ];
}
