import { type Sql, sql } from "../platform/sql.js";

/*
 * When things expire, as SQL over a checkpoint `c`, its session `s` and its owner `o`. Nothing stores an expiry,
 * so a change of policy is one row, and takes effect at once, without the sweep.
 */

/** Stands for "never" inside `min`, where NULL would win. */
export const NEVER = 9e15;
export const NEVER_SQL = sql`9000000000000000`;

/** The lengths of time that apply to a session, in seconds. A dry run puts other values in their place. */
export interface Policy {
  window: Sql;
  ceiling: Sql;
  maxCount: Sql;
}

export function policyWith({
  session = sql`s.retention_seconds`,
  owner = sql`o.retention_seconds`,
  ceiling = sql`o.ceiling_seconds`,
  maxCount = sql`s.max_count`,
} = {}): Policy {
  return { window: sql`coalesce(${session}, ${owner}, (SELECT retention_seconds FROM store))`, ceiling, maxCount };
}

export const POLICY = policyWith();

/** Follows `checkpoints c`. */
export const WITH_POLICY = sql`CROSS JOIN sessions s ON s.id = c.session CROSS JOIN owners o ON o.id = c.owner`;

/** A pin, then the checkpoint's own ttl, then the window; and the owner's ceiling over them all. */
export function expiresAt(pinned: Sql): Sql {
  return sql`min(coalesce(c.born_at + ${POLICY.ceiling} * 1000, ${NEVER_SQL}),
    iif(${pinned}, ${NEVER_SQL}, c.born_at + coalesce(c.ttl_seconds, ${POLICY.window}) * 1000))`;
}

export const EXPIRES_AT = expiresAt(sql`c.pinned`);

export function isLive(now: number): Sql {
  return sql`s.state = 'live' AND ${EXPIRES_AT} > ${now}`;
}
