import { succeedsWithoutConflict } from "../platform/conflicts.js";
import { jsonList } from "../platform/json-rows.js";
import { HOUR, MINUTE } from "../platform/platform.js";
import { type Sql, sql } from "../platform/sql.js";
import { Damage } from "../storage/blocks.js";
import { collectRevisions } from "../storage/collect.js";
import { flatten, gatherNewest, MANY_GETS } from "../storage/flatten.js";
import { packLog, packSmallLogs } from "../storage/pack-logs.js";
import { reencrypt, stalePacks } from "../storage/reencrypt.js";
import { dropEmptyLogs, scrubLog } from "../storage/scrub.js";
import { IDLE_AFTER } from "../storage/write.js";
import type { Run } from "./run.js";

/* The sweep's steps on logs. Each does a bounded amount, and says whether it found work. */

const LOGS_AT_ONCE = 30;

type DueLog = { log: number; owner: number; scattered: number };

export async function collect(run: Run): Promise<boolean> {
  const { found, collected } = await collectRevisions(run.context, run.skippedLogs);
  run.counts.revisionsCollected += collected;
  return found;
}

export async function dropEmpty(run: Run): Promise<boolean> {
  const dropped = await dropEmptyLogs(run.context);
  run.counts.logsScrubbed += dropped;
  return dropped > 0;
}

export async function scrub(run: Run): Promise<boolean> {
  const due = sql<{
    log: number;
  }>`SELECT id AS log FROM logs WHERE scrub_at <= ${run.horizon} AND id NOT IN (${skipped(run)})
    ORDER BY scrub_at LIMIT ${LOGS_AT_ONCE}`;
  return forEachLog(run, "scrub", await run.context.db.all(due), async ({ log }) => {
    if (await scrubLog(run.context, log, () => run.hasBudget())) run.counts.logsScrubbed++;
  });
}

export async function flattenHeavy(run: Run): Promise<boolean> {
  const heavy = sql<{ log: number; revision: number; owner: number }>`
    SELECT log, min(number) AS revision, (SELECT owner FROM logs WHERE id = log) AS owner FROM (
      SELECT log, number FROM revisions INDEXED BY revisions_heavy WHERE allowance <= 0 AND log NOT IN (${skipped(run)}) LIMIT ${LOGS_AT_ONCE}
    ) GROUP BY log`;
  return forEachLog(run, "flatten", await run.context.db.all(heavy), async (ref) => {
    if (await flatten(run.context, ref.owner, ref)) run.counts.revisionsFlattened++;
  });
}

export async function pack(run: Run): Promise<boolean> {
  const { context } = run;
  const due = sql`FROM logs WHERE pack_at <= ${run.horizon} AND id NOT IN (${jsonList([...run.skippedLogs, ...run.packedLogs])})
    ORDER BY pack_at LIMIT ${LOGS_AT_ONCE}`;
  // A log that is still being written packs its own tails. Its packs are merged all the same, once there are many.
  const busy = sql`written_at > ${context.now() - IDLE_AFTER} AND (SELECT count(*) FROM (SELECT 1 FROM packs WHERE log = logs.id LIMIT 16)) < 16`;
  const { postponed } = await context.db.writeRepeatable([], {
    postponed: run.eager
      ? undefined
      : sql`UPDATE logs SET pack_at = written_at + ${IDLE_AFTER} WHERE id IN (SELECT id ${due}) AND ${busy} RETURNING id`,
  });
  if (postponed.length > 0) return true;
  const logs = await context.db.all(sql<DueLog>`SELECT id AS log, owner,
    (SELECT ranges FROM revisions WHERE log = logs.id ORDER BY number DESC LIMIT 1) > ${MANY_GETS} AS scattered ${due}`);
  await packTogether(run, logs);
  const rest = logs.filter(({ log }) => !run.packedLogs.includes(log));
  await forEachLog(run, "pack", rest, async ({ log, owner, scattered }) => {
    if (!(await packLog(context, log))) return;
    notePacked(run, [log]);
    if (scattered) await gatherNewest(context, owner, log);
  });
  return logs.length > 0;
}

/** Many short sessions would use up a run's D1 calls if each log were packed alone. */
function packTogether(run: Run, logs: DueLog[]): Promise<void> {
  const plain = logs.filter(({ scattered }) => !scattered);
  const groups = [...Map.groupBy(plain, ({ owner }) => owner)].filter(([, group]) => group.length > 1);
  return run.inParallel(groups, async ([owner, group]) => {
    try {
      const ids = group.map(({ log }) => log);
      notePacked(run, await packSmallLogs(run.context, owner, ids));
    } catch {
      // They are then packed one by one, which reports the fault and leaves only its log for later.
    }
  });
}

/** A save that came meanwhile keeps a log on the list. It can wait for the next run. */
function notePacked(run: Run, logs: number[]): void {
  run.packedLogs.push(...logs);
  run.counts.logsPacked += logs.length;
}

export async function reencryptStale(run: Run): Promise<boolean> {
  if (run.context.settings.writeKey === "") return false;
  const stale = sql<{ id: number; log: number }>`SELECT min(id) AS id, log FROM (
      SELECT id, log FROM packs INDEXED BY packs_by_key_id WHERE ${stalePacks(run.context)} AND log NOT IN (${skipped(run)}) LIMIT ${LOGS_AT_ONCE}
    ) GROUP BY log`;
  return forEachLog(run, "reencrypt", await run.context.db.all(stale), async (stalePack) => {
    await reencrypt(run.context, stalePack);
    run.counts.packsReencrypted++;
  });
}

function skipped(run: Run): Sql {
  return jsonList(run.skippedLogs);
}

/** A log whose job fails is left for later, so that it cannot hold up the others. */
async function forEachLog<Row extends { log: number }>(
  run: Run,
  job: string,
  rows: Row[],
  work: (row: Row) => Promise<void>,
): Promise<boolean> {
  const { context } = run;
  await run.inParallel(rows, async (row) => {
    try {
      await succeedsWithoutConflict(() => work(row));
    } catch (error) {
      run.fail(job, error);
      run.skippedLogs.push(row.log);
      const later = context.now() + (error instanceof Damage ? HOUR : MINUTE);
      await context.db.writeRepeatable([
        sql`UPDATE logs SET pack_at = max(pack_at, ${later}), scrub_at = max(scrub_at, ${later}) WHERE id = ${row.log}`,
      ]);
    }
  });
  return rows.length > 0;
}
