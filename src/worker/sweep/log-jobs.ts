/*
 * The sweep's steps on logs, apart from packing. Each finds some logs that are due, hands them to `storage`, and says
 * whether it found any.
 */
import { jsonList } from "../platform/json-rows.js";
import { type Sql, sql } from "../platform/sql.js";
import { collectRevisions } from "../storage/collect.js";
import { dropEmptyLogs } from "../storage/drop-empty-logs.js";
import { flatten } from "../storage/flatten.js";
import { needsReencryption, reencrypt } from "../storage/reencrypt.js";
import { scrubLog } from "../storage/scrub.js";
import { forEachLog, LOGS_AT_ONCE } from "./for-each-log.js";
import type { SweepRun } from "./run.js";

export async function collect(run: SweepRun): Promise<boolean> {
  const { found, collected } = await collectRevisions(run.context, run.skippedLogs);
  run.counts.revisionsCollected += collected;
  return found;
}

export async function dropEmpty(run: SweepRun): Promise<boolean> {
  const dropped = await dropEmptyLogs(run.context);
  run.counts.logsScrubbed += dropped;
  return dropped > 0;
}

export async function scrub(run: SweepRun): Promise<boolean> {
  const due = sql<{ log: number }>`SELECT id AS log FROM logs
    WHERE scrub_at <= ${run.dueBy} AND id NOT IN (${skippedLogIds(run)})
    ORDER BY scrub_at LIMIT ${LOGS_AT_ONCE}`;
  return forEachLog(run, "scrub", await run.context.db.all(due), async ({ log }) => {
    if (await scrubLog(run.context, log, () => run.hasBudget())) run.counts.logsScrubbed++;
  });
}

/**
 * Flattens revisions that have used up their allowance. It takes one for each log, because two rewrites of the same log
 * at once would conflict.
 */
export async function flattenLongChains(run: SweepRun): Promise<boolean> {
  const due = sql<{ log: number; revision: number; owner: number }>`
    SELECT log, min(number) AS revision, (SELECT owner FROM logs WHERE id = log) AS owner FROM (
      SELECT log, number FROM revisions INDEXED BY revisions_heavy
      WHERE allowance <= 0 AND log NOT IN (${skippedLogIds(run)}) LIMIT ${LOGS_AT_ONCE}
    ) GROUP BY log`;
  return forEachLog(run, "flatten", await run.context.db.all(due), async (ref) => {
    if (await flatten(run.context, ref.owner, ref)) run.counts.revisionsFlattened++;
  });
}

/** Rewrites packs that are not under the present key, one for each log. */
export async function reencryptPacks(run: SweepRun): Promise<boolean> {
  if (run.context.settings.writeKey === "") return false;
  const due = sql<{ id: number; log: number }>`SELECT min(id) AS id, log FROM (
      SELECT id, log FROM packs INDEXED BY packs_by_key_id
      WHERE ${needsReencryption(run.context)} AND log NOT IN (${skippedLogIds(run)}) LIMIT ${LOGS_AT_ONCE}
    ) GROUP BY log`;
  return forEachLog(run, "reencrypt", await run.context.db.all(due), async (pack) => {
    await reencrypt(run.context, pack);
    run.counts.packsReencrypted++;
  });
}

function skippedLogIds(run: SweepRun): Sql {
  return jsonList(run.skippedLogs);
}
