import { type Sql, sql } from "../platform/sql.js";

/*
 * When a checkpoint expires, as SQL over a checkpoint `c`, its session `s` and its owner `o`. No row stores a time of
 * expiry: every query works it out from the policy. So a change of policy writes one row and takes effect at once, and
 * an expired checkpoint is out of reach before the sweep has removed it.
 */

/** A time that stands for "never". NULL cannot, because SQLite's `min` gives NULL if any argument is NULL. */
export const NEVER = 9e15;
export const NEVER_SQL = sql`9000000000000000`;

/** The retention policy of a session `s`, as SQL expressions. */
export interface Policy {
  /** How many seconds a checkpoint lives, unless it is pinned or has its own ttl. */
  window: Sql;
  /** How many seconds any checkpoint of the owner may live, pinned or not. NULL for no limit. */
  ceiling: Sql;
  /** How many of its newest checkpoints the session keeps. NULL for no limit. */
  maxCount: Sql;
}

/**
 * The policy with some values replaced, for a dry run. The window is the session's own, else its owner's, else the
 * deployment's.
 */
export function policyWith({
  session = sql`s.retention_seconds`,
  owner = sql`o.retention_seconds`,
  ceiling = sql`o.ceiling_seconds`,
  maxCount = sql`s.max_count`,
} = {}): Policy {
  return { window: sql`coalesce(${session}, ${owner}, (SELECT retention_seconds FROM store))`, ceiling, maxCount };
}

/** The policy that is in force. */
export const POLICY = policyWith();

/** Joins the session `s` and the owner `o` that the policy needs to `checkpoints c`. */
export const WITH_POLICY = sql`CROSS JOIN sessions s ON s.id = c.session CROSS JOIN owners o ON o.id = c.owner`;

/**
 * When a checkpoint of session `s` that was born at `bornAt` starts to use up its window: at once, unless the session
 * has kept it by waiting (`status.ts`).
 */
export function agesFrom(bornAt: Sql): Sql {
  return sql`iif(${bornAt} >= s.kept_from, max(${bornAt}, s.kept_until), ${bornAt})`;
}

/** The inverse of `agesFrom`: the checkpoints of session `s` that were born by this time have used up `window`. */
export function lastBornPast(now: number, window: Sql): Sql {
  const start = sql`${now} - ${window} * 1000`;
  return sql`iif(s.kept_until > ${start}, min(${start}, s.kept_from - 1), ${start})`;
}

/**
 * When checkpoint `c` expires. A pinned one never does. Any other does after its own ttl, or else after the window. The
 * owner's ceiling cuts all of these short.
 */
export function expiresAt(pinned: Sql): Sql {
  return sql`min(coalesce(c.born_at + ${POLICY.ceiling} * 1000, ${NEVER_SQL}),
    iif(${pinned}, ${NEVER_SQL}, coalesce(c.born_at + c.ttl_seconds * 1000, ${agesFrom(sql`c.born_at`)} + ${POLICY.window} * 1000)))`;
}

export const EXPIRES_AT = expiresAt(sql`c.pinned`);

/** True if checkpoint `c` has not expired and its session has not been deleted. */
export function isLive(now: number): Sql {
  return sql`s.state = 'live' AND ${EXPIRES_AT} > ${now}`;
}
