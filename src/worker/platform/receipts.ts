import { createCipheriv, createDecipheriv, createHmac } from "node:crypto";
import { ApiError } from "../../protocol/errors.js";
import { KIB } from "../../protocol/limits.js";
import type { Context, KeyedRequest } from "./context.js";
import { inEachDatabase } from "./databases.js";
import { guard, REQUEST_IS_NEW } from "./guards.js";
import { DAY } from "./platform.js";
import { type Sql, sql } from "./sql.js";

/*
 * A receipt records that a write with an Idempotency-Key was done. It is written in the same batch as the write, so a
 * repeat finds either both or neither. Saves have smaller records of their own, in `checkpoints/idempotency.ts`.
 *
 * A reply may hold a new token or a share's secret. So a receipt is encrypted under a key that is made from the
 * caller's token and the Idempotency-Key, neither of which the server stores.
 */

/** An owner with a byte quota keeps one receipt for each of so many bytes of it, so receipts cannot fill D1. */
const QUOTA_BYTES_PER_RECEIPT = 8 * KIB;
const FEWEST_RECEIPTS = 100;
const NONCE_BYTES = 12;
const TAG_BYTES = 16;

export const today = (context: Context): number => Math.floor(context.now() / DAY);

/**
 * True for the records that still count. One lasts through the day after it was made, so for 24 to 48 hours. Tomorrow
 * is included because the Worker that wrote it may have had a clock that runs ahead.
 */
export function recentDays(context: Context): Sql {
  return sql`day IN (${today(context) - 1}, ${today(context)}, ${today(context) + 1})`;
}

/** 256 bits that only a caller with this token and this Idempotency-Key can work out. */
export function derive({ token, key }: Pick<KeyedRequest, "token" | "key">, purpose: string): Buffer {
  return createHmac("sha256", token).update(`${purpose}\n${key}`).digest();
}

const idOf = (request: KeyedRequest): string => derive(request, "id").toString("base64", 0, 18);

function storedReceipt(context: Context, request: KeyedRequest): Sql<{ sealed: string }> {
  return sql`SELECT sealed FROM receipts WHERE ${recentDays(context)} AND id = ${idOf(request)}`;
}

/**
 * The statements that go first in a write's batch: none without an Idempotency-Key. They abort the batch if the request
 * has been done before. `reply` is left out by a route that answers a repeat from the present state.
 */
export function writeReceipt(context: Context, reply?: object): Sql[] {
  const request = context.keyedRequest;
  if (!request) return [];
  const { owner, fingerprint } = request;
  const nonce = context.randomBytes(NONCE_BYTES);
  const cipher = createCipheriv("aes-256-gcm", derive(request, "seal"), nonce);
  const encrypted = [cipher.update(JSON.stringify({ fingerprint, reply }), "utf8"), cipher.final()];
  const sealed = Buffer.concat([nonce, ...encrypted, cipher.getAuthTag()]).toString("base64");
  const newest = sql`(SELECT coalesce(max(number), 0) FROM receipts WHERE owner = ${owner} AND number IS NOT NULL)`;
  const withQuota = sql`FROM owners WHERE id = ${owner} AND quota_bytes IS NOT NULL`;
  return [
    guard(REQUEST_IS_NEW, sql`NOT EXISTS (${storedReceipt(context, request)})`),
    sql`INSERT INTO receipts (day, id, owner, number, sealed)
      VALUES (${today(context)}, ${idOf(request)}, ${owner}, (SELECT ${newest} + 1 ${withQuota}), ${sealed})`,
    sql`DELETE FROM receipts WHERE (day, id) IN (
      SELECT day, id FROM receipts WHERE owner = ${owner} AND number <= (
        SELECT ${newest} - max(${FEWEST_RECEIPTS}, quota_bytes / ${QUOTA_BYTES_PER_RECEIPT}) ${withQuota}
      ) LIMIT 100)`,
  ];
}

/** The admin's receipt lies in the database that its write went to, which a repeat cannot know. */
export const mayLieAnywhere = ({ settings }: Context, { owner }: KeyedRequest): boolean =>
  owner === null && settings.databases.length > 1;

/** A database that is down is passed over, or it would stop the admin's work in all the others. */
async function readReceipt(context: Context, request: KeyedRequest): Promise<{ sealed: string } | undefined> {
  const read = ({ db }: Context): Promise<{ sealed: string } | undefined> => db.first(storedReceipt(context, request));
  if (!mayLieAnywhere(context, request)) return read(context);
  return [...(await inEachDatabase(context, read)).results.values()].find(Boolean);
}

/** Undefined if the key is unused. Throws if it was used for another request. */
export async function findReceipt(context: Context, request: KeyedRequest): Promise<{ reply?: object } | undefined> {
  const row = await readReceipt(context, request);
  if (!row) return undefined;
  const sealed = Buffer.from(row.sealed, "base64");
  const decipher = createDecipheriv("aes-256-gcm", derive(request, "seal"), sealed.subarray(0, NONCE_BYTES));
  decipher.setAuthTag(sealed.subarray(-TAG_BYTES));
  const text = Buffer.concat([decipher.update(sealed.subarray(NONCE_BYTES, -TAG_BYTES)), decipher.final()]);
  const receipt: { fingerprint: string; reply?: object } = JSON.parse(text.toString());
  if (receipt.fingerprint === request.fingerprint) return receipt;
  throw new ApiError("IDEMPOTENCY_MISMATCH", "This token has already used this Idempotency-Key for another request", {
    hint: "Use a new key for each request, and the same key only to retry it.",
  });
}

export function oldReceipts(context: Context, limit: number): Sql {
  return sql`SELECT day, id FROM receipts WHERE day < ${today(context) - 1} LIMIT ${limit}`;
}
