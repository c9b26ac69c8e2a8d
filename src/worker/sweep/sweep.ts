import type { SweepReport } from "../../protocol/sweep.js";
import { expireImports } from "../archive/abandon.js";
import { syncDeploymentWindow } from "../model/deployment-window.js";
import { dueForRemoval } from "../model/schedule.js";
import type { Context } from "../platform/context.js";
import { WriteConflict } from "../platform/database.js";
import { isoTime } from "../platform/platform.js";
import { sql } from "../platform/sql.js";
import { expireDue, reviewSessions } from "../retention/expire.js";
import { expireRecords, purgeOwners, purgeSessions } from "../retention/purge.js";
import { deleteGarbage, pastGrace, reconcile } from "../storage/reclaim.js";
import { collect, dropEmpty, flattenHeavy, pack, reencryptStale, scrub } from "./log-jobs.js";
import { Run } from "./run.js";

/** A bounded piece of a job, which says whether it found work. What is left to do is always in D1, never in a run. */
type Step = (run: Run) => Promise<boolean>;

/** In the order in which work flows from one to the next. */
const JOBS: Record<string, Step> = {
  window: ({ context }) => syncDeploymentWindow(context),
  review: ({ context }) => reviewSessions(context),
  async imports({ context, counts }) {
    const expired = await expireImports(context);
    counts.recordsExpired += expired;
    return expired > 0;
  },
  async owners({ context, counts }) {
    const { found, owners } = await purgeOwners(context);
    counts.ownersRemoved += owners;
    return found;
  },
  async expire({ context, counts }) {
    const { found, checkpoints } = await expireDue(context);
    counts.checkpointsExpired += checkpoints;
    return found;
  },
  async purge({ context, counts }) {
    const { found, checkpoints, sessions } = await purgeSessions(context);
    counts.checkpointsPurged += checkpoints;
    counts.sessionsRemoved += sessions;
    return found;
  },
  async records({ context, counts }) {
    const expired = await expireRecords(context);
    counts.recordsExpired += expired;
    return expired > 0;
  },
  collect,
  dropEmpty,
  scrub,
  flatten: flattenHeavy,
  pack,
  reencrypt: reencryptStale,
  async reconcile(run) {
    const restart = run.eager && !run.reconciling;
    run.reconciling = true;
    const { orphans, missing, more } = await reconcile(run.context, restart);
    run.counts.orphansFound += orphans;
    run.counts.packsMissing += missing;
    return more;
  },
  async garbage({ context, counts }) {
    const deleted = await deleteGarbage(context);
    counts.objectsDeleted += deleted;
    return deleted > 0;
  },
};

/** The most of the budget that one job takes before the others have their turn. */
const TURN = 0.15;
/** A batch that is refused this often in a row has met no rival, but a constraint that it will always break. */
const MAX_LOST_RACES = 20;

/** Expires, collects and packs until nothing is due or the budget is spent. Safe to run twice at once, or to cut off. */
export async function sweep(context: Context, { eager }: { eager: boolean }): Promise<SweepReport> {
  const run = new Run(context, eager);
  const failed = new Set<string>();
  const jobs = Object.entries(JOBS);
  // It ends when every job in a row has found nothing.
  let idle = 0;
  for (let index = 0; idle < jobs.length && run.hasBudget(); index++) {
    const [name, step] = jobs[index % jobs.length] as [string, Step];
    idle++;
    let lost = 0;
    for (const until = Math.min(1, run.used + TURN); !failed.has(name) && run.used < until; idle = 0) {
      try {
        if (!(await step(run))) break;
        lost = 0;
      } catch (error) {
        if (error instanceof WriteConflict && ++lost < MAX_LOST_RACES) continue;
        run.fail(name, error);
        failed.add(name);
        break;
      }
    }
  }
  const report = {
    at: isoTime(context.now()),
    dryRun: false,
    more: idle < jobs.length || failed.size > 0,
    ...run.counts,
  };
  context.log({ event: "sweep", requestId: context.id, ...report, queries: context.db.calls, ...context.spent });
  await context.db.writeRepeatable([sql`UPDATE store SET last_sweep = ${JSON.stringify(report)}`]);
  return report;
}

const PREVIEW_ROWS = 10_000;

/** What a sweep would destroy first, each counted up to 10,000. What follows from that is not foreseen. */
export async function previewSweep(context: Context): Promise<SweepReport> {
  const now = context.now();
  const due = sql`SELECT id FROM sessions WHERE due_at <= ${now} OR owner IN (SELECT id FROM owners WHERE review_after IS NOT NULL)`;
  const counts = await context.db.first(sql<Record<string, number>>`SELECT
    (SELECT count(*) FROM (SELECT DISTINCT * FROM (${dueForRemoval(now, due, PREVIEW_ROWS, { surplus: true })}))) AS checkpointsExpired,
    (SELECT coalesce(sum(checkpoints), 0) FROM (SELECT checkpoints FROM sessions WHERE state = 'deleted' LIMIT ${PREVIEW_ROWS})) AS checkpointsPurged,
    (SELECT count(*) FROM (SELECT 1 FROM sessions WHERE state = 'deleted' LIMIT ${PREVIEW_ROWS})) AS sessionsRemoved,
    (SELECT count(*) FROM owners WHERE deleted_at IS NOT NULL) AS ownersRemoved,
    (SELECT count(*) FROM (SELECT 1 FROM revisions WHERE dead = 1 LIMIT ${PREVIEW_ROWS})) AS revisionsCollected,
    (SELECT count(*) FROM (SELECT 1 FROM packs WHERE ${pastGrace(context)} LIMIT ${PREVIEW_ROWS})) AS objectsDeleted`);
  const more = Object.values(counts ?? {}).some((count) => count > 0);
  return { at: isoTime(now), dryRun: true, more, ...new Run(context, true).counts, ...counts };
}
