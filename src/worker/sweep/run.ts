import { MIB } from "../../protocol/limits.js";
import { SweepCounts } from "../../protocol/sweep.js";
import { NEVER } from "../model/expiry.js";
import { type Context, logFailure } from "../platform/context.js";
import { inParallel } from "../platform/parallel.js";
import { SECOND } from "../platform/platform.js";

/** Well inside a cron run's 30 s of CPU, its 10,000 subrequests, and the minute until the next run. */
const BLOCK_BYTES = 256 * MIB;
const OBJECT_CALLS = 4000;
const WALL_TIME = 45 * SECOND;
/** What one step may still spend after the budget was last looked at. */
const QUERIES_PER_STEP = 12;

/** One run of the sweep: its budget, and what it has done. */
export class Run {
  readonly context: Context;
  /** An admin's run does not wait for logs to go idle, for a pause between scrubs, or for the daily look at the bucket. */
  readonly eager: boolean;
  readonly counts = Object.fromEntries(Object.keys(SweepCounts.shape).map((name) => [name, 0])) as SweepCounts;
  readonly skippedLogs: number[] = [];
  readonly packedLogs: number[] = [];
  /** Whether this run has begun its look at the bucket. */
  reconciling = false;
  private readonly concurrency: number;
  private readonly startedAt: number;

  constructor(context: Context, eager: boolean) {
    this.context = context;
    this.eager = eager;
    this.startedAt = context.now();
    this.concurrency = context.settings.sweepQueries >= 500 ? 3 : 1;
  }

  /** Work on logs that is planned for up to this time is done now. */
  get horizon(): number {
    return this.eager ? NEVER : this.context.now();
  }

  /** The largest share used of any budget, from 0 to 1. */
  get used(): number {
    const { db, spent, settings } = this.context;
    return Math.max(
      db.calls / (settings.sweepQueries - QUERIES_PER_STEP * this.concurrency),
      spent.objectCalls / OBJECT_CALLS,
      spent.blockBytes / BLOCK_BYTES,
      (this.context.now() - this.startedAt) / WALL_TIME,
    );
  }

  hasBudget(): boolean {
    return this.used < 1;
  }

  /** Works through items, a few at a time, while the budget lasts. */
  inParallel<Item extends object>(items: Item[], work: (item: Item) => Promise<void>): Promise<void> {
    return inParallel(items, this.concurrency, work, () => this.hasBudget());
  }

  fail(job: string, error: unknown): void {
    this.counts.failures++;
    logFailure(this.context, job, error);
  }
}
