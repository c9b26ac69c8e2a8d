import type { Context } from "../platform/context.js";
import { randomId } from "../platform/ids.js";
import { jsonList } from "../platform/json-rows.js";
import { DAY, HOUR, SECOND } from "../platform/platform.js";
import { each, type Sql, sql } from "../platform/sql.js";
import { setDamaged } from "./logs.js";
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
  await context.db.writeRepeatable([sql`DELETE FROM packs WHERE key IN (${jsonList(keys)}) AND state = 'garbage'`]);
  return keys.length;
}

/**
 * Compares one page of the bucket with D1, in a round that starts daily, or now if `restart`. Only keys under
 * this database's store id are listed.
 *
 * An object without a row (D1 was rewound, or a put landed late) becomes garbage, and its grace period starts.
 * A writer inserts its row first, so a listed object that has none is no writer's.
 *
 * A pack that is live both before and after the listing must be in it, whole. If not, its log is marked as damaged.
 */
export async function reconcile(
  context: Context,
  restart: boolean,
): Promise<{ orphans: number; missing: number; more: boolean }> {
  const now = context.now();
  type Store = { id: string; reconcile_after: string | null; reconcile_at: number };
  const store = await context.db.first(sql<Store>`SELECT id, reconcile_after, reconcile_at FROM store`);
  if (!store || (store.reconcile_after === null && store.reconcile_at > now && !restart))
    return { orphans: 0, missing: 0, more: false };

  const from = store.reconcile_after ?? "";
  const packs = await context.db.all(sql<{ id: number; key: string; size: number; state: string }>`
    SELECT id, key, size, state FROM packs WHERE key > ${from} ORDER BY key LIMIT ${OBJECTS_PER_CALL}`);
  const { objects, truncated } = await listObjects(context, `${store.id}/`, from);
  // The page ends where the first of the two lists does.
  const [after = null] = [
    ...(truncated ? [objects.at(-1)?.key ?? from] : []),
    ...packs.slice(OBJECTS_PER_CALL - 1).map((pack) => pack.key),
  ].sort();
  const sizes = new Map(objects.map(({ key, size }) => [key, size]));
  const absent = packs.filter(
    ({ key, size, state }) => state === "live" && (after === null || key <= after) && (sizes.get(key) ?? 0) < size,
  );
  const lost = sql`SELECT log FROM packs WHERE id IN (${jsonList(absent.map((pack) => pack.id))}) AND +state = 'live'`;
  const listed = each(objects.map(({ key, size }) => [randomId(context), key, size]));
  const { orphans, missing } = await context.db.writeRepeatable(
    [sql`UPDATE store SET reconcile_after = ${after}, reconcile_at = ${now + DAY}`, setDamaged(lost)],
    {
      orphans: sql`INSERT OR IGNORE INTO packs (id, key, state, since, size, length, key_id)
        SELECT value ->> 0, value ->> 1, 'garbage', ${now}, value ->> 2, 0, '' FROM ${listed} RETURNING id`,
      missing: lost,
    },
  );
  return { orphans: orphans.length, missing: missing.length, more: after !== null };
}
