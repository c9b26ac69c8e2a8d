import { MIB } from "../../protocol/limits.js";
import type { CheckpointRow } from "../model/checkpoints.js";
import { decryptText } from "../model/encrypted-text.js";
import { isLive, WITH_POLICY } from "../model/expiry.js";
import { LABELS_JSON } from "../model/labels.js";
import { PARTS_OF, WITH_REVISION } from "../model/stored-parts.js";
import { CHECKPOINT_VARS } from "../model/vars.js";
import type { Context } from "../platform/context.js";
import { JsonText } from "../platform/json.js";
import { jsonList, jsonRows } from "../platform/json-rows.js";
import { isoTime } from "../platform/platform.js";
import { named, type Sql, sql } from "../platform/sql.js";
import { SESSION_COLUMNS, type SessionRow } from "../sessions/read.js";
import type { Original } from "../storage/export-logs.js";
import type { SessionRecord, Written } from "./records.js";
import { IS_SELECTED, type Member, type Selection } from "./selection.js";

/* The queries that read an export's selection, a page at a time. */

const PAGE_ROWS = 1000;
const PAGE_BYTES = 2 * MIB;

/**
 * A table called `page` of the first rows of `candidates`, up to a page's limits on rows and bytes. A candidate has
 * `rid`, its row's id, `number`, its session's number in the archive, and `weight`, an estimate of its bytes. Full rows
 * are joined on afterwards, so that large values are read only for the rows that fit.
 */
function pageOf(candidates: Sql, order: Sql): Sql {
  return sql`(
    SELECT * FROM (
      SELECT *, sum(weight) OVER (ORDER BY ${order}) - weight AS before FROM (${candidates} LIMIT ${PAGE_ROWS})
    ) WHERE before < ${PAGE_BYTES}
  ) page`;
}

type ExportedSessionRow = Omit<SessionRow, "lineage" | "checkpoints" | "logical_bytes" | "head"> & { number: number };

/**
 * Pages of the selected sessions' records. A session that has been deleted meanwhile is left out, which `countLive`
 * reveals.
 */
export async function* sessionPages(
  context: Context,
  { owner, members }: Selection,
): AsyncGenerator<Written<typeof SessionRecord>[], void> {
  const numbers = new Map<number | null, number>(members.map(({ id }, number) => [id, number]));
  for (let next = 0; next < members.length; ) {
    const remaining = members.map(({ id }, number) => ({ id, number })).slice(next);
    const candidates = sql`
      SELECT s.id AS rid, member.number,
        1000 + length(${LABELS_JSON}) + coalesce((SELECT length(metadata) FROM session_metadata WHERE session = s.id), 0)
          + coalesce((SELECT length(vars) FROM session_vars WHERE session = s.id ORDER BY since DESC LIMIT 1), 0) AS weight
      FROM (${jsonRows(["id", "number"], remaining)}) member CROSS JOIN sessions s ON s.id = member.id
      WHERE +s.owner = ${owner} AND +s.state = 'live'`;
    const page = sql<ExportedSessionRow>`
      SELECT page.number, ${SESSION_COLUMNS}
      FROM ${pageOf(candidates, sql`number`)} CROSS JOIN sessions s ON s.id = page.rid
      ORDER BY page.number`;
    const rows = await context.db.all(named("export-sessions", page));
    if (rows.length === 0) return;
    next = (rows.at(-1)?.number ?? 0) + 1;
    yield rows.map((row) => {
      const { parent, fork_of, last, had_head } = members[row.number] as Member;
      const source = numbers.get(fork_of) ?? row.number;
      const { fork_session: session, fork_checkpoint: checkpoint } = row;
      return {
        name: row.name,
        parent: numbers.get(parent) ?? null,
        forkedFrom:
          session && checkpoint ? { session, checkpoint, ...(source < row.number && { number: source }) } : null,
        agent: JSON.parse(row.agent),
        status: row.status,
        ...(row.labels !== "{}" && { labels: JSON.parse(row.labels) }),
        vars: new JsonText(decryptText(context, owner, row.vars)),
        metadata: new JsonText(row.metadata),
        maxAgeSeconds: row.retention_seconds,
        maxCount: row.max_count,
        lastSequence: last,
        hadHead: had_head === 1,
        createdAt: isoTime(row.created_at),
        lastActivityAt: isoTime(row.active_at),
      };
    });
  }
}

/** A part or an attachment. */
export interface Holder extends Original {
  name: string;
  contentType: string;
  version: string | null;
}

const holderJson = (
  version: Sql,
): Sql => sql`json_object('name', p.name, 'contentType', p.content_type, 'version', ${version},
  'log', p.log, 'revision', p.revision, 'base', r.base, 'ranges', r.ranges, 'sha256', nullif(lower(hex(r.sha256)), ''),
  'tailBytes', l.tail_bytes)`;

export type AttachmentRow = { number: number; key: string; namespace: string; name: string; holder: string };

/** Pages of the attachments of the selected checkpoints, and of attachments whose checkpoint has not been saved yet. */
export async function* attachmentPages(
  context: Context,
  { owner, at, members, only }: Selection,
): AsyncGenerator<AttachmentRow[], void> {
  if (only?.left) return;
  const ofMoment = sql`(p.key, p.namespace) IN (SELECT key, namespace FROM checkpoints
    WHERE session = ${members[0]?.id ?? null} AND sequence IN (SELECT value FROM json_each(${members[0]?.sequences ?? null})))`;
  for (let after = { number: 0, key: "", namespace: "", name: "" }; ; ) {
    const remaining = members.map((member, number) => ({ ...member, number })).slice(after.number);
    // The session in which the previous page ended goes on after that page's last row. The others start at their first.
    const startAfter = (value: string): Sql => sql`iif(member.number = ${after.number}, ${value}, '')`;
    const candidates = sql`
      SELECT p.rowid AS rid, member.number, p.key, p.namespace, p.name,
        400 + length(p.key) + length(p.namespace) + length(p.name) AS weight
      FROM (${jsonRows(["id", "last", "number"], remaining)}) member
      CROSS JOIN attachments p INDEXED BY attachments_by_key ON p.session = member.id
        AND ${only ? ofMoment : sql`1`}
        AND (p.key, p.namespace, p.name) > (${startAfter(after.key)}, ${startAfter(after.namespace)}, ${startAfter(after.name)})
      WHERE NOT EXISTS (
        SELECT 1 FROM checkpoints c ${WITH_POLICY}
        WHERE c.session = p.session AND c.key = p.key AND c.namespace = p.namespace
          AND (c.sequence > member.last OR NOT (${isLive(at)}))
      )`;
    const rows = await context.db.all(sql<AttachmentRow>`
      SELECT page.number, p.key, p.namespace, p.name, ${holderJson(sql`NULL`)} AS holder
      FROM ${pageOf(candidates, sql`number, key, namespace, name`)}
      CROSS JOIN attachments p ON p.rowid = page.rid ${WITH_REVISION}
      WHERE +l.owner = ${owner} ORDER BY page.number, p.key, p.namespace, p.name`);
    const last = rows.at(-1);
    if (!last) return;
    after = last;
    yield rows;
  }
}

export type ExportedRow = Omit<CheckpointRow, "session" | "session_name" | "lineage" | "born_at" | "expires_at"> & {
  number: number;
};

/** Pages of the selected checkpoints, ordered by session and then by sequence. */
export async function* checkpointPages(
  context: Context,
  { owner, at, members }: Selection,
): AsyncGenerator<ExportedRow[], void> {
  for (let after = { number: 0, sequence: 0 }; ; ) {
    const remaining = members
      .map(({ id, first, last, sequences }, number) => ({
        id,
        sequences,
        first: Math.max(first, number === after.number ? after.sequence + 1 : 0),
        last,
        number,
      }))
      .slice(after.number);
    const candidates = sql`
      SELECT c.rowid AS rid, member.number, c.sequence,
        400 + length(c.fields) + length(c.namespace) + length(${CHECKPOINT_VARS})
          + (SELECT total(200 + length(p.name) + coalesce(length(p.version), 0)) FROM parts p WHERE ${PARTS_OF}) AS weight
      FROM (${jsonRows(["id", "first", "last", "sequences", "number"], remaining)}) member
      CROSS JOIN checkpoints c INDEXED BY checkpoints_by_session
        ON c.session = member.id AND c.sequence BETWEEN member.first AND member.last
      ${WITH_POLICY}
      WHERE +c.owner = ${owner} AND ${IS_SELECTED} AND ${isLive(at)}`;
    const rows = await context.db.all(sql<ExportedRow>`
      SELECT page.number, c.id, c.sequence, c.namespace, c.key, c.parent, c.parent_sequence, c.pinned, c.ttl_seconds,
        c.role, c.caller, c.as_of, c.replay_of,
        c.restore_count, c.created_by, c.created_at, c.updated_at, c.fields, ${CHECKPOINT_VARS} AS vars,
        (SELECT json_group_array(${holderJson(sql`p.version`)}) FROM parts p ${WITH_REVISION} WHERE ${PARTS_OF}) AS parts
      FROM ${pageOf(candidates, sql`number, sequence`)} CROSS JOIN checkpoints c ON c.rowid = page.rid
      ORDER BY page.number, c.sequence`);
    const last = rows.at(-1);
    if (!last) return;
    after = last;
    yield rows;
  }
}

/** How many of the sessions are live now. */
export async function countLive(context: Context, { owner, members }: Selection): Promise<number> {
  const row = await context.db.first(sql<{ count: number }>`SELECT count(*) AS count FROM sessions
    WHERE id IN (${jsonList(members.map(({ id }) => id))}) AND +owner = ${owner} AND +state = 'live'`);
  return row?.count ?? 0;
}
