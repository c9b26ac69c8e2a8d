import { ApiError } from "../../protocol/errors.js";
import { LIMITS } from "../../protocol/limits.js";
import type { Session, SessionListQuery, SessionStatus } from "../../protocol/sessions.js";
import type { JsonObject, Page } from "../../protocol/values.js";
import { type Access, requireCovered, tokenCovers } from "../auth/access.js";
import { visibleSession } from "../auth/visible.js";
import { EXPIRES_AT, NEVER } from "../model/expiry.js";
import { hasLabels, LABELS_JSON, sessionsWithFirstLabel } from "../model/labels.js";
import { findSession, LINEAGE, sessionId, sessionTree } from "../model/sessions.js";
import { decodeVars } from "../model/vars.js";
import type { Context } from "../platform/context.js";
import { parseExact } from "../platform/json.js";
import { containing, requiredSubstrings } from "../platform/json-filter.js";
import { jsonList } from "../platform/json-rows.js";
import { containsAll, type Listing, mapPage, scanPage } from "../platform/pages.js";
import { isoTime } from "../platform/platform.js";
import { and, type Sql, sql } from "../platform/sql.js";

export interface SessionRow {
  owner: number;
  name: string;
  lineage: string;
  agent: string;
  status: SessionStatus;
  labels: string;
  vars: string;
  metadata: string;
  fork_session: string | null;
  fork_checkpoint: string | null;
  retention_seconds: number | null;
  max_count: number | null;
  checkpoints: number;
  logical_bytes: number;
  created_at: number;
  active_at: number;
  /** JSON of the live head's id, size and expiry. */
  head: string | null;
}

const METADATA = sql`coalesce((SELECT metadata FROM session_metadata WHERE session = s.id), '{}')`;
const WITH_OWNER = sql`CROSS JOIN owners o ON o.id = s.owner`;

/** What a session `s` says of itself, apart from its counts and its place among others. */
export const SESSION_COLUMNS = sql`s.owner, s.name, s.agent, s.status, s.fork_session, s.fork_checkpoint, s.retention_seconds, s.max_count,
  s.created_at, s.active_at, ${METADATA} AS metadata, ${LABELS_JSON} AS labels,
  coalesce((SELECT vars FROM session_vars WHERE session = s.id ORDER BY since DESC LIMIT 1), '{}') AS vars`;

function columns(now: number): Sql {
  return sql`${SESSION_COLUMNS}, ${LINEAGE} AS lineage, s.checkpoints, s.logical_bytes,
    (SELECT json_array(c.id, ${EXPIRES_AT}, (
        SELECT total(r.size) FROM parts p CROSS JOIN revisions r ON r.log = p.log AND r.number = p.revision
        WHERE p.session = c.session AND p.sequence = c.sequence))
      FROM heads h CROSS JOIN checkpoints c ON c.session = h.session AND c.sequence = h.sequence
      WHERE h.session = s.id AND h.namespace = '' AND ${EXPIRES_AT} > ${now}) AS head`;
}

export function sessionRow(context: Context, id: Sql): Sql<SessionRow> {
  return sql`SELECT ${columns(context.now())} FROM sessions s ${WITH_OWNER} WHERE s.id = ${id}`;
}

export function presentSession(context: Context, row: SessionRow): Session {
  const [head, expiresAt, size] = JSON.parse(row.head ?? `[null, ${NEVER}, 0]`) as [string | null, number, number];
  const { fork_session, fork_checkpoint } = row;
  return {
    id: row.name,
    agent: JSON.parse(row.agent),
    status: row.status,
    labels: JSON.parse(row.labels),
    vars: decodeVars(context, row),
    metadata: parseExact(row.metadata) as JsonObject,
    parentSession: (JSON.parse(row.lineage) as string[])[1] ?? null,
    forkedFrom:
      fork_session !== null && fork_checkpoint !== null ? { session: fork_session, checkpoint: fork_checkpoint } : null,
    retention: { maxAgeSeconds: row.retention_seconds, maxCount: row.max_count },
    head,
    checkpointCount: row.checkpoints,
    logicalBytes: row.logical_bytes,
    size,
    createdAt: isoTime(row.created_at),
    lastActivityAt: isoTime(row.active_at),
    expiresAt: expiresAt < NEVER ? isoTime(expiresAt) : null,
  };
}

export async function getSession(context: Context, access: Access, name: string): Promise<Session> {
  return presentSession(
    context,
    visibleSession(access, name, await context.db.first(sessionRow(context, sessionId(access.owner, name)))),
  );
}

/** The sessions that a list scans: the narrowest range of an index that holds all that it may give. */
function sessionsToScan(
  { owner, limits }: Access,
  { labels, status = [], parentSession }: SessionListQuery,
): Pick<Listing<SessionRow>, "table" | "range" | "position"> {
  const within = (range: Sql, table = sql`sessions s`) => ({ table, range, position: sql`s.position` });
  const limit = limits.at(-1);
  // A limited token scans only its own sessions, because even a cursor would tell of others.
  if (limit !== undefined && parentSession === undefined)
    return within(sql`s.id IN (${sessionTree(sessionId(owner, limit))})`);
  if (limit === undefined && labels) {
    return { table: sessionsWithFirstLabel(owner, labels), range: sql`1`, position: sql`s.labelled_position` };
  }
  if (parentSession !== undefined) return within(sql`s.parent = ${sessionId(owner, parentSession)}`);
  const [first] = status;
  if (!first || status.some((one) => one !== "waiting" && one !== "failed")) return within(sql`s.owner = ${owner}`);
  // SQLite uses a partial index only for a query that repeats its condition.
  const inInbox = sql`s.owner = ${owner} AND s.state = 'live' AND s.status IN ('waiting', 'failed')`;
  return status.every((one) => one === first)
    ? within(sql`${inInbox} AND s.status = ${first}`, sql`sessions s INDEXED BY sessions_by_status`)
    : within(inInbox, sql`sessions s INDEXED BY sessions_in_inbox`);
}

/** A session's place in the order of activity. Its low bits part sessions that were active in the same millisecond. */
const BY_ACTIVITY = sql`(s.active_at * 1024 + s.position % 1024)`;

async function requireSortable(context: Context, owner: number): Promise<void> {
  const row = await context.db.first(sql<{ sessions: number }>`SELECT sessions FROM owners WHERE id = ${owner}`);
  if ((row?.sessions ?? 0) <= LIMITS.sortedSessions) return;
  throw new ApiError("TOO_LARGE", `An owner with over ${LIMITS.sortedSessions} sessions cannot sort them by activity`, {
    hint: "List them in order of creation, with since to find those that were active lately.",
  });
}

/** By default, lists sessions in the order of their creation, so that a save cannot move one from one page to another. */
export async function listSessions(context: Context, access: Access, query: SessionListQuery): Promise<Page<Session>> {
  const { owner } = access;
  const { parentSession, metadata, prefix, forkedFrom } = query;
  const limit = access.limits.at(-1);
  if (limit !== undefined && parentSession !== undefined) {
    requireCovered(access, parentSession, (await findSession(context, owner, parentSession))?.lineage);
  }
  const search = query.search?.toLowerCase();
  const matches = containing(metadata);
  const filter = and(
    sql`+s.state = 'live' AND +s.owner = ${owner}`,
    parentSession !== undefined && sql`+s.parent = ${sessionId(owner, parentSession)}`,
    query.status && sql`+s.status IN (${jsonList(query.status)})`,
    query.labels && hasLabels(query.labels),
    query.agent !== undefined && sql`s.agent = ${JSON.stringify(query.agent)}`,
    forkedFrom !== undefined && sql`${forkedFrom} IN (s.fork_session, s.fork_checkpoint)`,
    prefix !== undefined && sql`substr(s.name, 1, length(${prefix})) = ${prefix}`,
    query.since !== undefined && sql`s.active_at >= ${query.since}`,
    query.until !== undefined && sql`s.active_at < ${query.until}`,
    metadata && containsAll(METADATA, requiredSubstrings(metadata)),
    // SQLite ignores case only in ASCII, so any other search is left to `accept`.
    search !== undefined && /^[\w ./:-]*$/.test(search) && sql`instr(lower(s.name || s.agent), ${search})`,
  );
  const scan = sessionsToScan(access, query);
  if (query.sort === "activity" && limit === undefined && parentSession === undefined)
    await requireSortable(context, owner);
  const page = await scanPage<SessionRow>(context, query, {
    // A sort reads its whole range for each page. With the filter in the range, a search takes one page and not many.
    ...(query.sort === "activity"
      ? { ...scan, kind: "active-sessions", range: and(scan.range, filter), position: BY_ACTIVITY }
      : { ...scan, kind: "sessions" }),
    alias: sql`s`,
    columns: columns(context.now()),
    joins: WITH_OWNER,
    filter,
    size: sql`length(metadata) + length(vars) + length(labels)`,
    accept: (row) =>
      tokenCovers(access, row.lineage) &&
      (!metadata || matches(parseExact(row.metadata))) &&
      (search === undefined ||
        [row.name, JSON.parse(row.agent) ?? ""].some((text: string) => text.toLowerCase().includes(search))),
  });
  return mapPage(page, (row) => presentSession(context, row));
}
