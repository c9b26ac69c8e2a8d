import type { Context } from "../platform/context.js";
import { jsonList } from "../platform/json-rows.js";
import { HOUR, SECOND } from "../platform/platform.js";
import { type Sql, sql } from "../platform/sql.js";
import { deleteObjects, OBJECTS_PER_CALL } from "./objects.js";

/** A pack that is still staged after this long becomes garbage. If its writer is still running, it fails to commit. */
const MAX_STAGED_TIME = HOUR;

/** An SQL condition on `packs`: the pack is garbage, and its grace period is over. */
export function pastGrace(context: Context): Sql {
  return sql`log IS NULL AND state = 'garbage' AND since <= ${context.now() - context.settings.graceSeconds * SECOND}`;
}

/**
 * Deletes from R2 some of the packs whose grace period is over, and returns how many. This is the only place where
 * Cairn deletes an object.
 *
 * No block lies in a garbage pack, and such a pack never becomes live again, so nothing needs checking between the
 * query and the delete. The rows go after the objects, so that after a failure the next sweep finds them again.
 */
export async function deleteGarbage(context: Context): Promise<number> {
  const now = context.now();
  const { garbage } = await context.db.writeRepeatable(
    [
      sql`UPDATE packs SET state = 'garbage', since = ${now} WHERE id IN (
        SELECT id FROM packs
        WHERE log IS NULL AND state = 'staged' AND since <= ${now - MAX_STAGED_TIME}
        LIMIT ${OBJECTS_PER_CALL})`,
    ],
    { garbage: sql<{ key: string }>`SELECT key FROM packs WHERE ${pastGrace(context)} LIMIT ${OBJECTS_PER_CALL}` },
  );
  if (garbage.length === 0) return 0;
  const keys = garbage.map((pack) => pack.key);
  await deleteObjects(context, keys);
  await context.db.writeRepeatable([sql`DELETE FROM packs WHERE key IN (${jsonList(keys)}) AND state = 'garbage'`]);
  return keys.length;
}
