import { type Sql, sql } from "../platform/sql.js";

/*
 * A checkpoint's place in its session's moments, as SQL over a checkpoint `c`. docs/time-travel.md says what a moment is.
 *
 * The LangGraph saver of version 0.1.0 sent no roles. Its checkpoints are known by their metadata, and what they lack
 * is worked out from their namespaces and keys.
 */

/** The values of `checkpoints.pinned` besides 0. Both stop a checkpoint from ageing. */
export const PINNED = 1;
export const HELD = 2;

/** NULL for a checkpoint that is a moment by itself. */
export const ROLE = sql`coalesce(c.role, CASE
  WHEN c.key IS NULL OR NOT instr(c.fields, '"metadata":{"saver":"langgraph"') THEN NULL
  WHEN c.namespace = '' THEN 'main' WHEN instr(c.namespace, ':') THEN 'call' ELSE 'companion' END)`;

/** The key of the checkpoint that a call or a companion works for. NULL for a main. */
export const CALLER = sql`iif(c.namespace = '', NULL, coalesce(c.caller, (
  SELECT m.key FROM checkpoints m INDEXED BY checkpoints_by_key
  WHERE m.session = c.session AND m.key < c.key AND m.namespace = '' ORDER BY m.key DESC LIMIT 1)))`;

/** The moment of main `c` has the newest checkpoint of each companion whose key is less than this. */
export const AS_OF = sql`coalesce(c.as_of, iif(
  c.role IS NULL AND (instr(c.fields, '"source":"fork"') OR instr(c.fields, '"source":"update"')),
  (SELECT key FROM checkpoints WHERE session = c.session AND sequence = c.parent_sequence), NULL), c.key)`;

/** The `as_of` to store for a save. A key that names a replay stands for the time that the replay went back to. */
export function asOfWhenSaved(session: number, asOf: string | undefined): Sql {
  if (asOf === undefined) return sql`${null}`;
  return sql`coalesce((SELECT as_of FROM checkpoints
    WHERE session = ${session} AND key = ${asOf} AND namespace = '' AND replay_of IS NOT NULL), ${asOf})`;
}

/** A query for the row of the head of a session's default namespace, under the alias `m`. */
export function mainHead(session: Sql, columns: Sql): Sql {
  return sql`SELECT ${columns} FROM heads mh CROSS JOIN checkpoints m ON m.session = mh.session AND m.sequence = mh.sequence
    WHERE mh.session = ${session} AND mh.namespace = ''`;
}

export const IS_HEAD = sql`EXISTS (SELECT 1 FROM heads h
  WHERE h.session = c.session AND h.namespace = c.namespace AND h.sequence = c.sequence)`;

/**
 * True for a head that `maxCount` keeps: any but that of a call whose caller is gone. A call can be saved before its
 * caller, so one whose caller is newer than the session's head is kept too.
 */
export const IS_KEPT_HEAD = sql`(${IS_HEAD} AND (${ROLE} = 'call' AND (
  SELECT caller < (${mainHead(sql`c.session`, sql`m.key`)})
    AND NOT EXISTS (SELECT 1 FROM checkpoints WHERE session = c.session AND key = called.caller)
  FROM (SELECT coalesce(${CALLER}, '') AS caller) called)) IS NOT TRUE)`;
