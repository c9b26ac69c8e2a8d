import type { Context } from "../platform/context.js";
import { jsonList } from "../platform/json-rows.js";
import { type Sql, sql } from "../platform/sql.js";
import { markDead } from "../storage/dead-revisions.js";
import { handOver } from "../storage/import-logs.js";

const IMPORTS_AT_ONCE = 20;

/** Gives up an unfinished import. No step of it can commit after this, and the sweep removes what it built. */
export function abandon(id: number): Sql {
  return sql`UPDATE imports SET request = NULL, expires_at = 0 WHERE id = ${id} AND session IS NULL`;
}

/**
 * Ends the special status of the logs that these imports built. While an import runs, its revisions may have no holder
 * yet, and the sweep leaves its logs alone. This marks as dead each revision that no part or attachment refers to, and
 * hands the logs to the sweep.
 */
export function releaseLogs(context: Context, imports: Sql): Sql[] {
  const logs = sql`SELECT log FROM import_logs WHERE import IN (${imports})`;
  return [
    markDead(sql`SELECT r.log, r.number FROM revisions r WHERE r.log IN (${logs})
      AND NOT EXISTS (SELECT 1 FROM parts p WHERE p.log = r.log AND p.revision = r.number)
      AND NOT EXISTS (SELECT 1 FROM attachments p WHERE p.log = r.log AND p.revision = r.number)`),
    ...handOver(context, logs),
    sql`DELETE FROM import_logs WHERE import IN (${imports})`,
  ];
}

/**
 * One step of the sweep, for imports that have expired or whose owner is deleted. It deletes their rows, and marks the
 * hidden sessions of unfinished ones as deleted, so that other steps remove them. Returns how many imports it took.
 */
export async function expireImports(context: Context): Promise<number> {
  const now = context.now();
  const due = await context.db.all(sql<{ id: number; built: number }>`
    SELECT id, EXISTS (SELECT 1 FROM import_logs WHERE import = imports.id) AS built FROM imports WHERE id IN (
      SELECT id FROM imports WHERE expires_at <= ${now}
      UNION ALL SELECT i.id FROM owners o CROSS JOIN imports i ON i.owner = o.id WHERE o.deleted_at IS NOT NULL
      LIMIT ${IMPORTS_AT_ONCE})`);
  // An import can have so many logs that they fill a batch. So stop after the first import that has any.
  const chosen = due.slice(0, due.findIndex((row) => row.built) + 1 || undefined).map(({ id }) => id);
  if (chosen.length === 0) return 0;
  const ids = jsonList(chosen);
  await context.db.writeRepeatable([
    sql`
      UPDATE sessions SET state = 'deleted', removed_at = ${now}
      WHERE +state = 'importing' AND id IN (
        SELECT listed.value ->> 'id' FROM imports i, json_each(i.progress, '$.sessions') listed WHERE i.id IN (${ids})
      )`,
    ...releaseLogs(context, ids),
    sql`DELETE FROM imports WHERE id IN (${ids})`,
  ]);
  return chosen.length;
}
