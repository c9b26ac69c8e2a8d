import { ApiError } from "../../protocol/errors.js";
import type { BucketStatus } from "../../protocol/status.js";
import { recordRevocations, repeatRevocations } from "../auth/revocations.js";
import { retryOnConflict } from "../platform/conflicts.js";
import type { Context } from "../platform/context.js";
import { WriteConflict } from "../platform/database.js";
import { MINUTE } from "../platform/platform.js";
import { isContested, keepClaim, readClaim, writeClaim } from "../storage/claim.js";

/** A database that renewed its claim this recently is taken to be running. */
const RUNNING_WITHIN = 10 * MINUTE;

const ADVICE = "Give a copy a bucket of its own. If this database is to be the only one, run `cairn admin claim`.";
const PROBLEMS: Partial<Record<BucketStatus["state"], string>> = {
  copy: `Another database has claimed this bucket, so this one counts as a copy, and deletes no objects. ${ADVICE}`,
  behind: `This database is a copy or has been rewound, and deletes no objects. ${ADVICE}`,
  rewound: "This database has been rewound. The next sweep repeats its revocations, or `cairn admin claim` does now.",
  contested:
    "Within the last hour this database was rewound, or a copy of it used this bucket. No objects are deleted until an hour after that. Give a copy a bucket of its own.",
  unknown: "The bucket did not answer.",
};

export async function bucketStatus(context: Context): Promise<BucketStatus> {
  const state = await readClaim(context).then(
    (claim) => (claim.standing === "held" && isContested(context, claim) ? "contested" : claim.standing),
    () => "unknown" as const,
  );
  return { state, problem: PROBLEMS[state] ?? null };
}

/** The sweep's first step. Returns whether the sweep may delete objects. */
export async function tendBucket(context: Context): Promise<boolean> {
  const claim = await readClaim(context);
  if (claim.standing === "rewound") await repeatRevocations(context, claim);
  const mayDelete = await keepClaim(context, claim);
  await recordRevocations(context, claim);
  return mayDelete;
}

/** Makes this the database that the bucket belongs to, after a restore. */
export async function claimBucket(context: Context, force: boolean): Promise<BucketStatus> {
  await retryOnConflict(context, async () => {
    const claim = await readClaim(context);
    const otherRuns = claim.standing === "copy" && (claim.marker?.renewedAt ?? 0) + RUNNING_WITHIN > context.now();
    if (otherRuns && !force) {
      throw new ApiError("CONFLICT", "Another database has swept this bucket within the last 10 minutes", {
        hint: "This one would delete what that one needs. Stop its Worker and wait, or if it is to be given up, use force.",
      });
    }
    await repeatRevocations(context, claim);
    if (!(await writeClaim(context, claim, null))) throw new WriteConflict();
  });
  return bucketStatus(context);
}
