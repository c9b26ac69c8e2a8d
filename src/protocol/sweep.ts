import { z } from "zod";
import { Count, Time } from "./values.js";

export const SweepCounts = z.object({
  checkpointsExpired: Count,
  checkpointsPurged: Count,
  sessionsRemoved: Count,
  ownersRemoved: Count,
  /** Uploads, imports, tokens, idempotency records and attachments without a checkpoint. */
  recordsExpired: Count,
  revisionsCollected: Count,
  revisionsFlattened: Count,
  logsScrubbed: Count,
  logsPacked: Count,
  packsReencrypted: Count,
  orphansFound: Count,
  /** Live packs whose object is gone or cut. */
  packsMissing: Count,
  objectsDeleted: Count,
  failures: Count,
});
export type SweepCounts = z.output<typeof SweepCounts>;

export const SweepReport = SweepCounts.extend({
  at: Time,
  dryRun: z.boolean(),
  /** True while work is left that another run could do now. */
  more: z.boolean(),
}).meta({ id: "SweepReport" });
export type SweepReport = z.output<typeof SweepReport>;
