import { LIMITS } from "../../protocol/limits.js";
import type { Usage } from "../../protocol/owners.js";
import { type Access, requireUnlimited } from "../auth/access.js";
import { countedRecordBytes } from "../auth/quota.js";
import { dueForRemoval } from "../model/schedule.js";
import { LOGICAL_BYTES } from "../model/stored-parts.js";
import type { Context } from "../platform/context.js";
import { unlessMoving } from "../platform/fences.js";
import { sql } from "../platform/sql.js";
import { countRecords } from "./count-records.js";
import { listExpiring } from "./expiring.js";

/** Checkpoints that have expired but have not been swept are subtracted from the counts, up to this many. */
const EXPIRED_ROWS = 5000;
const SESSIONS_SCANNED = 200;
const EXPIRING_LISTED = 20;

export async function getUsage(context: Context, access: Access): Promise<Usage> {
  requireUnlimited(access);
  const { owner, account } = access;
  const hasQuota = account.quota_bytes !== null;
  if (hasQuota) await countRecords(context, owner).catch(unlessMoving);
  const expiring = await listExpiring(context, access, { limit: LIMITS.pageItems });
  const now = context.now();
  const reviewing = sql`(SELECT review_after FROM owners WHERE id = ${owner})`;
  // After a change of policy, the sessions that the sweep has yet to review may be due sooner than they say.
  const due = sql`
    SELECT id FROM (SELECT id FROM sessions WHERE owner = ${owner} AND due_at <= ${now} ORDER BY due_at LIMIT ${SESSIONS_SCANNED})
    UNION SELECT id FROM (SELECT id FROM sessions WHERE owner = ${owner} AND position > ${reviewing} LIMIT ${SESSIONS_SCANNED})`;
  const { totals } = await context.db.read({
    totals: sql<{
      sessions: number;
      checkpoints: number;
      logicalBytes: number;
      storedBytes: number;
      recordBytes: number;
    }>`
      SELECT sessions, checkpoints - expired.count AS checkpoints, logical_bytes - expired.bytes AS logicalBytes, stored_bytes AS storedBytes,
        record_bytes AS recordBytes
      FROM owners, (
        SELECT count(*) AS count, total(${LOGICAL_BYTES}) AS bytes FROM checkpoints c
        WHERE (c.session, c.sequence) IN (SELECT * FROM (${dueForRemoval(now, due, EXPIRED_ROWS)}))
      ) expired WHERE id = ${owner}`,
  });
  return {
    ...(totals[0] ?? { sessions: 0, checkpoints: 0, logicalBytes: 0, storedBytes: 0 }),
    recordBytes: hasQuota ? countedRecordBytes(totals[0]?.recordBytes ?? 0) : undefined,
    quota: { bytes: account.quota_bytes, checkpoints: account.quota_checkpoints },
    expiringSoon: expiring.items.slice(0, EXPIRING_LISTED),
    moreExpiringSoon: expiring.items.length > EXPIRING_LISTED || expiring.nextCursor !== null,
  };
}
