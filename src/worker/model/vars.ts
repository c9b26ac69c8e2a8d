import type { JsonObject } from "../../protocol/values.js";
import type { Context } from "../platform/context.js";
import { parseExact } from "../platform/json.js";
import { type Sql, sql } from "../platform/sql.js";
import { decryptText, encryptText } from "./encrypted-text.js";

/*
 * A session's vars are not copied into each checkpoint. A row of `session_vars` holds them from the sequence `since`
 * until the next row, and a checkpoint without vars of its own reads the row that covers its sequence.
 */

/** The vars of checkpoint `c`: its own, else its session's when it was saved. */
export const CHECKPOINT_VARS = sql`coalesce(c.vars,
  (SELECT vars FROM session_vars WHERE session = c.session AND since <= c.sequence ORDER BY since DESC LIMIT 1), '{}')`;

export function encodeVars(context: Context, owner: number, vars: JsonObject): string {
  return encryptText(context, owner, JSON.stringify(vars));
}

export function decodeVars(context: Context, row: { owner: number; vars: string }): JsonObject {
  return parseExact(decryptText(context, row.owner, row.vars)) as JsonObject;
}

/** Sets the vars of the session's later checkpoints. `vars` comes from `encodeVars`. */
export function setVars(session: number, vars: string): Sql[] {
  return [
    sql`INSERT OR REPLACE INTO session_vars (session, since, vars) SELECT id, last_sequence + 1, ${vars} FROM sessions
      WHERE id = ${session} AND ${vars} <> coalesce((SELECT vars FROM session_vars WHERE session = ${session} ORDER BY since DESC LIMIT 1), '{}')`,
    forgetUnusedVars(sql`SELECT session, max(since) - 1 FROM session_vars WHERE session = ${session}`),
  ];
}

/**
 * Deletes the rows of `session_vars` that no checkpoint reads any more. Only the rows that cover the `(session,
 * sequence)` pairs of the query `places` are looked at, and a session's newest row always stays.
 */
export function forgetUnusedVars(places: Sql): Sql {
  const until = sql`(SELECT min(since) FROM session_vars n WHERE n.session = session_vars.session AND n.since > session_vars.since)`;
  return sql`DELETE FROM session_vars
    WHERE (session, since) IN (
      WITH place (session, sequence) AS (${places})
      SELECT session, (SELECT max(since) FROM session_vars v WHERE v.session = place.session AND v.since <= place.sequence) FROM place)
    AND ${until} IS NOT NULL
    AND NOT EXISTS (SELECT 1 FROM checkpoints c
      WHERE c.session = session_vars.session AND c.sequence >= session_vars.since AND c.sequence < ${until} AND c.vars IS NULL)`;
}
