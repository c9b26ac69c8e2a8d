import type { Context } from "../platform/context.js";
import { jsonList } from "../platform/json-rows.js";
import { type Sql, sql } from "../platform/sql.js";
import { handOver } from "../storage/import-logs.js";
import { markDead } from "../storage/revisions.js";

const IMPORTS_AT_ONCE = 20;

/** Gives up an unfinished import. No step of it can commit after this, and the sweep removes what it built. */
export function abandon(id: number): Sql {
  return sql`UPDATE imports SET request = NULL, expires_at = 0 WHERE id = ${id} AND session IS NULL`;
}

/** From here on an import's logs are like any others: each revision is either held or dead. */
export function letGoOfLogs(context: Context, imports: Sql): Sql[] {
  const logs = sql`SELECT log FROM import_logs WHERE import IN (${imports})`;
  return [
    markDead(sql`SELECT r.log, r.number FROM revisions r WHERE r.log IN (${logs})
      AND NOT EXISTS (SELECT 1 FROM parts p WHERE p.log = r.log AND p.revision = r.number)
      AND NOT EXISTS (SELECT 1 FROM attachments p WHERE p.log = r.log AND p.revision = r.number)`),
    ...handOver(context, logs),
    sql`DELETE FROM import_logs WHERE import IN (${imports})`,
  ];
}

/** One step of the sweep: forgets old imports, and turns what unfinished ones built into deleted sessions. Returns how many. */
export async function expireImports(context: Context): Promise<number> {
  const now = context.now();
  const due = await context.db.all(sql<{ id: number; built: number }>`
    SELECT id, EXISTS (SELECT 1 FROM import_logs WHERE import = imports.id) AS built FROM imports WHERE id IN (
      SELECT id FROM imports WHERE expires_at <= ${now}
      UNION ALL SELECT i.id FROM owners o CROSS JOIN imports i ON i.owner = o.id WHERE o.deleted_at IS NOT NULL
      LIMIT ${IMPORTS_AT_ONCE})`);
  // One import's logs are enough for a batch.
  const chosen = due.slice(0, due.findIndex((row) => row.built) + 1 || undefined).map(({ id }) => id);
  if (chosen.length === 0) return 0;
  const ids = jsonList(chosen);
  await context.db.writeRepeatable([
    sql`
      UPDATE sessions SET state = 'deleted', removed_at = ${now}
      WHERE +state = 'importing' AND id IN (
        SELECT listed.value ->> 'id' FROM imports i, json_each(i.progress, '$.sessions') listed WHERE i.id IN (${ids})
      )`,
    ...letGoOfLogs(context, ids),
    sql`DELETE FROM imports WHERE id IN (${ids})`,
  ]);
  return chosen.length;
}
