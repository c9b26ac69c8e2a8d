import { type Context, logFailure } from "../platform/context.js";
import { inDatabase, ownerFence } from "../platform/databases.js";
import { sql } from "../platform/sql.js";
import { readHome } from "../storage/homes.js";

/**
 * Sends the rest of a request's D1 calls to wherever an owner lives, starting from a database that has had it. If the
 * owner has been moved, that costs an isolate's first request one more call for each move.
 */
export function followOwner(context: Context, owner: number, from: number): void {
  let mayAskBucket = context.settings.databases.length > 1;
  context.db.number = context.homes.get(owner) ?? from;
  context.db.fence = {
    ...ownerFence(context, owner),
    async findDetour(failed) {
      if (!mayAskBucket) return undefined;
      mayAskBucket = false;
      return homeInBucket(context, owner, failed).catch((error) => void logFailure(context, "home", error));
    },
  };
}

/** The database that the bucket names for an owner, if that is another than the one that failed, and knows of the move. */
async function homeInBucket(context: Context, owner: number, failed: number): Promise<number | undefined> {
  const home = await readHome(context, owner);
  if (!home || home.database === failed) return undefined;
  const { db } = inDatabase(context, home.database);
  if (!(await db.first(sql`SELECT 1 FROM moves WHERE owner = ${owner} AND number >= ${home.move}`))) return undefined;
  context.homes.set(owner, home.database);
  return home.database;
}
