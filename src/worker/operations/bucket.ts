import { ApiError } from "../../protocol/errors.js";
import type { BucketStatus } from "../../protocol/status.js";
import { recordRevocations, repeatRevocations } from "../auth/revocations.js";
import { repeatMoves } from "../moves/rewound.js";
import { retryOnConflict } from "../platform/conflicts.js";
import type { Context } from "../platform/context.js";
import { WriteConflict } from "../platform/database.js";
import { inDatabase, requireDatabase } from "../platform/databases.js";
import { MINUTE } from "../platform/platform.js";
import { sql } from "../platform/sql.js";
import { type Claim, isContested, keepClaim, readClaim, writeClaim } from "../storage/claim.js";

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

/** Repeats what a rewind may have undone: revocations, in whichever database they were made, and moves. */
async function catchUp(context: Context, claim: Claim): Promise<void> {
  await repeatRevocations(context, claim, claim.store.id);
  for (const number of context.settings.databases.filter((other) => other !== context.db.number)) {
    const other = inDatabase(context, number);
    const store = (await other.db.first(sql`SELECT id FROM store`)) as { id: string };
    await repeatRevocations(context, claim, store.id);
    await repeatMoves(context, other);
  }
}

/** The sweep's first step. Returns whether the sweep may delete objects. */
export async function tendBucket(context: Context): Promise<boolean> {
  const claim = await readClaim(context);
  if (claim.standing === "rewound") await catchUp(context, claim);
  const mayDelete = await keepClaim(context, claim);
  await recordRevocations(context, claim);
  return mayDelete;
}

/** Makes a database the one that its store id's part of the bucket belongs to, after a restore. */
export async function claimBucket(
  request: Context,
  { database, force }: { database?: number; force?: boolean },
): Promise<BucketStatus> {
  const count = request.settings.databases.length;
  if (database === undefined && count > 1) {
    throw new ApiError("BAD_REQUEST", `The field "database" must say which of the ${count} databases was restored`);
  }
  requireDatabase(request, database ?? 1);
  const context = inDatabase(request, database ?? 1);
  await retryOnConflict(context, async () => {
    const claim = await readClaim(context);
    const otherRuns = claim.standing === "copy" && (claim.marker?.renewedAt ?? 0) + RUNNING_WITHIN > context.now();
    if (otherRuns && !force) {
      throw new ApiError("CONFLICT", "Another database has swept this bucket within the last 10 minutes", {
        hint: "This one would delete what that one needs. Stop its Worker and wait, or if it is to be given up, use force.",
      });
    }
    await catchUp(context, claim);
    if (!(await writeClaim(context, claim, null))) throw new WriteConflict();
  });
  return bucketStatus(context);
}
