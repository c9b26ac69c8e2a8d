/*
 * Restoring D1 brings back the rows of revoked tokens and shares. So each revocation is also recorded in the bucket, as
 * an empty object `revoked/<store id>/<time>/<entry>`, and a restored database repeats those that it finds there.
 *
 * An entry is the id of a token or of a share. For a deleted owner it is `<owner>-<time>`, which stands for all tokens
 * that the owner had then.
 */
import { ApiError } from "../../protocol/errors.js";
import { type Context, logFailure } from "../platform/context.js";
import { inDatabase } from "../platform/databases.js";
import { jsonList, jsonRows } from "../platform/json-rows.js";
import { DAY, HOUR, isoTime } from "../platform/platform.js";
import { type Sql, sql } from "../platform/sql.js";
import { type Claim, readClaim } from "../storage/claim.js";
import { listObjects, replaceText } from "../storage/objects.js";

const ENTRIES_AT_ONCE = 20;
const TIME_TRAVEL = 30 * DAY;

/** For the batch that revokes. Call `recordRevocationsNow` after it. */
export function noteRevocation(entry: string): Sql {
  return sql`INSERT OR IGNORE INTO revocations VALUES (${entry})`;
}

/** The revocation is already in force, so a failure here is only logged, and the sweep tries again. */
export async function recordRevocationsNow(context: Context): Promise<void> {
  // The note stays in this database even if the owner leaves it.
  const noted = inDatabase(context, context.db.number);
  try {
    await recordRevocations(noted, await readClaim(noted));
  } catch (error) {
    logFailure(context, "revocations", error);
  }
}

/** Moves some noted revocations to the bucket. A copy records none, since they would reach the original. */
export async function recordRevocations(context: Context, { standing, store }: Claim): Promise<void> {
  if (!store.revocations || (standing !== "held" && standing !== "unclaimed")) return;
  const rows = await context.db.all(sql<{ entry: string }>`SELECT entry FROM revocations LIMIT ${ENTRIES_AT_ONCE}`);
  const entries = rows.map(({ entry }) => entry);
  const folder = `revoked/${store.id}/${isoTime(context.now())}`;
  await Promise.all(entries.map((entry) => replaceText(context, `${folder}/${entry}`, "", undefined)));
  await context.db.writeRepeatable([sql`DELETE FROM revocations WHERE entry IN (${jsonList(entries)})`]);
}

/**
 * Repeats the revocations that a restored database may have missed: those since it last held the claim, or of 30 days.
 * `madeIn` is the store id of the database that recorded them, which is another if an owner lived there for a while.
 */
export async function repeatRevocations(context: Context, { store }: Claim, madeIn: string): Promise<void> {
  const prefix = `revoked/${madeIn}/`;
  let after = prefix + isoTime(Math.min(store.claimed_at, context.now() - TIME_TRAVEL) - HOUR);
  for (;;) {
    const { objects, truncated } = await listObjects(context, prefix, after);
    if (objects.length === 0) return;
    const entries = objects.map(({ key }) => key.slice(key.lastIndexOf("/") + 1));
    const owners = entries
      .filter((entry) => /^\d+-\d+$/.test(entry))
      .map((entry) => entry.split("-").map(Number))
      .map(([id, at]) => ({ id, at }));
    await context.db.writeRepeatable([
      sql`DELETE FROM shares WHERE id IN (${jsonList(entries)})`,
      sql`DELETE FROM tokens WHERE id IN (${jsonList(entries)})`,
      sql`DELETE FROM tokens WHERE id IN (SELECT t.id FROM (${jsonRows(["id", "at"], owners)}) deleted
        CROSS JOIN tokens t ON t.owner = deleted.id AND t.created_at <= deleted.at)`,
    ]);
    if (!truncated) return;
    after = objects.at(-1)?.key as string;
  }
}

/** No token or share works while CAIRN_RESTORING is set, because the database may not have its revocations back yet. */
export function requireNotRestoring({ settings }: Context): void {
  if (!settings.restoring) return;
  throw new ApiError("UNAVAILABLE", "The server's database is being restored", {
    hint: "Try again later. The operator ends this by removing CAIRN_RESTORING.",
    details: { reason: "restoring" },
  });
}
