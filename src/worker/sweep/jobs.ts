import { expireImports } from "../archive/abandon.js";
import { syncDeploymentWindow } from "../model/deployment-window.js";
import { reencryptText } from "../model/reencrypt-text.js";
import { tendBucket } from "../operations/bucket.js";
import { countDueRecords } from "../owners/count-records.js";
import { expireDue, reviewSessions } from "../retention/expire.js";
import { expireRecords, purgeOwners, purgeSessions } from "../retention/purge.js";
import { deleteGarbage } from "../storage/garbage.js";
import { reconcile } from "../storage/reconcile.js";
import { collect, dropEmpty, flattenLongChains, reencryptPacks, scrub } from "./log-jobs.js";
import { pack } from "./pack-job.js";
import type { SweepRun } from "./run.js";
import { verifyOnRota } from "./verify-job.js";

/**
 * Does a bounded piece of a job, and says whether it found work. What remains to be done is always recorded in D1, so
 * the next step, or the next run, can take it up.
 */
export type Step = (run: SweepRun) => Promise<boolean>;

/**
 * The sweep's jobs, by the names under which their failures are logged. They are in the order in which one makes work
 * for the next: removing checkpoints leaves dead revisions, collecting those leaves dead bytes, and scrubbing and
 * packing leave garbage packs.
 */
export const JOBS: Record<string, Step> = {
  async bucket(run) {
    run.mayDeleteObjects ??= await tendBucket(run.unfenced);
    return false;
  },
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
  flatten: flattenLongChains,
  // Packing takes an idle log off the rota of those being written, so that rota goes first.
  verify: verifyOnRota,
  pack,
  count: ({ context }) => countDueRecords(context),
  reencrypt: reencryptPacks,
  reencryptText: ({ context }) => reencryptText(context),
  async reconcile(run) {
    if (!run.mayDeleteObjects) return false;
    const startNow = run.eager && !run.hasStartedReconciling;
    run.hasStartedReconciling = true;
    const { orphans, missing, more } = await reconcile(run.context, startNow);
    run.counts.orphansFound += orphans;
    run.counts.packsMissing += missing;
    return more;
  },
  async garbage({ context, counts, mayDeleteObjects }) {
    if (!mayDeleteObjects) return false;
    const { found, deleted } = await deleteGarbage(context);
    counts.objectsDeleted += deleted;
    return found;
  },
};
