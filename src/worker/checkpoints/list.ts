import type { Checkpoint, CheckpointListQuery, RelativesQuery } from "../../protocol/checkpoints.js";
import { ApiError } from "../../protocol/errors.js";
import type { Page } from "../../protocol/values.js";
import { type Access, requireCovered, tokenCovers } from "../auth/access.js";
import { findCheckpoint } from "../auth/visible.js";
import { CHECKPOINT_COLUMNS, type CheckpointRow } from "../model/checkpoints.js";
import { isLive, WITH_POLICY } from "../model/expiry.js";
import { searchedFields } from "../model/fields.js";
import { IS_HEAD, PINNED } from "../model/roles.js";
import { findSession, sessionId, sessionTree } from "../model/sessions.js";
import { retryOnConflict } from "../platform/conflicts.js";
import type { Context } from "../platform/context.js";
import { containing, requiredSubstrings } from "../platform/json-filter.js";
import { containsAll, decodeCursor, type Listing, scanPage } from "../platform/pages.js";
import { DAY } from "../platform/platform.js";
import { and, type Sql, sql } from "../platform/sql.js";
import { presentIncluding } from "./inline.js";

type Scan = Pick<Listing<CheckpointRow>, "kind" | "table" | "range" | "position"> & Partial<Listing<CheckpointRow>>;

/** A shorter prefix matches too many ids to sort them all. */
const INDEXED_PREFIX = 4;

function page(context: Context, access: Access, query: RelativesQuery, scan: Scan): Promise<Page<Checkpoint>> {
  return retryOnConflict(context, async () => {
    const { items, nextCursor, cursorAfter } = await scanPage<CheckpointRow>(context, query, {
      alias: sql`c`,
      ...scan,
      columns: CHECKPOINT_COLUMNS,
      joins: sql`${scan.joins ?? sql``} ${WITH_POLICY}`,
      filter: and(sql`+c.owner = ${access.owner}`, isLive(context.now()), scan.filter),
      size: sql`length(fields) + length(vars) + length(parts)`,
      accept: (row) => tokenCovers(access, row.lineage) && (scan.accept?.(row) ?? true),
    });
    const presented = await presentIncluding(context, access, items, query);
    const last = items[presented.length - 1];
    return { items: presented, nextCursor: last && presented.length < items.length ? cursorAfter(last) : nextCursor };
  });
}

export async function listCheckpoints(
  context: Context,
  access: Access,
  query: CheckpointListQuery,
): Promise<Page<Checkpoint>> {
  const { name, messageId, tag, metadata, idPrefix, since } = query;
  for (const parameter of ["sequence", "beforeSequence"] as const) {
    if (query[parameter] === undefined || query.session !== undefined) continue;
    throw new ApiError("BAD_REQUEST", `The parameter "${parameter}" needs the parameter "session"`);
  }
  const wanted = {
    ...(name !== undefined && { name }),
    ...(messageId !== undefined && { messageId }),
    ...(tag.length > 0 && { tags: tag }),
    ...(metadata && Object.keys(metadata).length > 0 && { metadata }),
  };
  const matches = containing(wanted);
  return page(context, access, query, {
    ...(await chooseIndex(context, access, query)),
    filter: and(
      query.namespace !== undefined && sql`c.namespace = ${query.namespace}`,
      query.key !== undefined && sql`+c.key = ${query.key}`,
      idPrefix !== undefined && sql`substr(c.id, 1, length(${idPrefix})) = ${idPrefix}`,
      query.agent !== undefined && sql`s.agent = ${JSON.stringify(query.agent)}`,
      query.pinned !== undefined && sql`(c.pinned = ${PINNED}) = ${query.pinned}`,
      query.head !== undefined && sql`(${IS_HEAD}) = ${query.head}`,
      since !== undefined && sql`c.created_at >= ${since}`,
      query.until !== undefined && sql`c.created_at < ${query.until}`,
      access.limits.length > 0 && query.session === undefined && sql`+c.session IN (${sessionsOfToken(access)})`,
      containsAll(sql`c.fields`, requiredSubstrings(wanted)),
    ),
    // A scan from newest to oldest can stop a day before `since`: commit order follows the clock far more closely than
    // that, and `created_at` is never later than `born_at`.
    ends: since !== undefined && query.order === "desc" ? sql`c.born_at < ${since - DAY}` : undefined,
    accept: (row) => Object.keys(wanted).length === 0 || matches(searchedFields(row)),
  });
}

function sessionsOfToken(access: Access): Sql {
  return sessionTree(sessionId(access.owner, access.limits.at(-1) ?? ""));
}

async function chooseIndex(
  context: Context,
  access: Access,
  { session, key, sequence, beforeSequence, idPrefix }: CheckpointListQuery,
): Promise<Scan> {
  const { owner } = access;
  if (session !== undefined && access.limits.length > 0) {
    requireCovered(access, session, (await findSession(context, owner, session))?.lineage);
  }
  const inSession = and(
    session !== undefined && sql`c.session = ${sessionId(owner, session)}`,
    session !== undefined && key !== undefined && sql`c.key = ${key}`,
    sequence !== undefined && sql`c.sequence = ${sequence}`,
    beforeSequence !== undefined && sql`c.sequence < ${beforeSequence}`,
  );
  const byOwner = { kind: "checkpoints", position: sql`c.position` };
  if (idPrefix !== undefined && idPrefix.length >= INDEXED_PREFIX) {
    const range = sql`c.id >= ${idPrefix} AND c.id < ${`${idPrefix}~`} AND c.owner = ${owner} AND ${inSession}`;
    return { ...byOwner, table: sql`checkpoints c INDEXED BY sqlite_autoindex_checkpoints_1`, range };
  }
  if (session !== undefined) {
    const table =
      key === undefined
        ? sql`checkpoints c INDEXED BY checkpoints_by_session`
        : sql`checkpoints c INDEXED BY checkpoints_by_key`;
    return { kind: "session", table, range: inSession, position: sql`c.sequence` };
  }
  const table = sql`checkpoints c INDEXED BY checkpoints_by_owner`;
  if (access.limits.length === 0) return { ...byOwner, table, range: sql`c.owner = ${owner}` };
  // For a limited token, scan only the positions between its sessions' first and last checkpoints.
  const edge = (direction: Sql): Sql =>
    sql`(SELECT position FROM checkpoints WHERE session = t.id ORDER BY sequence ${direction} LIMIT 1)`;
  const span = await context.db.first(sql<{ first: number | null; last: number | null }>`
    SELECT min(${edge(sql`ASC`)}) AS first, max(${edge(sql`DESC`)}) AS last FROM (${sessionsOfToken(access)}) t`);
  return {
    ...byOwner,
    table,
    range: sql`c.owner = ${owner} AND c.position BETWEEN ${span?.first ?? 0} AND ${span?.last ?? 0}`,
  };
}

function relatives(kind: string, session: number, sequences: Sql): Scan {
  return {
    kind,
    table: sql`(${sequences}) k`,
    range: sql`1`,
    position: sql`k.sequence`,
    alias: sql`k`,
    joins: sql`CROSS JOIN checkpoints c ON c.session = ${session} AND c.sequence = k.sequence`,
  };
}

/** Nearest first. The line ends at a root, or at a parent that is gone. */
export async function listAncestors(
  context: Context,
  access: Access,
  id: string,
  query: RelativesQuery,
): Promise<Page<Checkpoint>> {
  if (query.order === "asc")
    throw new ApiError("BAD_REQUEST", 'Ancestors come nearest first, so the parameter "order" must be desc');
  const { session, sequence } = await findCheckpoint(context, access, id);
  const line = sql`WITH RECURSIVE line (sequence, next) AS (
      SELECT sequence, parent_sequence FROM checkpoints WHERE session = ${session} AND sequence = ${decodeCursor("ancestors", query) ?? sequence}
      UNION ALL
      SELECT c.sequence, c.parent_sequence FROM line CROSS JOIN checkpoints c ON c.session = ${session} AND c.sequence = line.next ${WITH_POLICY}
      WHERE ${isLive(context.now())} LIMIT ${query.limit + 2}
    ) SELECT sequence FROM line WHERE sequence < ${sequence}`;
  return page(context, access, query, relatives("ancestors", session, line));
}

export async function listChildren(
  context: Context,
  access: Access,
  id: string,
  query: RelativesQuery,
): Promise<Page<Checkpoint>> {
  const { session, sequence } = await findCheckpoint(context, access, id);
  const ofParent = sql`SELECT sequence FROM checkpoints WHERE session = ${session} AND parent_sequence = ${sequence}`;
  const children = sql`${ofParent} AND sequence = ${sequence + 1} UNION ALL
    SELECT sequence FROM checkpoints INDEXED BY checkpoints_branching
    WHERE session = ${session} AND parent_sequence = ${sequence} AND parent_sequence <> sequence - 1`;
  return page(context, access, query, relatives("children", session, children));
}
