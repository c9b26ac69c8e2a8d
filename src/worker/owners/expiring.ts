import { ApiError } from "../../protocol/errors.js";
import type { Expiring, ExpiringQuery } from "../../protocol/owners.js";
import type { Page } from "../../protocol/values.js";
import { type Access, requireUnlimited } from "../auth/access.js";
import { EXPIRES_AT, lastBornPast, POLICY } from "../model/expiry.js";
import { goesAt, isBeyondMaxCount } from "../model/schedule.js";
import type { Context } from "../platform/context.js";
import { unlessMoving } from "../platform/fences.js";
import { DAY, isoTime } from "../platform/platform.js";
import { type Sql, sql } from "../platform/sql.js";
import { reviewSessions } from "../retention/expire.js";

const SOON = 7 * DAY;
const REVIEW_STEPS = 20;

/** A checkpoint that may be the next of its session to go. */
interface Candidate {
  session: number;
  name: string;
  status: Expiring["status"];
  id: string;
  sequence: number;
  ttl_seconds: number | null;
  ceiling_at: number | null;
  expires_at: number;
  beyond_max_count: number;
}

/** A session's place in the list: its `due_at`, which is never later than its next expiry, and its id. */
type Place = [dueAt: number, id: number];

function encodePlace(place: Place): string {
  return Buffer.from(`expiring:${place.join(":")}`).toString("base64url");
}

function decodePlace(cursor: string | undefined): Place {
  if (!cursor) return [0, 0];
  const [, dueAt, id] = Buffer.from(cursor, "base64url").toString().split(":");
  const place: Place = [Number(dueAt), Number(id)];
  if (place.every(Number.isSafeInteger) && encodePlace(place) === cursor) return place;
  throw new ApiError("BAD_REQUEST", 'The parameter "cursor" is not a nextCursor of this list');
}

/** The rows of session `s` that go first by each rule: its window, a ttl, the ceiling and `maxCount`. */
function firstByEachRule(now: number): Sql {
  const firstLive = (index: Sql, condition: Sql, order: Sql): Sql =>
    sql`(SELECT c.rowid FROM checkpoints c INDEXED BY ${index}
      WHERE c.session = s.id AND ${condition} AND ${EXPIRES_AT} > ${now} ORDER BY ${order} LIMIT 1)`;
  const youngest = (ageing: number, after: Sql): Sql =>
    firstLive(sql`checkpoints_by_age`, sql`c.ageing = ${ageing} AND c.ageing_at > ${after}`, sql`c.ageing_at`);
  const oldest = (condition: Sql): Sql => firstLive(sql`checkpoints_by_session`, condition, sql`c.sequence`);
  return sql`${youngest(0, lastBornPast(now, POLICY.window))}, ${youngest(1, sql`${now}`)},
    iif(${POLICY.ceiling} IS NULL, NULL, ${oldest(sql`1`)}),
    iif(s.checkpoints > s.max_count, ${oldest(sql`c.sequence <= s.last_sequence - s.max_count AND ${isBeyondMaxCount()}`)}, NULL)`;
}

function presentExpiring(row: Candidate, at: number): Expiring {
  const lifetime = row.ttl_seconds === null ? "window" : "ttl";
  return {
    session: row.name,
    status: row.status,
    checkpoint: row.id,
    sequence: row.sequence,
    at: isoTime(at),
    cause: at === row.ceiling_at ? "ceiling" : at < row.expires_at ? "maxCount" : lifetime,
    ceilingAt: row.ceiling_at === null ? null : isoTime(row.ceiling_at),
  };
}

/** Lists the sessions that lose a live checkpoint within a week, each with the first that it loses. */
export async function listExpiring(context: Context, access: Access, query: ExpiringQuery): Promise<Page<Expiring>> {
  requireUnlimited(access);
  const [dueAt, id] = decodePlace(query.cursor);
  // After a change of policy, the sessions that the sweep has yet to review may be due sooner than they say.
  for (let step = 0; step < REVIEW_STEPS; step++)
    if (!(await reviewSessions(context, access.owner).catch(unlessMoving))) break;
  const now = context.now();
  const sessions = sql<{ id: number; due_at: number }>`SELECT id, due_at FROM sessions INDEXED BY sessions_due_by_owner
    WHERE owner = ${access.owner} AND due_at BETWEEN ${dueAt} AND ${now + SOON} AND (due_at > ${dueAt} OR id > ${id})
    ORDER BY due_at, id LIMIT ${query.limit}`;
  const rows = await context.db.read({
    sessions,
    candidates: sql<Candidate>`
      SELECT s.id AS session, s.name, s.status, c.id, c.sequence, c.ttl_seconds, ${EXPIRES_AT} AS expires_at,
        c.born_at + ${POLICY.ceiling} * 1000 AS ceiling_at, ${isBeyondMaxCount()} AS beyond_max_count
      FROM (${sessions}) e CROSS JOIN sessions s ON s.id = e.id AND s.state = 'live' CROSS JOIN owners o ON o.id = s.owner
      CROSS JOIN checkpoints c ON c.rowid IN (${firstByEachRule(now)})`,
  });
  const soonestFirst = rows.candidates
    .map((row) => ({ row, at: goesAt(now, row) }))
    .filter(({ at }) => at <= now + SOON)
    .sort((a, b) => a.at - b.at || a.row.sequence - b.row.sequence);
  const last = rows.sessions[query.limit - 1];
  return {
    items: soonestFirst
      .filter(({ row }, index) => soonestFirst.findIndex((other) => other.row.session === row.session) === index)
      .map(({ row, at }) => presentExpiring(row, at)),
    nextCursor: last ? encodePlace([last.due_at, last.id]) : null,
  };
}
