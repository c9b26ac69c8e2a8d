import type { SaveRequest } from "../../protocol/save.js";
import { named, type Sql, sql } from "../platform/sql.js";
import { isLive, WITH_POLICY } from "./expiry.js";
import { AS_OF, CALLER, HELD, IS_HEAD, mainHead, PINNED, ROLE } from "./roles.js";

/*
 * A moment must not expire in pieces. So a checkpoint is held, and does not age, while one that outlives it needs it:
 *
 * - A pinned checkpoint holds its callers, and the calls that any of them made. So does a main with its own lifetime.
 * - A main holds its companions, which may be much older than it is.
 *
 * A hold is stored, so that reads and the sweep's index need not know of moments. Whatever can make one necessary calls
 * `renewHolds`, and whatever can make one unnecessary calls `releaseHolds`. `sessions` is a query for a column `id`.
 */

/** Holds the live checkpoints that must be held, and releases the others. It reads all of the sessions' checkpoints. */
export function renewHolds(now: number, sessions: Sql): Sql {
  return setHolds(sql`FROM (${withNamespaces(sessions)}) e CROSS JOIN checkpoints c ON c.session = e.id ${WITH_POLICY}
    WHERE c.pinned <> ${PINNED} AND ${ROLE} IS NOT NULL AND ${isLive(now)}`);
}

/** Ends the holds that nothing needs any more. Those checkpoints expire as if they had never been held. */
export function releaseHolds(sessions: Sql): Sql {
  return setHolds(sql`FROM (${sessions}) e
    CROSS JOIN checkpoints c INDEXED BY checkpoints_by_age ON c.session = e.id AND c.ageing = 2 WHERE c.pinned = ${HELD}`);
}

/** Of these sessions, those that version 0.1.0 left with a companion, or with a pin and a call. It stored no holds. */
export function sessionsWithoutHolds(sessions: Sql): Sql {
  return sql`SELECT e.id FROM (${sessions}) e WHERE EXISTS (
    SELECT 1 FROM heads h CROSS JOIN checkpoints c ON c.session = h.session AND c.sequence = h.sequence
    WHERE h.session = e.id AND h.namespace > '' AND c.role IS NULL
      AND (${ROLE} = 'companion' OR EXISTS (SELECT 1 FROM checkpoints WHERE session = e.id AND ageing > 0)))`;
}

/** The value of `pinned` for a checkpoint that is being saved. */
export function pinnedWhenSaved(session: number, save: SaveRequest): Sql {
  if (save.pinned || !save.role || save.role === "main") return sql`${save.pinned ?? false}`;
  const mainHas = (condition: Sql): Sql => sql`(${mainHead(sql`${session}`, condition)})`;
  if (save.role === "companion") return sql`iif(${mainHas(sql`1`)}, ${HELD}, 0)`;
  const callerIsKept =
    save.caller === undefined
      ? mainHas(sql`m.ageing > 0`)
      : sql`EXISTS (SELECT 1 FROM checkpoints WHERE session = ${session} AND key = ${save.caller} AND +ageing > 0)`;
  return sql`iif(${callerIsKept}, ${HELD}, 0)`;
}

/**
 * A call can be saved before its caller, and is then not held. So a call that is saved as held also holds the calls with
 * later keys. Any of those that it did not make are released later.
 */
export function holdEarlyCalls(id: string): Sql {
  return sql`UPDATE checkpoints SET pinned = ${HELD} WHERE rowid IN (
    SELECT c.rowid FROM checkpoints saved
    CROSS JOIN checkpoints c INDEXED BY checkpoints_by_key ON c.session = saved.session AND c.key > saved.key
    WHERE saved.id = ${id} AND saved.pinned = ${HELD} AND c.role = 'call' AND NOT c.pinned)`;
}

/** Whether a save may need checkpoints that came before it. A first main does, since its companions can be saved first. */
export function startsHolding({ role, pinned, ttlSeconds, parent }: SaveRequest): boolean {
  return role !== undefined && (Boolean(pinned) || (role === "main" && (Boolean(ttlSeconds) || parent === null)));
}

function withNamespaces(sessions: Sql): Sql {
  return sql`SELECT id FROM (${sessions}) given WHERE EXISTS (SELECT 1 FROM heads WHERE session = given.id AND namespace > '')`;
}

/**
 * Decides for each candidate, which is a checkpoint `c` that `from` gives, whether it is held. `kept` are the checkpoints
 * with a pin or a lifetime. Their callers are `needed`, and so are the companions that some main has in its moment. A
 * candidate is `held` if it is needed, or if any of its callers is needed or kept. Both walks go upwards, from a call to
 * its caller, because only that direction has an index.
 */
function setHolds(from: Sql): Sql {
  const mainWhere = (condition: Sql): Sql => sql`EXISTS (SELECT 1 FROM checkpoints m INDEXED BY checkpoints_by_key
    WHERE m.session = k.session AND m.namespace = '' AND ${condition})`;
  // A main can be saved after a companion that is newer than it. So a companion is held until a main is known to be
  // newer than the companion's successor.
  const isNeededCompanion = sql`${mainWhere(sql`m.key > ''`)} AND (
    k.is_head
    OR NOT ${mainWhere(sql`m.key >= k.next`)}
    OR ${mainWhere(sql`m.key > k.key AND m.key <= k.next`)}
    OR EXISTS (SELECT 1 FROM earlier WHERE earlier.session = k.session AND earlier.as_of > k.key AND earlier.as_of <= k.next))`;
  return named(
    "set-holds",
    sql`WITH RECURSIVE
      candidate AS MATERIALIZED (
        SELECT c.rowid AS rid, c.session, c.namespace, c.key, c.pinned, ${ROLE} AS role, ${CALLER} AS caller, ${IS_HEAD} AS is_head
        ${from}),
      companion AS MATERIALIZED (
        SELECT *, lead(key) OVER (PARTITION BY session, namespace ORDER BY key) AS next FROM candidate WHERE role = 'companion'),
      earlier AS MATERIALIZED (
        SELECT c.session, ${AS_OF} AS as_of FROM (SELECT DISTINCT session FROM companion) e
        CROSS JOIN checkpoints c ON c.session = e.session WHERE +c.namespace = '' AND ${AS_OF} <> c.key),
      kept AS MATERIALIZED (
        SELECT c.session, c.key, ${CALLER} AS caller FROM (SELECT DISTINCT session FROM candidate) e
        CROSS JOIN checkpoints c INDEXED BY checkpoints_by_age ON c.session = e.session AND c.ageing > 0
        WHERE c.key IS NOT NULL AND (c.pinned = ${PINNED} OR (c.ttl_seconds IS NOT NULL AND c.namespace = ''))),
      above_kept (session, key) AS (
        SELECT session, caller FROM kept WHERE caller IS NOT NULL
        UNION SELECT c.session, coalesce(${CALLER}, c.key) FROM above_kept a CROSS JOIN checkpoints c ON c.session = a.session AND c.key = a.key),
      needed AS MATERIALIZED (
        SELECT session, key FROM above_kept UNION SELECT session, key FROM companion k WHERE ${isNeededCompanion}),
      above_candidate (rid, session, key) AS (
        SELECT rid, session, caller FROM candidate WHERE caller IS NOT NULL
        UNION SELECT a.rid, c.session, ${CALLER} FROM above_candidate a CROSS JOIN checkpoints c ON c.session = a.session AND c.key = a.key
        WHERE +c.namespace <> ''),
      held AS MATERIALIZED (
        SELECT rid FROM candidate WHERE (session, key) IN (SELECT session, key FROM needed)
        UNION SELECT rid FROM above_candidate
        WHERE (session, key) IN (SELECT session, key FROM needed UNION SELECT session, key FROM kept))
    UPDATE checkpoints SET pinned = iif(pinned, 0, ${HELD})
    WHERE rowid IN (SELECT rid FROM candidate WHERE (pinned = ${HELD}) <> (rid IN (SELECT rid FROM held)))`,
  );
}
