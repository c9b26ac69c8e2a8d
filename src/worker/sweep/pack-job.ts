import { jsonList } from "../platform/json-rows.js";
import { sql } from "../platform/sql.js";
import { gatherNewest, MANY_GETS } from "../storage/gather.js";
import { packLog, packSmallLogs } from "../storage/pack-logs.js";
import { IDLE_AFTER } from "../storage/write.js";
import { forEachLog, LOGS_AT_ONCE } from "./for-each-log.js";
import type { SweepRun } from "./run.js";

/** `mayNeedGathering` is 1 if the log's newest revision has enough ranges for `gatherNewest` to take a closer look. */
type DueLog = { log: number; owner: number; mayNeedGathering: number };

/** The sweep's step that moves idle logs' tails to R2, merges their small packs, and gathers scattered parts. */
export async function pack(run: SweepRun): Promise<boolean> {
  const { context } = run;
  const fromDueLogs = sql`FROM logs
    WHERE pack_at <= ${run.dueBy} AND id NOT IN (${jsonList([...run.skippedLogs, ...run.packedLogs])})
    ORDER BY pack_at LIMIT ${LOGS_AT_ONCE * run.concurrency}`;
  // A log that is still being written is put off, because its saves pack its tails. But saves do not merge packs, so
  // once it has 16 it is dealt with all the same.
  const canWait = sql`written_at > ${context.now() - IDLE_AFTER}
    AND (SELECT count(*) FROM (SELECT 1 FROM packs WHERE log = logs.id LIMIT 16)) < 16`;
  const { postponed } = await context.db.writeRepeatable([], {
    postponed: run.eager
      ? undefined
      : sql`UPDATE logs SET pack_at = written_at + ${IDLE_AFTER}
          WHERE id IN (SELECT id ${fromDueLogs}) AND ${canWait} RETURNING id`,
  });
  if (postponed.length > 0) return true;
  const logs = await context.db.all(sql<DueLog>`SELECT id AS log, owner,
    (SELECT ranges FROM revisions WHERE log = logs.id ORDER BY number DESC LIMIT 1) > ${MANY_GETS} AS mayNeedGathering
    ${fromDueLogs}`);
  await packTogether(run, logs);
  const rest = logs.filter(({ log }) => !run.packedLogs.includes(log));
  await forEachLog(run, "pack", rest, async ({ log, owner, mayNeedGathering }) => {
    if (!(await packLog(context, log))) return;
    recordPacked(run, [log]);
    if (mayNeedGathering) await gatherNewest(context, owner, log);
  });
  return logs.length > 0;
}

/** Packs small logs in groups. One at a time, many short sessions would use up a run's D1 calls. */
function packTogether(run: SweepRun, logs: DueLog[]): Promise<void> {
  const candidates = logs.filter(({ mayNeedGathering }) => !mayNeedGathering).map(({ log }) => log);
  const groups = Map.groupBy(candidates, (_, index) => Math.floor(index / LOGS_AT_ONCE));
  return run.inParallel(
    [...groups.values()].filter((group) => group.length > 1),
    async (group) => {
      try {
        recordPacked(run, await packSmallLogs(run.context, group));
      } catch {
        // The caller goes on to pack these logs one by one. That reports the failure, and puts off only the log at fault.
      }
    },
  );
}

/** A log that a save added to meanwhile is still due in D1. Recording it here leaves it for the next run. */
function recordPacked(run: SweepRun, logs: number[]): void {
  run.packedLogs.push(...logs);
  run.counts.logsPacked += logs.length;
}
