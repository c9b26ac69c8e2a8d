import { succeedsWithoutConflict } from "../platform/conflicts.js";
import { HOUR, MINUTE } from "../platform/platform.js";
import { sql } from "../platform/sql.js";
import { Damage } from "../storage/blocks.js";
import type { SweepRun } from "./run.js";

/** The most logs that one step takes. */
export const LOGS_AT_ONCE = 30;

/**
 * Does a job on each row's log while the budget lasts, and says whether there were any rows.
 *
 * Losing a race with another job is no failure: the log is still due, and a later step finds it again. After any other
 * error the log is skipped for the rest of the run, and its packing and scrubbing are put off, so that it cannot hold
 * up the others.
 */
export async function forEachLog<Row extends { log: number }>(
  run: SweepRun,
  job: string,
  rows: Row[],
  work: (row: Row) => Promise<void>,
): Promise<boolean> {
  const { context } = run;
  await run.inParallel(rows, async (row) => {
    try {
      await succeedsWithoutConflict(() => work(row));
    } catch (error) {
      run.recordFailure(job, error);
      run.skippedLogs.push(row.log);
      const later = context.now() + (error instanceof Damage ? HOUR : MINUTE);
      await context.db.writeRepeatable([
        // SQLite's max() of a NULL is NULL, so this schedules no work that was not already planned.
        sql`UPDATE logs SET pack_at = max(pack_at, ${later}), scrub_at = max(scrub_at, ${later}) WHERE id = ${row.log}`,
      ]);
    }
  });
  return rows.length > 0;
}
