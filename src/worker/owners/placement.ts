/* Which database an owner goes to, and which one it is in. Only the admin asks, so every database may be consulted. */
import { followOwner } from "../auth/follow-owner.js";
import type { Context } from "../platform/context.js";
import { StorageFull } from "../platform/database.js";
import { inEachDatabase, requireDatabase } from "../platform/databases.js";
import { isFull } from "../platform/room.js";
import { sql } from "../platform/sql.js";

/** Sizes are compared in steps of a hundredth of the limit, or of this if that is less. */
const LARGEST_STEP_BYTES = 100e6;

/**
 * The database for a new owner: the one that is asked for, or else the emptiest that answers. Of those that are about
 * equally empty it is the one with the fewest owners, so that owners who are made together and have yet to save spread out.
 */
export async function chooseDatabase(context: Context, asked: number | undefined): Promise<number> {
  if (asked !== undefined) requireDatabase(context, asked);
  if (asked !== undefined || context.settings.databases.length === 1) return asked ?? 1;
  const step = Math.min(LARGEST_STEP_BYTES, context.settings.databaseBytes / 100);
  const { results, errors } = await inEachDatabase(context, async (database) => {
    const { db } = database;
    const row = await db.first(sql<{ owners: number }>`SELECT count(*) AS owners FROM owners WHERE deleted_at IS NULL`);
    return { number: db.number, steps: Math.floor(db.bytes / step), owners: row?.owners ?? 0, full: isFull(database) };
  });
  const [emptiest] = [...results.values()]
    .filter(({ full }) => !full)
    .sort((a, b) => a.steps - b.steps || a.owners - b.owners);
  if (emptiest) return emptiest.number;
  throw errors.size > 0 ? [...errors.values()][0] : new StorageFull();
}

/** Sends the rest of the request's D1 calls to an owner's database. An id, unlike a token, has no hint of where that is. */
export async function goToOwner(context: Context, owner: number): Promise<void> {
  if (context.settings.databases.length === 1) return followOwner(context, owner, 1);
  const { results, errors } = await inEachDatabase(context, ({ db }) =>
    db.first(sql<{ hasRow: number }>`SELECT 1 AS hasRow FROM owners WHERE id = ${owner}
      UNION ALL SELECT 0 FROM moves WHERE owner = ${owner}`),
  );
  const found = [...results].find(([, row]) => row?.hasRow) ?? [...results].find(([, row]) => row);
  if (!found && errors.size > 0) throw [...errors.values()][0];
  context.homes.delete(owner);
  followOwner(context, owner, found?.[0] ?? 1);
}
