import { z } from "zod";
import { DatabaseNumber, MoveUnderWay } from "./databases.js";
import { SweepReport } from "./sweep.js";
import { Count, Time } from "./values.js";

export const KeyStatus = z.object({
  /** Null stands for data in clear text. */
  id: z.string().nullable(),
  /** `writing`: new data goes under it. `reading`: set, but not first. `missing`: data has it, the settings do not. */
  state: z.enum(["writing", "reading", "missing"]),
  /** Live data under it, in R2 and in D1. */
  packs: Count,
  tails: Count,
  /** Packs that are unfinished or in their grace period. A rewound database would need them. */
  waitingPacks: Count,
  /** True once nothing needs the key, so that it can be taken out of `CAIRN_ENCRYPTION_KEYS`. */
  retirable: z.boolean(),
  /** When that will be, if only the grace period is left to wait for. */
  retirableAt: Time.nullable(),
});
export type KeyStatus = z.output<typeof KeyStatus>;

/** How far one of the sweep's rotas has come in verifying stored bytes. */
export const RotaStatus = z.object({
  /** When its present or last round started. Null before the first. */
  startedAt: Time.nullable(),
  /** About how much of that round is done, from 0 to 1, and the stored bytes that it has read. */
  progress: z.number(),
  bytes: Count,
  /** When it last came to the end of a round. */
  lastEndedAt: Time.nullable(),
});
export type RotaStatus = z.output<typeof RotaStatus>;

/** Whether the bucket belongs to this database. Objects are deleted only in the state `held`. */
export const BucketStatus = z.object({
  state: z.enum(["held", "unclaimed", "contested", "copy", "rewound", "behind", "unknown"]),
  /** What is wrong, and what to do about it. */
  problem: z.string().nullable(),
});
export type BucketStatus = z.output<typeof BucketStatus>;

/** One database. If it did not answer, `problem` says why, and the rest is null, false or empty. */
export const DatabaseStatus = z.object({
  number: DatabaseNumber,
  problem: z.string().nullable(),
  owners: Count.nullable(),
  bytes: Count.nullable(),
  full: z.boolean(),
  /** Its growth over the last day or two. Null until it has been watched for an hour, also after a move. */
  bytesPerDay: z.int().nullable(),
  /** The days until it is full at that growth. Null if it is not growing, or has no limit. */
  daysLeft: z.number().nullable(),
  lastSweptAt: Time.nullable(),
  moves: z.array(MoveUnderWay),
});
export type DatabaseStatus = z.output<typeof DatabaseStatus>;

/**
 * The answer to `GET /v1/admin/status` (the admin token), which takes no parameters. Over several databases, counts are
 * sums, and anything else is that of the database which is worst off.
 */
export const Status = z
  .object({
    lastSweep: z.union([SweepReport, z.null()]),
    /** The work that has waited longest for the sweep. Null when it has caught up. */
    oldestOverdue: z.object({ kind: z.string(), since: Time }).nullable(),
    /** Deleted and hidden, but not yet purged. All are 0 when the sweep has finished. */
    pendingDeletions: z.object({ owners: Count, sessions: Count, revisions: Count, logs: Count }),
    /** Objects in R2 that nothing uses, and when the grace period of the last one ends. */
    garbage: z.object({ objects: Count, bytes: Count, goneAt: Time.nullable() }),
    /** Logs in which damage was found, and their owners (up to 100), who can run `POST /v1/verify`. */
    damage: z.object({ logs: Count, owners: z.array(z.string()) }),
    /** The rota of the logs that are being written, and that of all logs. */
    verification: z.object({ written: RotaStatus, all: RotaStatus }),
    keys: z.array(KeyStatus),
    bucket: BucketStatus,
    databaseBytes: Count,
    /** True while new data is refused with `STORAGE_FULL`. */
    databaseFull: z.boolean(),
    databases: z.array(DatabaseStatus),
    /** The deployment's window in force, and what this Worker's CAIRN_RETENTION_DAYS asks for. */
    window: z.object({ seconds: Count, settingSeconds: Count }),
    graceSeconds: Count,
  })
  .meta({ id: "Status" });
export type Status = z.output<typeof Status>;
