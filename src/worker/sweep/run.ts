import { MIB } from "../../protocol/limits.js";
import { NEVER } from "../model/expiry.js";
import { noCounts } from "../operations/sweep-reports.js";
import { type Context, logFailure } from "../platform/context.js";
import { inDatabase } from "../platform/databases.js";
import { sweepFence, WaitsForMove } from "../platform/fences.js";
import { inParallel } from "../platform/parallel.js";
import { SECOND } from "../platform/platform.js";

/**
 * A run's budget. It is well inside a cron's 30 s of CPU, its 10,000 subrequests, and the minute until the next run.
 */
const MAX_BLOCK_BYTES_PER_RUN = 256 * MIB;
const MAX_OBJECT_CALLS = 4000;
const MAX_WALL_TIME = 45 * SECOND;
/** The budget is checked only between steps, so this many D1 calls are kept in reserve for each step under way. */
const QUERIES_PER_STEP = 12;

/** One run of the sweep in one database: its budget, and what it has done. */
export class SweepRun {
  /** Behind the sweep's fence. */
  readonly context: Context;
  /** For the work that must go on during a move. */
  readonly unfenced: Context;
  /** True once the fence has stopped a job. */
  hasMetMove = false;
  /**
   * True for a run that an admin asked for. It does not wait for logs to go idle, for the pause between two scrubs of a
   * log, for the daily comparison of the bucket with D1, or for the daily round of verifying.
   */
  readonly eager: boolean;
  readonly counts = noCounts();
  /** Logs on which a job has failed. The rest of this run leaves them alone. */
  readonly skippedLogs: number[] = [];
  /** Logs that this run has packed. It does not pack them again, however often saves add to them. */
  readonly packedLogs: number[] = [];
  /** An eager run starts a round of `reconcile` only once. Otherwise it would never run out of work. */
  hasStartedReconciling = false;
  /** A run verifies one stretch of each rota, however often the turn comes round. */
  hasVerified = false;
  /** Whether the bucket is this database's to delete from. Undefined until the run has looked. */
  mayDeleteObjects: boolean | undefined;
  /** How many pieces of work `inParallel` does at a time. */
  readonly concurrency: number;
  private readonly startedAt: number;

  constructor(context: Context, eager: boolean) {
    this.context = inDatabase(context, context.db.number, sweepFence());
    this.unfenced = context;
    this.eager = eager;
    this.startedAt = context.now();
    this.concurrency = context.settings.sweepQueries >= 500 ? 3 : 1;
  }

  /** A log is packed or scrubbed in this run if its `pack_at` or `scrub_at` is no later than this time. */
  get dueBy(): number {
    return this.eager ? NEVER : this.context.now();
  }

  /** The largest share that has been used of any budget. At 1 the run must stop. */
  get budgetUsed(): number {
    const { db, spent, settings } = this.context;
    return Math.max(
      db.calls / (settings.sweepQueries - QUERIES_PER_STEP * this.concurrency),
      spent.objectCalls / MAX_OBJECT_CALLS,
      spent.blockBytes / MAX_BLOCK_BYTES_PER_RUN,
      (this.context.now() - this.startedAt) / MAX_WALL_TIME,
    );
  }

  hasBudget(): boolean {
    return this.budgetUsed < 1;
  }

  /** Works through items, a few at a time, while the budget lasts. */
  inParallel<Item extends object>(items: Item[], work: (item: Item) => Promise<void>): Promise<void> {
    return inParallel(items, this.concurrency, work, () => this.hasBudget());
  }

  /** Counts and logs a failure. The run goes on with other work, unless a move is in the way. */
  recordFailure(job: string, error: unknown): void {
    if (error instanceof WaitsForMove) this.hasMetMove = true;
    else this.counts.failures++;
    logFailure(this.context, job, error);
  }
}
