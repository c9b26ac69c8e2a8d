import type { Context } from "./context.js";
import { DatabaseFault, WriteConflict } from "./database.js";
import { backOff } from "./platform.js";

const MAX_ATTEMPTS = 10;
const MAX_FAULTS = 3;

/**
 * Runs work that reads, plans and then writes one guarded batch, and runs it again whenever a guard aborts that batch.
 * The next attempt reads the changed data, so it either makes a new plan or fails with the exact error.
 *
 * With `retryDatabaseFaults`, the work is also run again when D1 gave no answer. The batch may then have been
 * committed, so the work must be able to recognise its own earlier commit.
 */
export async function retryOnConflict<Result>(
  context: Context,
  work: (attempt: number) => Promise<Result>,
  { retryDatabaseFaults = false } = {},
): Promise<Result> {
  for (let attempt = 1, faults = 0; ; attempt++) {
    try {
      return await work(attempt);
    } catch (error) {
      const again =
        error instanceof WriteConflict ||
        (retryDatabaseFaults && error instanceof DatabaseFault && ++faults < MAX_FAULTS);
      if (!again || attempt === MAX_ATTEMPTS) throw error;
      if (attempt > 1) await backOff(context, attempt - 1, 5);
    }
  }
}

/**
 * Runs work once, and returns false if a guard aborted its batch. This suits the sweep's jobs: their work stays marked
 * in D1 until it is done, so a later run finds it again.
 */
export async function succeedsWithoutConflict(work: () => Promise<unknown>): Promise<boolean> {
  try {
    await work();
    return true;
  } catch (error) {
    if (error instanceof WriteConflict) return false;
    throw error;
  }
}
