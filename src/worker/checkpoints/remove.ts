import { ATTACHMENTS_OF, PART_BYTES, PARTS_OF } from "../model/stored-parts.js";
import { forgetUnusedVars } from "../model/vars.js";
import type { Context } from "../platform/context.js";
import { jsonRows } from "../platform/json-rows.js";
import { named, type Sql, sql } from "../platform/sql.js";
import { removeAttachments, removeParts, subtractUsage } from "./remove-parts.js";

export const REMOVALS_AT_ONCE = 500;
const ROWS_AT_ONCE = 2000;

export interface CheckpointToRemove {
  session: number;
  sequence: number;
  max_count: number | null;
  checkpoints: number;
}

/**
 * Takes as many of the `(session, sequence)` that `candidates` gives as one batch should remove. Each counts as one
 * row, and one more for each of its parts and attachments.
 */
export function removalBatch(candidates: Sql): Sql<CheckpointToRemove> {
  return sql`SELECT session, sequence, max_count, checkpoints FROM (
      SELECT *, sum(weight) OVER (ORDER BY session, sequence) - weight AS before FROM (
        SELECT c.session, c.sequence, s.max_count, s.checkpoints,
          1 + (SELECT count(*) FROM parts p WHERE ${PARTS_OF})
            + (SELECT count(*) FROM attachments p WHERE ${ATTACHMENTS_OF}) AS weight
        FROM (SELECT DISTINCT * FROM (${candidates})) d
        CROSS JOIN checkpoints c ON c.session = d.session AND c.sequence = d.sequence CROSS JOIN sessions s ON s.id = c.session)
    ) WHERE before < ${ROWS_AT_ONCE}`;
}

/**
 * The statements that remove checkpoints, whether they were deleted, have expired or belong to a deleted session. Every
 * count is worked out from the rows that the batch finds, so committing it twice does no harm. The caller moves a head,
 * if one is to move.
 */
export function removeCheckpoints(
  context: Context,
  checkpoints: readonly { session: number; sequence: number }[],
): Sql[] {
  if (checkpoints.length === 0) return [];
  const list = jsonRows(["session", "sequence"], checkpoints);
  const rows = sql`FROM (${list}) d CROSS JOIN checkpoints c ON c.session = d.session AND c.sequence = d.sequence`;
  return [
    ...removeAttachments(sql`SELECT p.rowid ${rows} CROSS JOIN attachments p ON ${ATTACHMENTS_OF}`),
    ...subtractUsage(
      sql`SELECT c.session, count(*) AS count, sum(${PART_BYTES}) AS bytes ${rows} GROUP BY c.session`,
      sql`iif(state = 'live', ${context.now()}, removed_at)`,
    ),
    ...removeParts(list),
    sql`DELETE FROM heads WHERE (session, namespace, sequence) IN (
      SELECT c.session, c.namespace, c.sequence ${rows} WHERE c.role = 'call')`,
    named("delete-checkpoints", sql`DELETE FROM checkpoints WHERE (session, sequence) IN (${list})`),
    forgetUnusedVars(list),
    // A head normally outlives its checkpoint, so that `latest` can say "expired". But a client may make a namespace
    // for each piece of work, and those heads would pile up. That of a call went with its checkpoint, above. The others
    // go once the session has nothing as old as they are.
    sql`DELETE FROM heads WHERE (session, namespace) IN (
      SELECT h.session, h.namespace FROM (SELECT DISTINCT session FROM (${list})) d CROSS JOIN heads h ON h.session = d.session AND h.namespace > ''
      WHERE NOT EXISTS (SELECT 1 FROM checkpoints c WHERE c.session = h.session AND c.sequence <= h.sequence))`,
  ];
}
