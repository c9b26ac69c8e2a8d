import type { Checkpoint, CheckpointFields, Part } from "../../protocol/checkpoints.js";
import { ApiError, quote } from "../../protocol/errors.js";
import type { JsonObject } from "../../protocol/values.js";
import { type Access, covers } from "../auth/access.js";
import type { Context } from "../platform/context.js";
import { parseExact } from "../platform/json.js";
import { isoTime } from "../platform/platform.js";
import { type Sql, sql } from "../platform/sql.js";
import { EXPIRES_AT, isLive, NEVER, WITH_POLICY } from "../retention/policy.js";
import { LINEAGE } from "../sessions/find.js";
import { CHECKPOINT_VARS } from "../sessions/vars.js";
import { sizeOf } from "../storage/recipes.js";
import { type Held, PARTS_JSON, parseHeld } from "./holds.js";

export interface CheckpointRow {
  id: string;
  session: number;
  session_name: string;
  lineage: string;
  sequence: number;
  namespace: string;
  key: string | null;
  parent: string | null;
  parent_sequence: number | null;
  pinned: number;
  ttl_seconds: number | null;
  restore_count: number;
  created_by: string;
  created_at: number;
  updated_at: number | null;
  born_at: number;
  expires_at: number;
  fields: string;
  vars: string;
  parts: string;
}

export const CHECKPOINT_COLUMNS = sql`c.id, c.session, s.name AS session_name, ${LINEAGE} AS lineage, c.sequence, c.namespace, c.key,
  c.parent, c.parent_sequence, c.pinned, c.ttl_seconds, c.restore_count, c.created_by, c.created_at, c.updated_at, c.born_at,
  ${EXPIRES_AT} AS expires_at, c.fields, ${CHECKPOINT_VARS} AS vars, ${PARTS_JSON} AS parts`;

/** The owner's live checkpoints `c` that meet a condition. */
export function liveFrom(now: number, owner: number, condition: Sql): Sql {
  return sql`FROM checkpoints c ${WITH_POLICY} WHERE (${condition}) AND +c.owner = ${owner} AND ${isLive(now)}`;
}

export function liveCheckpoints(context: Context, owner: number, condition: Sql): Sql<CheckpointRow> {
  return sql`SELECT ${CHECKPOINT_COLUMNS} ${liveFrom(context.now(), owner, condition)}`;
}

/** A checkpoint that a batch has just written, even if that has made it expire. */
export function writtenCheckpoint(id: string): Sql<CheckpointRow> {
  return sql`SELECT ${CHECKPOINT_COLUMNS} FROM checkpoints c ${WITH_POLICY} WHERE c.id = ${id}`;
}

/** The condition that `c` is the head, live or not, of a namespace in the session with this id. */
export function isHead(session: Sql, namespace: string): Sql {
  return sql`c.session = ${session} AND c.sequence = (SELECT sequence FROM heads WHERE session = ${session} AND namespace = ${namespace})`;
}

/** The id of the live head, or NULL. */
export function headId(now: number, owner: number, session: Sql, namespace: string): Sql {
  return sql`(SELECT c.id ${liveFrom(now, owner, isHead(session, namespace))})`;
}

export function requireHead(head: string | null, expected: string | null | undefined): void {
  if (expected === undefined || expected === head) return;
  const describe = (id: string | null): string => (id === null ? "none" : quote(id));
  throw new ApiError("HEAD_MOVED", `The head is ${describe(head)}, but expectedHead is ${describe(expected)}`, {
    hint: "Load the latest checkpoint, or save with a parent and moveHead: false to keep a side branch.",
    details: { head },
  });
}

/** An id that is another owner's, or outside the token's limit, is answered like one that never was. */
export function visibleCheckpoint<Row extends { lineage: string }>(
  access: Pick<Access, "limits">,
  id: string,
  row: Row | undefined,
): Row {
  if (row && covers(access, row.lineage)) return row;
  throw new ApiError("NOT_FOUND", `There is no checkpoint ${quote(id)}: it never existed, has expired or was deleted`);
}

export async function findCheckpoint(
  context: Context,
  access: Pick<Access, "owner" | "limits">,
  id: string,
): Promise<CheckpointRow> {
  return visibleCheckpoint(
    access,
    id,
    await context.db.first(liveCheckpoints(context, access.owner, sql`c.id = ${id}`)),
  );
}

/** What the `fields` column holds. */
export type StoredFields = Omit<CheckpointFields, "vars">;

/** Leaves out what has its default value, since every checkpoint pays for this text. */
export function encodeFields({
  name,
  notes,
  tags,
  step,
  traceId,
  stateVersion,
  messageId,
  metadata,
  volumes,
}: StoredFields): string {
  const fields = {
    name,
    notes,
    tags: tags && [...new Set(tags)],
    step,
    traceId,
    stateVersion,
    messageId,
    metadata,
    volumes,
  };
  const given = Object.entries(fields).filter(
    ([, value]) => value != null && (typeof value !== "object" || Object.keys(value).length > 0),
  );
  return JSON.stringify(Object.fromEntries(given));
}

export function decodeFields(row: Pick<CheckpointRow, "fields">): StoredFields {
  return parseExact(row.fields) as StoredFields;
}

function presentPart({ size, contentType, sha256, version }: Held): Part {
  return { size, contentType, ...(sha256 && { sha256 }), ...(version !== null && { version }) };
}

export function presentParts(held: Map<string, Held>): Record<string, Part> {
  return Object.fromEntries([...held].map(([name, part]) => [name, presentPart(part)]));
}

export function presentCheckpoint(row: CheckpointRow): Checkpoint {
  const fields = decodeFields(row);
  const parts = parseHeld(row.parts);
  return {
    id: row.id,
    session: row.session_name,
    namespace: row.namespace,
    key: row.key,
    parent: row.parent,
    sequence: row.sequence,
    name: fields.name ?? null,
    notes: fields.notes ?? null,
    tags: fields.tags ?? [],
    step: fields.step ?? null,
    traceId: fields.traceId ?? null,
    stateVersion: fields.stateVersion ?? null,
    messageId: fields.messageId ?? null,
    metadata: fields.metadata ?? {},
    vars: parseExact(row.vars) as JsonObject,
    volumes: fields.volumes ?? [],
    pinned: row.pinned === 1,
    ttlSeconds: row.ttl_seconds,
    createdAt: isoTime(row.created_at),
    updatedAt: isoTime(row.updated_at ?? row.created_at),
    expiresAt: row.expires_at < NEVER ? isoTime(row.expires_at) : null,
    createdBy: row.created_by,
    restoreCount: row.restore_count,
    size: sizeOf([...parts.values()]),
    parts: presentParts(parts),
  };
}
