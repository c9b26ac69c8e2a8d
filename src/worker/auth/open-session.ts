import { ApiError, quote } from "../../protocol/errors.js";
import { LIMITS } from "../../protocol/limits.js";
import { ROW_BYTES, textBytes } from "../model/record-bytes.js";
import { rescheduleSweep } from "../model/schedule.js";
import { LINEAGE, type SessionRef, sessionRef } from "../model/sessions.js";
import type { Context } from "../platform/context.js";
import { guard } from "../platform/guards.js";
import { randomId } from "../platform/ids.js";
import { type Sql, sql } from "../platform/sql.js";
import { type Access, makerLimit, requireCovered, requireOwnName } from "./access.js";
import { visibleSession } from "./visible.js";

export interface SessionNames {
  session: string;
  parentSession?: string | null;
}

/** A session that a batch is about to write to. */
export interface OpenSession {
  id: number;
  /** Undefined if the batch creates it. */
  found: SessionRef | undefined;
  /** The statements that go first in the batch. They create the session, or check that it has not been deleted. */
  statements: Sql[];
  /** What the caller must charge for a new session. */
  recordBytes: number;
}

/** The queries whose rows `openSession` needs. */
export function sessionQueries(
  owner: number,
  names: SessionNames,
): { session: Sql<SessionRef>; parentSession: Sql<SessionRef> | undefined } {
  return {
    session: sessionRef(owner, names.session),
    parentSession: names.parentSession ? sessionRef(owner, names.parentSession) : undefined,
  };
}

/** Checks that the token may write to a session, and prepares to create the session if it does not exist. */
export function openSession(
  context: Context,
  access: Access,
  names: SessionNames,
  rows: { session: SessionRef[]; parentSession: SessionRef[] },
): OpenSession {
  const { owner } = access;
  const [found] = rows.session;
  const ownerIsLive = sql`(SELECT deleted_at IS NULL FROM owners WHERE id = ${owner})`;
  if (found) {
    requireCovered(access, names.session, found.lineage);
    return {
      id: found.id,
      found,
      recordBytes: 0,
      statements: [
        guard("session-live", sql`${ownerIsLive} AND (SELECT state = 'live' FROM sessions WHERE id = ${found.id})`),
      ],
    };
  }

  const above: string[] = names.parentSession
    ? (JSON.parse(rows.parentSession[0]?.lineage ?? "null") ?? [names.parentSession])
    : [];
  requireCovered(access, names.session, [names.session, ...above]);
  requireOwnName(access, names.session);
  const parent = names.parentSession ? parentFor(access, names.parentSession, rows.parentSession[0], 1) : undefined;
  const id = randomId(context);
  const now = context.now();
  const statements = [
    guard(
      "owner-and-parent-session-live",
      parent ? sql`${ownerIsLive} AND ${isLiveWithSameLineage(parent)}` : ownerIsLive,
    ),
    sql`UPDATE owners SET position = position + 1, sessions = sessions + 1 WHERE id = ${owner}`,
    sql`INSERT INTO sessions (id, owner, position, name, parent, maker_limit, created_at, active_at)
      SELECT ${id}, id, position, ${names.session}, ${parent?.id ?? null}, ${makerLimit(access)}, ${now}, ${now}
      FROM owners WHERE id = ${owner}`,
    rescheduleSweep(now, sql`SELECT ${id}`),
  ];
  return {
    id,
    found,
    statements,
    recordBytes: ROW_BYTES + textBytes(names.session, names.session, makerLimit(access)),
  };
}

/**
 * Returns the session that is to become a parent. Throws if the token may not use it, or if `levels` more levels of
 * sessions below it would pass the limit on depth.
 */
export function parentFor(access: Access, name: string, row: SessionRef | undefined, levels: number): SessionRef {
  const parent = visibleSession(access, name, row);
  if ((JSON.parse(parent.lineage) as string[]).length + levels <= LIMITS.sessionDepth) return parent;
  throw new ApiError(
    "BAD_REQUEST",
    `Under ${quote(name)}, sessions would nest deeper than the limit of ${LIMITS.sessionDepth}`,
  );
}

/** True if a session is still live, and still has the sessions above it that it was authorised with. */
export function isLiveWithSameLineage({ id, lineage }: SessionRef): Sql {
  return sql`(SELECT ${LINEAGE} = ${lineage} FROM sessions s WHERE s.id = ${id} AND s.state = 'live')`;
}
