import { hasCode } from "../../protocol/errors.js";
import { succeedsWithoutConflict } from "../platform/conflicts.js";
import type { Context } from "../platform/context.js";
import { UNDER_WAY } from "../platform/fences.js";
import { MINUTE } from "../platform/platform.js";
import { type Sql, sql } from "../platform/sql.js";
import { giveUp, settle } from "./protocol.js";
import type { MoveRow } from "./record.js";

/** A move that has got no further for this long, and fails again, is given up. */
const STALLED_AFTER = 5 * MINUTE;

export const MOVES_UNDER_WAY: Sql<MoveRow> = sql`
  SELECT * FROM moves INDEXED BY moves_under_way WHERE ${UNDER_WAY} ORDER BY started_at LIMIT 100`;

/**
 * The sweep's work while its database has moves under way: it takes them further, so that one whose command was killed
 * ends all the same. One that another worker is on is left to that. Returns the failures.
 */
export async function resumeMoves(database: Context, mayGoOn: () => boolean): Promise<unknown[]> {
  const failures: unknown[] = [];
  for (const move of await database.db.all(MOVES_UNDER_WAY)) {
    try {
      await succeedsWithoutConflict(() => settle(database, move.owner, mayGoOn));
    } catch (error) {
      failures.push(error);
      // Otherwise a database that is down would keep this one's owner frozen, and its sweep waiting.
      const isUndecided = move.state === "leaving" || move.state === "arriving";
      if (isUndecided && hasCode(error, "UNAVAILABLE") && move.advanced_at + STALLED_AFTER < database.now())
        await succeedsWithoutConflict(() => giveUp({ database, move }));
    }
  }
  return failures;
}
