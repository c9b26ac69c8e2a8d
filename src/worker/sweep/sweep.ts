import type { SweepReport } from "../../protocol/sweep.js";
import { resumeMoves } from "../moves/resume.js";
import { sizesWithNote } from "../operations/growth.js";
import type { Context } from "../platform/context.js";
import { WriteConflict } from "../platform/database.js";
import { HAS_MOVE_UNDER_WAY } from "../platform/fences.js";
import { isoTime } from "../platform/platform.js";
import { named, sql } from "../platform/sql.js";
import { JOBS, type Step } from "./jobs.js";
import { SweepRun } from "./run.js";

/** The share of the budget that one job may use before the others have their turn. */
const BUDGET_PER_TURN = 0.15;
/**
 * A step that loses a race is tried again. After this many conflicts in a row, the cause is taken to be a constraint
 * that its batch will always break, and the job counts as failed.
 */
const MAX_CONFLICTS = 20;

/**
 * Gives each job a turn, round and round, until none has work or the budget is spent. A job that fails sits out the
 * rest of the run. Two sweeps may run at once, and one may be cut off anywhere, because every step finds its work in D1
 * and guards its own batch. While the database has a move under way, the run works on that instead.
 */
export async function sweep(context: Context, { eager }: { eager: boolean }): Promise<SweepReport> {
  const run = new SweepRun(context, eager);
  const failedJobs = new Set<string>();
  const jobs = Object.entries(JOBS);
  // One job's work can make work for another, so this count starts again whenever a step finds something to do.
  let jobsWithoutWork = 0;
  for (let index = 0; jobsWithoutWork < jobs.length && run.hasBudget() && !run.hasMetMove; index++) {
    const [name, step] = jobs[index % jobs.length] as [string, Step];
    jobsWithoutWork++;
    let conflicts = 0;
    for (
      const turnEnd = Math.min(1, run.budgetUsed + BUDGET_PER_TURN);
      !failedJobs.has(name) && run.budgetUsed < turnEnd;
      jobsWithoutWork = 0
    ) {
      try {
        if (!(await step(run))) break;
        conflicts = 0;
      } catch (error) {
        if (error instanceof WriteConflict && ++conflicts < MAX_CONFLICTS) continue;
        run.recordFailure(name, error);
        failedJobs.add(name);
        break;
      }
    }
  }
  if (run.hasMetMove)
    for (const failure of await resumeMoves(context, () => run.hasBudget())) run.recordFailure("move", failure);
  const report = {
    at: isoTime(context.now()),
    dryRun: false,
    more: jobsWithoutWork < jobs.length || failedJobs.size > 0 || run.hasMetMove,
    ...run.counts,
  };
  context.log({
    event: "sweep",
    requestId: context.id,
    database: context.db.number > 1 ? context.db.number : undefined,
    ...report,
    queries: context.db.calls,
    failedGuards: context.db.failedGuards.size > 0 ? [...context.db.failedGuards] : undefined,
    ...context.spent,
  });
  await context.db.writeRepeatable([
    named(
      "record-sweep",
      sql`UPDATE store SET last_sweep = ${JSON.stringify(report)}, sizes = ${sizesWithNote(context)}
        WHERE NOT ${HAS_MOVE_UNDER_WAY}`,
    ),
  ]);
  return report;
}
