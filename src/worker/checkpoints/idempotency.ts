import { ApiError } from "../../protocol/errors.js";
import { sha256 } from "../platform/bytes.js";
import type { Context } from "../platform/context.js";
import { guard } from "../platform/guards.js";
import { stringify } from "../platform/json.js";
import { recentDays, today } from "../platform/receipts.js";
import { type Sql, sql } from "../platform/sql.js";

/** An Idempotency-Key and its request, each as 96 bits of its hash. That is ample within one session. */
export interface Idempotency {
  key: string;
  fingerprint: string;
}

export interface IdempotencyRecord {
  fingerprint: string;
  sequence: number;
}

const short = (text: string): string => sha256(text).slice(0, 24);

/** `content` is the parsed request, so that neither white space, key order nor a multipart boundary counts. */
export function idempotencyOf(key: string | undefined, content: () => unknown): Idempotency | undefined {
  return key === undefined ? undefined : { key: short(key), fingerprint: short(stringify(content(), true)) };
}

export function hashesOf(contents: Map<string, Uint8Array>): Record<string, string> {
  return Object.fromEntries([...contents].map(([name, bytes]) => [name, sha256(bytes)]));
}

export function idempotencyRecord(context: Context, session: Sql, { key }: Idempotency): Sql<IdempotencyRecord> {
  return sql`SELECT lower(hex(fingerprint)) AS fingerprint, sequence FROM idempotency
    WHERE ${recentDays(context)} AND session = ${session} AND key = unhex(${key})`;
}

export function requireSameContent(record: IdempotencyRecord, { fingerprint }: Idempotency): void {
  if (record.fingerprint === fingerprint) return;
  throw new ApiError(
    "IDEMPOTENCY_MISMATCH",
    "This Idempotency-Key was already used in this session, with other content",
    {
      hint: "Use a new key for each save, and the same key only to retry it.",
      details: { sequence: record.sequence },
    },
  );
}

export function recordKey(context: Context, session: number, sequence: Sql, idempotency: Idempotency): Sql[] {
  return [
    guard("idempotency-key-unused", sql`NOT EXISTS (${idempotencyRecord(context, sql`${session}`, idempotency)})`),
    sql`INSERT INTO idempotency (day, session, key, fingerprint, sequence)
      VALUES (${today(context)}, ${session}, unhex(${idempotency.key}), unhex(${idempotency.fingerprint}), ${sequence})`,
  ];
}

function forget(condition: Sql, limit: number): { query: Sql; statement: Sql } {
  const query = sql`SELECT day, session, key FROM idempotency WHERE ${condition} LIMIT ${limit}`;
  return { query, statement: sql`DELETE FROM idempotency WHERE (day, session, key) IN (${query})` };
}

export function forgetOldKeys(context: Context, limit: number): { query: Sql; statement: Sql } {
  return forget(sql`day < ${today(context) - 1}`, limit);
}

/** Deletes up to `limit` records of deleted sessions. */
export function forgetSessionKeys(context: Context, sessions: Sql, limit: number): Sql {
  return forget(sql`${recentDays(context)} AND session IN (${sessions})`, limit).statement;
}
