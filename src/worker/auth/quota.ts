import { ApiError } from "../../protocol/errors.js";
import { KIB } from "../../protocol/limits.js";
import type { Context } from "../platform/context.js";
import { guard } from "../platform/guards.js";
import { and, type Sql, sql } from "../platform/sql.js";
import type { Access, Account } from "./access.js";

export interface Growth {
  checkpoints: number;
  storedBytes: number;
  /** What the write's rows take in D1. See `model/record-bytes.ts`. */
  recordBytes?: number;
}

/** This much of an owner's records is not counted, so that a small quota still has room for its tokens and sessions. */
export const FREE_RECORD_BYTES = 64 * KIB;

export const countedRecordBytes = (recordBytes: number): number => Math.max(0, recordBytes - FREE_RECORD_BYTES);

export function passesByteQuota(account: Account, storedBytes: number, recordBytes = 0): boolean {
  const records = countedRecordBytes(account.record_bytes + recordBytes);
  const grows = storedBytes > 0 || (recordBytes > 0 && records > 0);
  return grows && account.stored_bytes + storedBytes + records > (account.quota_bytes ?? Infinity);
}

/**
 * Throws `QUOTA_EXCEEDED` if this growth would pass a quota, by the usage that the request last saw. The guard in
 * `addUsage` is what enforces the quota; this check gives the clear error.
 */
export function requireQuota({ account }: Access, { checkpoints, storedBytes, recordBytes }: Growth): void {
  const refuse = (quota: number, used: number, unit: string, hint: string): ApiError =>
    new ApiError("QUOTA_EXCEEDED", `This would pass the owner's quota of ${quota} ${unit}: ${used} are in use`, {
      hint,
      details: { quota, used, unit },
    });
  if (
    checkpoints > 0 &&
    account.quota_checkpoints !== null &&
    account.checkpoints + checkpoints > account.quota_checkpoints
  ) {
    throw refuse(
      account.quota_checkpoints,
      account.checkpoints,
      "checkpoints",
      "Delete checkpoints or sessions, or ask for a higher quota.",
    );
  }
  if (account.quota_bytes !== null && passesByteQuota(account, storedBytes, recordBytes)) {
    throw refuse(
      account.quota_bytes,
      account.stored_bytes + countedRecordBytes(account.record_bytes),
      "bytes",
      "Delete checkpoints, sessions, tokens or shares. Their bytes are free once the sweep has run.",
    );
  }
}

/**
 * The statements that add to an owner's usage, and abort the batch if that passes a quota. The check is in the batch,
 * so concurrent writes cannot pass a quota together.
 *
 * `moreRecordBytes` is for rows whose size only the batch knows. They are charged after the check, so an owner can pass
 * its quota by those of one write.
 */
export function addUsage(
  access: Access,
  growth: Growth,
  logicalBytes: Sql = sql`0`,
  moreRecordBytes: Sql = sql`0`,
): Sql[] {
  requireQuota(access, growth);
  const { checkpoints, storedBytes, recordBytes = 0 } = growth;
  const records = sql`max(0, record_bytes + ${recordBytes - FREE_RECORD_BYTES})`;
  const grows = sql`${storedBytes} > 0 OR (${recordBytes} > 0 AND ${records} > 0)`;
  return [
    guard(
      "within-quota",
      sql`(SELECT ${and(
        sql`deleted_at IS NULL`,
        checkpoints > 0 && sql`(checkpoints + ${checkpoints} > quota_checkpoints) IS NOT TRUE`,
        sql`((${grows}) AND stored_bytes + ${storedBytes} + ${records} > quota_bytes) IS NOT TRUE`,
      )} FROM owners WHERE id = ${access.owner})`,
    ),
    sql`UPDATE owners SET position = position + ${checkpoints}, checkpoints = checkpoints + ${checkpoints},
        stored_bytes = stored_bytes + ${storedBytes}, logical_bytes = logical_bytes + ${logicalBytes},
        record_bytes = record_bytes + iif(quota_bytes IS NULL, 0, ${recordBytes} + ${moreRecordBytes})
      WHERE id = ${access.owner}`,
  ];
}

/** `addUsage` for a write that stores only rows. It costs an owner without a byte quota nothing. */
export function addRecords(access: Access, recordBytes: number): Sql[] {
  if (recordBytes <= 0 || access.account.quota_bytes === null) return [];
  return addUsage(access, { checkpoints: 0, storedBytes: 0, recordBytes });
}

/** Whether the guard of `addUsage` has failed in this request: another write took the room after the token was checked. */
export const lostRoom = (context: Context): boolean => context.db.failedGuards.has("within-quota");
