import type { Context } from "./context.js";
import { DatabaseFault, WriteConflict } from "./database.js";
import { backOff } from "./platform.js";

const MAX_ATTEMPTS = 10;
const MAX_FAULTS = 3;

/**
 * Runs a look-then-write until its batch holds. Looking again also gives the exact error, where the change
 * that broke the batch makes the request fail. With `retryDatabaseFaults`, a batch whose outcome is unknown is tried
 * again too: the work must then recognise its own earlier commit.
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

/** False if the work lost a race. For jobs whose work stays marked until it is done. */
export async function succeedsWithoutConflict(work: () => Promise<unknown>): Promise<boolean> {
  try {
    await work();
    return true;
  } catch (error) {
    if (error instanceof WriteConflict) return false;
    throw error;
  }
}
