/*
 * Which database may delete from the bucket.
 *
 * A copy of a database names the same objects, and what is garbage to the copy may be live in the original. So the
 * bucket has a claim: one small object with a random token, which the database that holds it changes at each sweep. A
 * copy is left with an old token, and deletes nothing.
 *
 * A rewound database has an old token too. Its id, which the deploy gives the Worker, tells it from a copy, and it takes
 * the claim back. Where ids cannot settle which is the original, the one without the token contests the claim. Nobody
 * deletes under a claim that was contested or taken back within the last hour, so two that both run never do.
 *
 * Each of a deployment's databases has a store id of its own, and so its own claim.
 */
import type { BucketStatus } from "../../protocol/status.js";
import type { Context } from "../platform/context.js";
import { randomText } from "../platform/ids.js";
import { HOUR, SECOND } from "../platform/platform.js";
import { sql } from "../platform/sql.js";
import { getText, replaceText } from "./objects.js";

const RENEW_AFTER = 30 * SECOND;
const QUIET_TIME = HOUR;

/** The object `claims/<store id>`. It lies outside the store's prefix, where `reconcile` would take it for an orphan. */
interface Marker {
  database: string | null;
  token: string;
  renewedAt: number;
  contestedAt: number | null;
}

type Store = { id: string; claim: string | null; last_claim: string | null; claimed_at: number; revocations: number };

export interface Claim {
  standing: Exclude<BucketStatus["state"], "contested" | "unknown">;
  store: Store;
  marker?: Marker;
  etag?: string;
}

const idOfDatabase = ({ settings, db }: Context): string | null => settings.databaseIds[db.number - 1] || null;
const keyOf = (store: Store): string => `claims/${store.id}`;

export async function readClaim(context: Context): Promise<Claim> {
  const readStore = async (): Promise<Store> =>
    (await context.db.first(sql<Store>`SELECT id, claim, last_claim, claimed_at,
      EXISTS (SELECT 1 FROM revocations) AS revocations FROM store`)) as Store;
  let store = await readStore();
  const object = await getText(context, keyOf(store));
  if (!object) return { standing: "unclaimed", store };
  const marker: Marker = JSON.parse(object.text);
  const hasToken = (): boolean => marker.token === store.claim || marker.token === store.last_claim;
  // Another sweep of this database may have renewed the claim between the two reads.
  if (!hasToken()) store = await readStore();
  const found = { store, marker, etag: object.etag };
  const databaseId = idOfDatabase(context);
  const knowsIds = databaseId !== null && marker.database !== null;
  if (knowsIds && databaseId !== marker.database) return { ...found, standing: "copy" };
  if (hasToken()) return { ...found, standing: "held" };
  return { ...found, standing: knowsIds ? "rewound" : "behind" };
}

export function isContested(context: Context, { marker }: Claim): boolean {
  return (marker?.contestedAt ?? -Infinity) + QUIET_TIME > context.now();
}

/** Does what a sweep must do about the claim, and returns whether that sweep may delete objects. */
export async function keepClaim(context: Context, claim: Claim): Promise<boolean> {
  const { standing, store, marker, etag } = claim;
  const now = context.now();
  const isStale = (time: number | null): boolean => time === null || Math.abs(now - time) > RENEW_AFTER;
  if (!marker) return writeClaim(context, claim, null);
  if (standing === "held") {
    if (isStale(marker.renewedAt)) await writeClaim(context, claim, marker.contestedAt);
    return !isContested(context, claim);
  }
  if (standing === "rewound") await writeClaim(context, claim, now);
  // A database that has never had a claim may be the original, whose copy was upgraded first.
  else if ((standing === "behind" || store.claim === null) && isStale(marker.contestedAt))
    await replaceText(context, keyOf(store), JSON.stringify({ ...marker, contestedAt: now }), etag);
  return false;
}

/**
 * Gives the claim a new token of this database's, and says whether the claim was still as it had been read. The token
 * is in D1 before it is in R2, and a holder keeps the one before it, so a failure in between loses nothing.
 */
export async function writeClaim(context: Context, claim: Claim, contestedAt: number | null): Promise<boolean> {
  const { standing, store, marker, etag } = claim;
  const now = context.now();
  const held = standing === "held" ? (marker?.token ?? null) : null;
  // Two sweeps at once must agree on the token, so the second keeps the one that the first chose.
  const needsToken = standing === "held" ? sql`claim = ${held}` : sql`claim IS ${marker ? store.claim : null}`;
  const { stores } = await context.db.writeRepeatable(
    [
      sql`UPDATE store SET claim = ${randomText(context, 20)}, last_claim = ${held}, claimed_at = ${now} WHERE ${needsToken}`,
    ],
    { stores: sql<{ claim: string }>`SELECT claim FROM store` },
  );
  const database = idOfDatabase(context) ?? (held === null ? null : (marker?.database ?? null));
  const next: Marker = { database, token: stores[0]?.claim as string, renewedAt: now, contestedAt };
  return replaceText(context, keyOf(store), JSON.stringify(next), etag);
}
