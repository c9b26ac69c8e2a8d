import type { Context } from "../platform/context.js";
import { jsonList } from "../platform/json-rows.js";
import { HOUR, SECOND } from "../platform/platform.js";
import { type Sql, sql } from "../platform/sql.js";
import { askHomes, HAS_MOVES, type Verdicts } from "./moved-packs.js";
import { deleteObjects, OBJECTS_PER_CALL } from "./objects.js";

/** A pack that is still staged after this long becomes garbage. If its writer is still running, it fails to commit. */
const MAX_STAGED_TIME = HOUR;
const ASK_AGAIN_AFTER = HOUR;

/** An SQL condition on `packs`: the pack is garbage, and its grace period is over. */
export function pastGrace(context: Context): Sql {
  return sql`log IS NULL AND state = 'garbage' AND since <= ${context.now() - context.settings.graceSeconds * SECOND}`;
}

/**
 * Deletes from R2 some of the packs whose grace period is over. This is the only place where Cairn deletes an object.
 *
 * No block lies in a garbage pack, and such a pack never becomes live again, so nothing needs checking between the
 * query and the delete. The rows go after the objects, so that after a failure the next sweep finds them again.
 */
export async function deleteGarbage(context: Context): Promise<{ found: boolean; deleted: number }> {
  const now = context.now();
  const { garbage, moves } = await context.db.writeRepeatable(
    [
      sql`UPDATE packs SET state = 'garbage', since = ${now} WHERE id IN (
        SELECT id FROM packs
        WHERE log IS NULL AND state = 'staged' AND since <= ${now - MAX_STAGED_TIME}
        LIMIT ${OBJECTS_PER_CALL})`,
    ],
    {
      garbage: sql<{ key: string }>`SELECT key FROM packs WHERE ${pastGrace(context)} LIMIT ${OBJECTS_PER_CALL}`,
      moves: sql`SELECT 1 WHERE ${HAS_MOVES}`,
    },
  );
  if (garbage.length === 0) return { found: false, deleted: 0 };
  const keys = garbage.map((pack) => pack.key);
  // Garbage here can be live in another database only after a rewind or a rollback, but then deleting it would be a loss.
  const { free, held, unsure }: Verdicts =
    moves.length > 0 ? await askHomes(context, keys) : { free: keys, held: [], unsure: [] };
  if (free.length > 0) await deleteObjects(context, free);
  await context.db.writeRepeatable([
    sql`DELETE FROM packs WHERE key IN (${jsonList([...free, ...held])}) AND state = 'garbage'`,
    unsure.length > 0 &&
      sql`UPDATE packs SET since = ${now + ASK_AGAIN_AFTER - context.settings.graceSeconds * SECOND}
        WHERE key IN (${jsonList(unsure)}) AND state = 'garbage'`,
  ]);
  return { found: true, deleted: free.length };
}
