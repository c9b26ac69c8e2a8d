import type { Checkpoint, IncludeQuery, LatestQuery } from "../../protocol/checkpoints.js";
import { ApiError, type ErrorCode, quote } from "../../protocol/errors.js";
import type { Access } from "../auth/access.js";
import type { Gate } from "../auth/gate.js";
import { untilSettled } from "../platform/attempts.js";
import type { Context } from "../platform/context.js";
import { sha256 } from "../platform/ids.js";
import { SECOND } from "../platform/platform.js";
import { sql } from "../platform/sql.js";
import { LINEAGE, sessionId, sessionRef, visibleSession } from "../sessions/find.js";
import { readSlices } from "../storage/read.js";
import { keyOf } from "../storage/revisions.js";
import { ATTACHMENT_JSON, ATTACHMENTS_OF, type Held, PART_JSON, WITH_REVISION } from "./holds.js";
import { presentIncluding } from "./inline.js";
import {
  type CheckpointRow,
  decodeFields,
  findCheckpoint,
  isHead,
  liveCheckpoints,
  liveFrom,
  visibleCheckpoint,
} from "./rows.js";

export function getCheckpoint(
  context: Context,
  access: Pick<Access, "owner" | "limits">,
  id: string,
  query: IncludeQuery,
): Promise<Checkpoint> {
  return untilSettled(
    context,
    async () =>
      (await presentIncluding(context, access, [await findCheckpoint(context, access, id)], query))[0] as Checkpoint,
  );
}

export function getLatest(context: Context, gate: Gate, name: string, query: LatestQuery): Promise<Checkpoint> {
  return untilSettled(context, async () => {
    const id = sessionId(gate.owner, name);
    const { access, rows } = await gate.read({
      session: sessionRef(gate.owner, name),
      head: liveCheckpoints(context, gate.owner, isHead(id, query.namespace)),
      had: sql`SELECT 1 FROM heads WHERE session = ${id} AND namespace = ${query.namespace}`,
    });
    visibleSession(access, name, rows.session[0]);
    const [head] = rows.head;
    if (!head) {
      const reason = rows.had.length > 0 ? "expired" : "empty";
      const message =
        reason === "expired"
          ? `The head of the session ${quote(name)} has expired`
          : `The session ${quote(name)} has no head`;
      throw new ApiError("NOT_FOUND", message, { details: { reason } });
    }
    requireGuards(context, head, query);
    return (await presentIncluding(context, access, [head], query))[0] as Checkpoint;
  });
}

function requireGuards(context: Context, head: CheckpointRow, query: LatestQuery): void {
  const { traceId = null, stateVersion = null } = decodeFields(head);
  const ageSeconds = (context.now() - head.created_at) / SECOND;
  const refuse = (code: ErrorCode, what: string): ApiError =>
    new ApiError(code, `The head ${head.id} ${what}`, {
      hint: "Nothing was deleted. Start afresh, or read the head by its id.",
      details: { head: head.id, traceId, stateVersion, ageSeconds },
    });
  if (query.traceId !== undefined && query.traceId !== traceId) {
    throw refuse("TRACE_MISMATCH", `has the traceId ${JSON.stringify(traceId)}, not ${quote(query.traceId)}`);
  }
  if (query.stateVersion !== undefined && (stateVersion === null || query.stateVersion !== String(stateVersion))) {
    throw refuse(
      "VERSION_MISMATCH",
      `has the stateVersion ${JSON.stringify(stateVersion)}, not ${quote(query.stateVersion)}`,
    );
  }
  if (query.maxAgeSeconds !== undefined && ageSeconds > query.maxAgeSeconds) {
    throw refuse("STALE", `is ${ageSeconds} seconds old, more than maxAgeSeconds of ${query.maxAgeSeconds}`);
  }
}

/** A part or an attachment, ready to be streamed. */
export interface Content {
  size: number;
  contentType: string;
  etag: string;
  read(start: number, length: number): AsyncGenerator<Uint8Array, void>;
}

export function contentOf(context: Context, owner: number, held: Held): Content {
  const { size, contentType, log, revision } = held;
  return {
    size,
    contentType,
    // A hash that a client claimed could be shared by different bytes.
    etag: held.hashed ? held.sha256 : sha256(keyOf(held)).slice(0, 32),
    read: (start, length) => readSlices(context, owner, [{ log, revision, start, length }]),
  };
}

export async function openContent(
  context: Context,
  gate: Gate,
  id: string,
  kind: "part" | "attachment",
  name: string,
): Promise<Content> {
  const held =
    kind === "part"
      ? sql`SELECT ${PART_JSON} FROM parts p ${WITH_REVISION} WHERE p.session = c.session AND p.sequence = c.sequence`
      : sql`SELECT ${ATTACHMENT_JSON} FROM attachments p ${WITH_REVISION} WHERE ${ATTACHMENTS_OF}`;
  const { access, rows } = await gate.read({
    found: sql<{
      lineage: string;
      held: string | null;
    }>`SELECT ${LINEAGE} AS lineage, (${held} AND p.name = ${name}) AS held
      ${liveFrom(context.now(), gate.owner, sql`c.id = ${id}`)}`,
  });
  const found = visibleCheckpoint(access, id, rows.found[0]);
  if (found.held === null) throw new ApiError("NOT_FOUND", `The checkpoint ${id} has no ${kind} ${quote(name)}`);
  return contentOf(context, access.owner, JSON.parse(found.held));
}
