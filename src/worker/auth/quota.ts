import { ApiError } from "../../protocol/errors.js";
import { guard } from "../platform/guards.js";
import { and, type Sql, sql } from "../platform/sql.js";
import type { Access } from "./access.js";

export interface Growth {
  checkpoints: number;
  storedBytes: number;
}

/** Refuses early, with a clear error, what the batch's guard would refuse. */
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

/** Adds to an owner's usage, and aborts the batch if that passes a quota. So quotas are exact under any concurrency. */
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
