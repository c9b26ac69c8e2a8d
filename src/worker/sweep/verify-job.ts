import { publicOwnerId } from "../owners/owners.js";
import { advanceRota, readRounds } from "../storage/rotas.js";
import type { SweepRun } from "./run.js";

/**
 * The sweep's step that verifies stored bytes: one stretch of each rota in a run. A rota is never finished, so this
 * never reports work, and neither holds up the other jobs nor keeps the run's `more` true.
 */
export async function verifyOnRota(run: SweepRun): Promise<boolean> {
  if (run.hasVerified) return false;
  run.hasVerified = true;
  const { context } = run;
  try {
    const rounds = await readRounds(context);
    for (const name of ["written", "all"] as const) {
      const { damagedOwners, failures } = await advanceRota(context, name, rounds[name], run.eager && name === "all");
      for (const owner of damagedOwners)
        context.log({ event: "damage", requestId: context.id, owner: publicOwnerId(owner) });
      for (const failure of failures) run.recordFailure("verify", failure);
    }
  } catch (error) {
    run.recordFailure("verify", error);
  }
  return false;
}
