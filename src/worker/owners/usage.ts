import type { Usage } from "../../protocol/owners.js";
import { type Access, requireUnlimited } from "../auth/access.js";
import { countedRecordBytes } from "../auth/quota.js";
import { dueForRemoval, NEXT_EXPIRY } from "../model/schedule.js";
import { LOGICAL_BYTES } from "../model/stored-parts.js";
import type { Context } from "../platform/context.js";
import { DAY, isoTime } from "../platform/platform.js";
import { type Sql, sql } from "../platform/sql.js";
import { countRecords } from "./count-records.js";

/** Checkpoints that have expired but have not been swept are subtracted from the counts, up to this many. */
const EXPIRED_ROWS = 5000;
const SESSIONS_SCANNED = 200;

export async function getUsage(context: Context, access: Access): Promise<Usage> {
  requireUnlimited(access);
  const { owner, account } = access;
  const hasQuota = account.quota_bytes !== null;
  if (hasQuota) await countRecords(context, owner);
  const now = context.now();
  const reviewing = sql`(SELECT review_after FROM owners WHERE id = ${owner})`;
  // After a change of policy, the sessions that the sweep has yet to review may be due sooner than they say.
  const dueBy = (time: number): Sql => sql`
    SELECT id FROM (SELECT id FROM sessions WHERE owner = ${owner} AND due_at <= ${time} ORDER BY due_at LIMIT ${SESSIONS_SCANNED})
    UNION SELECT id FROM (SELECT id FROM sessions WHERE owner = ${owner} AND position > ${reviewing} LIMIT ${SESSIONS_SCANNED})`;
  const { totals, soon } = await context.db.read({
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
        WHERE (c.session, c.sequence) IN (SELECT * FROM (${dueForRemoval(now, dueBy(now), EXPIRED_ROWS)}))
      ) expired WHERE id = ${owner}`,
    soon: sql<{ name: string; at: number }>`SELECT * FROM (
        SELECT s.name, ${NEXT_EXPIRY} AS at FROM (${dueBy(now + 7 * DAY)}) e
        CROSS JOIN sessions s ON s.id = e.id AND s.state = 'live' CROSS JOIN owners o ON o.id = s.owner
      ) WHERE at <= ${now + 7 * DAY} ORDER BY at LIMIT 20`,
  });
  return {
    ...(totals[0] ?? { sessions: 0, checkpoints: 0, logicalBytes: 0, storedBytes: 0 }),
    recordBytes: hasQuota ? countedRecordBytes(totals[0]?.recordBytes ?? 0) : undefined,
    quota: { bytes: account.quota_bytes, checkpoints: account.quota_checkpoints },
    expiringSoon: soon.map(({ name, at }) => ({ session: name, at: isoTime(at) })),
  };
}
