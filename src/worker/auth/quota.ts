import { ApiError } from "../../protocol/errors.js";
import { guard } from "../platform/guards.js";
import { and, type Sql, sql } from "../platform/sql.js";
import type { Access } from "./access.js";

export interface Growth {
  checkpoints: number;
  storedBytes: number;
}

/**
 * Throws `QUOTA_EXCEEDED` if this growth would pass a quota, by the usage that the request last saw. The guard in
 * `addUsage` is what enforces the quota; this check gives the clear error.
 */
export function requireQuota({ account }: Access, { checkpoints, storedBytes }: Growth): void {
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
  if (storedBytes > 0 && account.quota_bytes !== null && account.stored_bytes + storedBytes > account.quota_bytes) {
    throw refuse(
      account.quota_bytes,
      account.stored_bytes,
      "bytes",
      "Delete checkpoints or sessions. Their bytes are free once the sweep has run.",
    );
  }
}

/**
 * The statements that add to an owner's usage, and abort the batch if that passes a quota. The check is in the batch,
 * so concurrent writes cannot pass a quota together.
 */
export function addUsage(access: Access, growth: Growth, logicalBytes: Sql = sql`0`): Sql[] {
  requireQuota(access, growth);
  const { checkpoints, storedBytes } = growth;
  return [
    sql`UPDATE owners SET position = position + ${checkpoints}, checkpoints = checkpoints + ${checkpoints},
      stored_bytes = stored_bytes + ${storedBytes}, logical_bytes = logical_bytes + ${logicalBytes} WHERE id = ${access.owner}`,
    guard(
      "within-quota",
      sql`(SELECT ${and(
        sql`deleted_at IS NULL`,
        checkpoints > 0 && sql`(checkpoints > quota_checkpoints) IS NOT TRUE`,
        storedBytes > 0 && sql`(stored_bytes > quota_bytes) IS NOT TRUE`,
      )} FROM owners WHERE id = ${access.owner})`,
    ),
  ];
}
