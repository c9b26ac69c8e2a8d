import { MIB } from "../../protocol/limits.js";
import type { Context } from "../platform/context.js";
import { jsonList } from "../platform/json-rows.js";
import { sql } from "../platform/sql.js";
import { deleteTails, retirePacks } from "./logs.js";

const LOGS_AT_ONCE = 200;
/** Bounds the blocks that one batch deletes. A longer log is left to `scrubLog`, which works a page at a time. */
const BYTES_AT_ONCE = 1024 * MIB;

/**
 * Deletes logs that have no revision left, and returns how many it found. All their bytes are dead, so this is a scrub
 * that needs to read nothing from R2, and can take many logs in one batch.
 */
export async function dropEmptyLogs(context: Context): Promise<number> {
  const hasNoRevision = sql`NOT EXISTS (SELECT 1 FROM revisions WHERE log = l.id)`;
  const found = await context.db.all(sql<{ id: number }>`SELECT id FROM (
      SELECT id, sum(length) OVER (ORDER BY id) AS total FROM (
        SELECT id, iif(EXISTS (SELECT 1 FROM packs WHERE log = l.id), length, 0) AS length
        FROM logs l
        WHERE scrub_at = 0 AND ${hasNoRevision} AND length <= ${BYTES_AT_ONCE} LIMIT ${LOGS_AT_ONCE})
    ) WHERE total <= ${BYTES_AT_ONCE}`);
  if (found.length === 0) return 0;
  // A save may have found one of these logs by its label, and added a revision since. So each statement checks again
  // that the log is empty. A save that comes after this batch fails its guard `logs-exist`, and starts a new log.
  const logs = sql`SELECT l.id FROM (${jsonList(found.map((log) => log.id))}) found
    CROSS JOIN logs l ON l.id = found.value WHERE ${hasNoRevision}`;
  await context.db.writeRepeatable([
    sql`UPDATE owners SET stored_bytes = stored_bytes - freed.size FROM (
        SELECT owner, sum(
          (SELECT total(size) FROM packs WHERE log = logs.id) + (SELECT total(size) FROM tails WHERE log = logs.id)
        ) AS size
        FROM logs WHERE id IN (${logs}) GROUP BY owner
      ) freed WHERE owners.id = freed.owner`,
    ...deleteTails(context, sql`log IN (${logs})`),
    sql`DELETE FROM blocks WHERE log IN (${logs})`,
    retirePacks(context, sql`log IN (${logs})`),
    sql`DELETE FROM logs WHERE id IN (${logs})`,
  ]);
  return found.length;
}
