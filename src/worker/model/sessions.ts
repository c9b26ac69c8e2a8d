import { LIMITS } from "../../protocol/limits.js";
import type { Context } from "../platform/context.js";
import { type Sql, sql } from "../platform/sql.js";
import { POLICY } from "./expiry.js";

/**
 * The lineage of session `s`: a JSON array of its name, then its parent's, and so on up. A token that is limited to a
 * session may use any session that has that name in its lineage.
 */
export const LINEAGE = sql`iif(s.parent IS NULL, json_array(s.name), (
  WITH RECURSIVE up (parent, name) AS (
    SELECT s.parent, s.name UNION ALL SELECT p.parent, p.name FROM up JOIN sessions p ON p.id = up.parent LIMIT ${LIMITS.sessionDepth + 1}
  ) SELECT json_group_array(name) FROM up))`;

/** What a write needs to know of a session. */
export interface SessionRef {
  id: number;
  lineage: string;
  parent: number | null;
  last_sequence: number;
  retention_seconds: number | null;
  max_count: number | null;
  /** The session's window, in seconds. */
  window_seconds: number;
  /** What its window would be if it had none of its own. */
  inherited_seconds: number;
}

/** The internal id of a live session, or NULL. */
export function sessionId(owner: number, name: string): Sql {
  return sql`(SELECT id FROM sessions WHERE owner = ${owner} AND name = ${name} AND state = 'live')`;
}

export function sessionRef(owner: number, name: string): Sql<SessionRef> {
  return sql`SELECT s.id, ${LINEAGE} AS lineage, s.parent, s.last_sequence, s.retention_seconds, s.max_count,
      ${POLICY.window} AS window_seconds, coalesce(o.retention_seconds, (SELECT retention_seconds FROM store)) AS inherited_seconds
    FROM sessions s CROSS JOIN owners o ON o.id = s.owner WHERE s.owner = ${owner} AND s.name = ${name} AND s.state = 'live'`;
}

export function findSession(context: Context, owner: number, name: string): Promise<SessionRef | undefined> {
  return context.db.first(sessionRef(owner, name));
}

/**
 * A query for the ids of the session `root` and of all live sub-sessions below it. With `forks`, it also follows the
 * forks of any of them.
 */
export function sessionTree(root: Sql, forks = false): Sql {
  return sql`WITH RECURSIVE tree (id) AS (
      SELECT ${root}
      UNION SELECT k.id FROM tree JOIN sessions k ON k.parent = tree.id AND k.state = 'live'
      ${forks ? sql`UNION SELECT k.id FROM tree JOIN sessions k ON k.fork_of = tree.id AND k.state = 'live'` : sql``}
    ) SELECT id FROM tree`;
}
