import type { Context } from "../platform/context.js";
import { randomId } from "../platform/ids.js";
import { DAY, HOUR, SECOND } from "../platform/platform.js";
import { each, type Sql, sql } from "../platform/sql.js";
import { deleteObjects, listObjects, OBJECTS_PER_CALL } from "./objects.js";

/** A pack that is still staged after this long is given up. Its writer, if alive, then fails to commit. */
const STAGING_LIFE = HOUR;

export function pastGrace(context: Context): Sql {
  return sql`log IS NULL AND state = 'garbage' AND since <= ${context.now() - context.settings.graceSeconds * SECOND}`;
}

/** Deletes a batch of objects whose grace period is over, and returns how many. The row goes last, so a failure is retried. */
export async function deleteGarbage(context: Context): Promise<number> {
  const now = context.now();
  const { garbage } = await context.db.writeRepeatable(
    [
      sql`UPDATE packs SET state = 'garbage', since = ${now} WHERE id IN (
        SELECT id FROM packs WHERE log IS NULL AND state = 'staged' AND since <= ${now - STAGING_LIFE} LIMIT ${OBJECTS_PER_CALL})`,
    ],
    { garbage: sql<{ key: string }>`SELECT key FROM packs WHERE ${pastGrace(context)} LIMIT ${OBJECTS_PER_CALL}` },
  );
  if (garbage.length === 0) return 0;
  const keys = garbage.map((pack) => pack.key);
  await deleteObjects(context, keys);
  await context.db.writeRepeatable([
    sql`DELETE FROM packs WHERE key IN (SELECT value FROM ${each(keys)}) AND state = 'garbage'`,
  ]);
  return keys.length;
}

/**
 * Compares one page of the bucket with D1, in a round that starts daily, or now if `restart`. An object without
 * a row (D1 was rewound, or a put landed late) becomes garbage, and its grace period starts. Only keys under this
 * database's store id are listed. A writer inserts its row first, so a listed object that has none is no writer's.
 */
export async function reconcile(context: Context, restart: boolean): Promise<{ orphans: number; more: boolean }> {
  const now = context.now();
  type Store = { id: string; reconcile_after: string | null; reconcile_at: number };
  const store = await context.db.first(sql<Store>`SELECT id, reconcile_after, reconcile_at FROM store`);
  if (!store || (store.reconcile_after === null && store.reconcile_at > now && !restart))
    return { orphans: 0, more: false };

  const { objects, truncated } = await listObjects(context, `${store.id}/`, store.reconcile_after ?? undefined);
  const after = truncated ? (objects.at(-1)?.key ?? store.reconcile_after ?? "") : null;
  const listed = each(objects.map(({ key, size }) => [randomId(context), key, size]));
  const { orphans } = await context.db.writeRepeatable(
    [sql`UPDATE store SET reconcile_after = ${after}, reconcile_at = ${now + DAY}`],
    {
      orphans: sql`INSERT OR IGNORE INTO packs (id, key, state, since, size, length, key_id)
        SELECT value ->> 0, value ->> 1, 'garbage', ${now}, value ->> 2, 0, '' FROM ${listed} RETURNING id`,
    },
  );
  return { orphans: orphans.length, more: truncated };
}
