import { DAY } from "../platform/platform.js";
import { type Sql, sql } from "../platform/sql.js";

/**
 * True if the sweep must leave session `s` alone, because it is being exported. A session that has been due for a day
 * is not held, so that exports which overlap cannot keep its checkpoints for good.
 */
export function isHeldByExport(now: number): Sql {
  return sql`s.due_at > ${now - DAY}
    AND s.id IN (SELECT held.value FROM exports e, json_each(e.sessions) held WHERE e.expires_at > ${now})`;
}
