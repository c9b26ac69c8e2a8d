import { type Sql, sql } from "../platform/sql.js";
import { agesFrom, lastBornPast, NEVER_SQL, POLICY, type Policy } from "./expiry.js";
import { IS_KEPT_HEAD } from "./roles.js";

/*
 * What the sweep must remove, and when. Each session's `due_at` says when the sweep must next look at it, so the sweep
 * reads only the sessions that are due. A `due_at` that is too early costs a look; one that is too late would leave
 * expired rows behind. So every write that can bring a removal forward also moves `due_at`.
 */

const SWEEP_EVERY = 60_000;
const FIRST_BORN_AT = sql`(SELECT born_at FROM checkpoints WHERE session = s.id ORDER BY sequence LIMIT 1)`;

/**
 * When the next checkpoint of session `s` expires. `ageing` sorts checkpoints into those that age by the window (0), by
 * their own ttl (1) and not at all (2), so this takes three look-ups in an index however many there are.
 */
export const NEXT_EXPIRY = sql`min(
  coalesce((SELECT ${agesFrom(sql`ageing_at`)} FROM checkpoints WHERE session = s.id AND ageing = 0 ORDER BY ageing_at LIMIT 1)
    + ${POLICY.window} * 1000, ${NEVER_SQL}),
  coalesce((SELECT min(ageing_at) FROM checkpoints WHERE session = s.id AND ageing = 1), ${NEVER_SQL}),
  coalesce(${FIRST_BORN_AT} + ${POLICY.ceiling} * 1000, ${NEVER_SQL}))`;

/** When session `s` is removed for having had no checkpoint and no sub-session for a whole window. */
export const EMPTY_UNTIL = sql`iif(
  s.checkpoints = 0 AND NOT EXISTS (SELECT 1 FROM sessions k WHERE k.parent = s.id AND k.state = 'live'),
  max(s.active_at, s.removed_at) + min(${POLICY.window}, coalesce(${POLICY.ceiling}, ${NEVER_SQL})) * 1000, ${NEVER_SQL})`;

/**
 * True for the checkpoints `c` of session `s` that `maxCount` does not keep: those that are older than its newest
 * `maxCount`, and neither pinned, held, nor a head that is kept.
 */
function isSurplus({ maxCount }: Policy): Sql {
  // SQLite does not allow a column in OFFSET, so a recursive query steps back `maxCount` checkpoints.
  return sql`c.session = s.id AND NOT c.pinned
    AND c.sequence <= (
      WITH RECURSIVE newest (n, sequence) AS (
        SELECT 0, s.last_sequence + 1
        UNION ALL
        SELECT n + 1, (SELECT max(sequence) FROM checkpoints WHERE session = s.id AND sequence < newest.sequence)
        FROM newest WHERE n <= ${maxCount} AND sequence IS NOT NULL
      ) SELECT sequence FROM newest WHERE n > ${maxCount})
    AND NOT ${IS_KEPT_HEAD}`;
}

/**
 * Like `isSurplus`, for one checkpoint `c` with this pin. It counts from the session's oldest checkpoint, since few are
 * older than one that is surplus, and reads nothing in a session that is within its `maxCount`.
 */
export function isBeyondMaxCount(pinned: Sql = sql`c.pinned`): Sql {
  return sql`iif(s.checkpoints > s.max_count AND c.sequence <= s.last_sequence - s.max_count AND NOT ${pinned},
    (SELECT count(*) FROM checkpoints WHERE session = s.id AND sequence <= c.sequence) <= s.checkpoints - s.max_count
      AND NOT ${IS_KEPT_HEAD}, 0)`;
}

/** When a checkpoint goes: when it expires or, if it is beyond `maxCount`, with the next sweep. */
export function goesAt(now: number, row: { expires_at: number; beyond_max_count?: number }): number {
  return row.beyond_max_count ? Math.min(row.expires_at, now + SWEEP_EVERY) : row.expires_at;
}

/**
 * A query for the `(session, sequence)` of checkpoints that `policy` no longer keeps. `sessions` is a query for the ids
 * of the sessions to look in. It gives up to `limit` rows, and a checkpoint may come twice. Checkpoints beyond
 * `maxCount` are included only with `surplus`.
 */
export function dueForRemoval(
  now: number,
  sessions: Sql,
  limit: number,
  { policy = POLICY, surplus = false } = {},
): Sql {
  const from = sql`SELECT c.session, c.sequence FROM (${sessions}) e CROSS JOIN sessions s ON s.id = e.id AND s.state = 'live'
    CROSS JOIN owners o ON o.id = s.owner CROSS JOIN checkpoints c`;
  const byAge = sql`${from} INDEXED BY checkpoints_by_age WHERE c.session = s.id`;
  const ceilingAt = sql`${now} - ${policy.ceiling} * 1000`;
  return sql`${byAge} AND c.ageing = 0 AND c.ageing_at <= ${lastBornPast(now, policy.window)}
    UNION ALL ${byAge} AND c.ageing = 1 AND c.ageing_at <= ${now}
    UNION ALL ${from} WHERE ${policy.ceiling} IS NOT NULL AND ${FIRST_BORN_AT} <= ${ceilingAt} AND c.born_at <= ${ceilingAt}
      AND c.rowid IN (SELECT rowid FROM checkpoints WHERE session = s.id ORDER BY sequence LIMIT ${limit})
    ${surplus ? sql`UNION ALL ${from} INDEXED BY checkpoints_by_session WHERE s.checkpoints > ${policy.maxCount} AND ${isSurplus(policy)}` : sql``}
    LIMIT ${limit}`;
}

/** Works out `due_at` anew, for the sessions whose ids the query gives. */
export function rescheduleSweep(now: number, sessions: Sql): Sql {
  return sql`UPDATE sessions SET due_at = (
      SELECT nullif(min(${NEXT_EXPIRY}, ${EMPTY_UNTIL},
        iif(s.checkpoints > s.max_count AND EXISTS (SELECT 1 FROM checkpoints c INDEXED BY checkpoints_by_session WHERE ${isSurplus(POLICY)}), ${now}, ${NEVER_SQL})
      ), ${NEVER_SQL})
      FROM sessions s CROSS JOIN owners o ON o.id = s.owner WHERE s.id = sessions.id AND s.state = 'live')
    WHERE id IN (${sessions})`;
}

/** Brings a session's `due_at` forward to `at`. If it is early enough already, as on most saves, no row is written. */
export function scheduleSweepBy(session: number, at: Sql): Sql {
  return sql`UPDATE sessions SET due_at = due.at FROM (SELECT ${at} AS at) due
    WHERE id = ${session} AND due.at < coalesce(due_at, ${NEVER_SQL})`;
}
