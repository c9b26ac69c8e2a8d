import { forgetOldKeys, forgetSessionKeys } from "../checkpoints/idempotency.js";
import { REMOVALS_AT_ONCE, removalBatch, removeCheckpoints } from "../checkpoints/remove.js";
import { removeAttachments } from "../checkpoints/remove-parts.js";
import { discardUploads } from "../checkpoints/uploads.js";
import type { Context } from "../platform/context.js";
import { jsonList, jsonRows } from "../platform/json-rows.js";
import { oldReceipts, recentDays } from "../platform/receipts.js";
import { sql } from "../platform/sql.js";

const ROWS_AT_ONCE = 1000;
const SESSIONS_AT_ONCE = 200;

/**
 * One step of removing the rows of deleted sessions: a batch of their checkpoints, and then each session that has none
 * left. No request has been able to read them since the deletion.
 */
export async function purgeSessions(
  context: Context,
): Promise<{ found: boolean; checkpoints: number; sessions: number }> {
  const oldest = sql<{
    id: number;
  }>`SELECT id FROM sessions WHERE state = 'deleted' ORDER BY removed_at LIMIT ${SESSIONS_AT_ONCE}`;
  const { deleted, checkpoints } = await context.db.read({
    deleted: oldest,
    checkpoints: removalBatch(sql`SELECT c.session, c.sequence FROM (${oldest}) e
      CROSS JOIN checkpoints c INDEXED BY checkpoints_by_session ON c.session = e.id LIMIT ${REMOVALS_AT_ONCE}`),
  });
  if (deleted.length === 0) return { found: false, checkpoints: 0, sessions: 0 };
  const emptied = sql`SELECT deleted.id FROM (${jsonRows(["id"], deleted)}) deleted
    WHERE NOT EXISTS (SELECT 1 FROM checkpoints WHERE session = deleted.id)`;
  const { sessions } = await context.db.writeRepeatable(
    [
      ...removeCheckpoints(context, checkpoints),
      ...removeAttachments(sql`SELECT rowid FROM attachments WHERE session IN (${emptied}) LIMIT ${ROWS_AT_ONCE}`),
      forgetSessionKeys(context, emptied, ROWS_AT_ONCE),
    ],
    {
      sessions: sql`DELETE FROM sessions WHERE id IN (${emptied}) AND NOT EXISTS (SELECT 1 FROM attachments WHERE session = sessions.id)
        AND NOT EXISTS (SELECT 1 FROM idempotency WHERE ${recentDays(context)} AND session = sessions.id) RETURNING id`,
    },
  );
  return { found: true, checkpoints: checkpoints.length, sessions: sessions.length };
}

/** One step of removing deleted owners: their sessions, uploads and tokens, and once those are gone, their rows. */
export async function purgeOwners(context: Context): Promise<{ found: boolean; owners: number }> {
  const deleted = await context.db.all(
    sql<{ id: number }>`SELECT id FROM owners WHERE deleted_at IS NOT NULL ORDER BY deleted_at LIMIT 100`,
  );
  if (deleted.length === 0) return { found: false, owners: 0 };
  const owners = jsonList(deleted.map((owner) => owner.id));
  const rows = await context.db.writeRepeatable([], {
    sessions: sql`UPDATE sessions SET state = 'deleted', due_at = NULL, removed_at = ${context.now()}
      WHERE id IN (SELECT id FROM sessions WHERE owner IN (${owners}) AND state <> 'deleted' LIMIT ${ROWS_AT_ONCE}) RETURNING id`,
    uploads: sql`UPDATE uploads SET expires_at = 0
      WHERE id IN (SELECT id FROM uploads WHERE owner IN (${owners}) AND expires_at > 0 LIMIT ${ROWS_AT_ONCE}) RETURNING id`,
    tokens: sql`DELETE FROM tokens WHERE id IN (SELECT id FROM tokens WHERE owner IN (${owners}) LIMIT ${ROWS_AT_ONCE}) RETURNING id`,
    owners: sql`DELETE FROM owners WHERE id IN (${owners})
      AND NOT EXISTS (SELECT 1 FROM sessions WHERE owner = owners.id) AND NOT EXISTS (SELECT 1 FROM logs WHERE owner = owners.id)
      AND NOT EXISTS (SELECT 1 FROM tokens WHERE owner = owners.id) RETURNING id`,
  });
  return { found: Object.values(rows).some((changed) => changed.length > 0), owners: rows.owners.length };
}

/** Removes a batch each of old uploads, exports, tokens, shares, idempotency records, receipts and attachments whose checkpoint never came. */
export async function expireRecords(context: Context): Promise<number> {
  const now = context.now();
  const uploads = sql`SELECT id FROM uploads WHERE expires_at <= ${now} ORDER BY expires_at LIMIT ${ROWS_AT_ONCE}`;
  const tokens = sql`SELECT id FROM tokens WHERE expires_at <= ${now} LIMIT ${ROWS_AT_ONCE}`;
  const shares = sql`SELECT id FROM shares WHERE expires_at <= ${now} LIMIT ${ROWS_AT_ONCE}`;
  const movedShares = sql`SELECT hash FROM moved_shares WHERE expires_at <= ${now} LIMIT ${ROWS_AT_ONCE}`;
  const orphans = sql`SELECT rowid FROM attachments WHERE orphan_at <= ${now} ORDER BY orphan_at LIMIT ${ROWS_AT_ONCE}`;
  const keys = forgetOldKeys(context, ROWS_AT_ONCE);
  const exports = sql`SELECT id FROM exports
    WHERE expires_at <= ${now} OR NOT EXISTS (SELECT 1 FROM owners WHERE id = exports.owner AND deleted_at IS NULL) LIMIT ${ROWS_AT_ONCE}`;
  const receipts = oldReceipts(context, ROWS_AT_ONCE);
  const due = await context.db.first(sql<{
    count: number;
  }>`SELECT (SELECT count(*) FROM (${uploads})) + (SELECT count(*) FROM (${tokens}))
    + (SELECT count(*) FROM (${shares})) + (SELECT count(*) FROM (${orphans})) + (SELECT count(*) FROM (${keys.query}))
    + (SELECT count(*) FROM (${receipts})) + (SELECT count(*) FROM (${exports})) + (SELECT count(*) FROM (${movedShares}))
    AS count`);
  if (!due?.count) return 0;
  await context.db.writeRepeatable([
    ...discardUploads(uploads),
    sql`DELETE FROM shares WHERE id IN (${shares})`,
    sql`DELETE FROM moved_shares WHERE hash IN (${movedShares})`,
    sql`DELETE FROM tokens WHERE id IN (${tokens})`,
    ...removeAttachments(orphans),
    keys.statement,
    sql`DELETE FROM exports WHERE id IN (${exports})`,
    sql`DELETE FROM receipts WHERE (day, id) IN (${receipts})`,
  ]);
  return due.count;
}
