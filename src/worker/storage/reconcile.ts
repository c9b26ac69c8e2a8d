import type { Context } from "../platform/context.js";
import { randomId } from "../platform/ids.js";
import { jsonList, jsonRows } from "../platform/json-rows.js";
import { DAY } from "../platform/platform.js";
import { sql } from "../platform/sql.js";
import { setDamaged } from "./logs.js";
import { askHomes, HAS_MOVES, type Verdicts } from "./moved-packs.js";
import { listObjects, OBJECTS_PER_CALL } from "./objects.js";

/**
 * Compares one page of the bucket with the `packs` table. A round over all pages starts once a day, or now if
 * `startNow`. Only keys under this database's store id are listed, so another database's objects are never touched.
 *
 * An object without a row is an orphan: D1 was rewound, or a put landed late. It gets a row as garbage, which starts
 * its grace period. This cannot catch a pack that is being written, because a writer inserts the row before the put.
 * The packs of an owner that has left have no rows here either: see `moved-packs.ts`.
 *
 * A pack whose object is absent or too short is missing, and its log is marked as damaged. That holds only if the pack
 * was live both before and after the listing. Otherwise it may just have been written, or replaced, meanwhile. A pack
 * that came with its owner from another database is not listed, so only verifying finds that it is missing.
 */
export async function reconcile(
  context: Context,
  startNow: boolean,
): Promise<{ orphans: number; missing: number; more: boolean }> {
  const now = context.now();
  type Store = { id: string; reconcile_after: string | null; reconcile_at: number; hasMoves: number };
  const store = await context.db.first(
    sql<Store>`SELECT id, reconcile_after, reconcile_at, ${HAS_MOVES} AS hasMoves FROM store`,
  );
  if (!store || (store.reconcile_after === null && store.reconcile_at > now && !startNow))
    return { orphans: 0, missing: 0, more: false };

  const from = store.reconcile_after ?? "";
  const prefix = `${store.id}/`;
  const packs = await context.db.all(sql<{ id: number; key: string; size: number; state: string }>`
    SELECT id, key, size, state FROM packs WHERE key > ${from || prefix} AND key < ${`${prefix}~`}
    ORDER BY key LIMIT ${OBJECTS_PER_CALL}`);
  const { objects, truncated } = await listObjects(context, prefix, from);
  const known = new Set(packs.map(({ key }) => key));
  const unknown = objects.map(({ key }) => key).filter((key) => !known.has(key));
  const { free, cutAfter }: Pick<Verdicts, "free" | "cutAfter"> =
    store.hasMoves && unknown.length > 0 ? await askHomes(context, unknown) : { free: unknown };
  // Each of these lists may have been cut off at its limit. They can be compared only up to the earliest cut, and the
  // next page starts there. Null means that all are complete, which ends the round.
  const [pageEnd = null] = [
    ...(truncated ? [objects.at(-1)?.key ?? from] : []),
    ...packs.slice(OBJECTS_PER_CALL - 1).map((pack) => pack.key),
    ...(cutAfter ? [cutAfter] : []),
  ].sort();
  const sizes = new Map(objects.map(({ key, size }) => [key, size]));
  const absentOrShort = packs.filter(
    ({ key, size, state }) => state === "live" && (pageEnd === null || key <= pageEnd) && (sizes.get(key) ?? 0) < size,
  );
  const damagedLogs = sql`SELECT log FROM packs
    WHERE id IN (${jsonList(absentOrShort.map((pack) => pack.id))}) AND +state = 'live'`;
  const listed = jsonRows(
    ["id", "key", "size"],
    free.map((key) => ({ id: randomId(context), key, size: sizes.get(key) })),
  );
  const { orphans, missing } = await context.db.writeRepeatable(
    [
      sql`UPDATE store SET reconcile_after = ${pageEnd}, reconcile_at = ${now + DAY},
        reconcile_twin = iif(reconcile_twin IS NULL, NULL, ${now + DAY})`,
      setDamaged(damagedLogs),
    ],
    {
      // Keys are unique, so this inserts a row only for an object that has none.
      orphans: sql`INSERT OR IGNORE INTO packs (id, key, state, since, size, length, key_id)
        SELECT id, key, 'garbage', ${now}, size, 0, '' FROM (${listed}) RETURNING id`,
      missing: damagedLogs,
    },
  );
  return { orphans: orphans.length, missing: missing.length, more: pageEnd !== null };
}
