import type { SaveRequest } from "../../protocol/save.js";
import type { Access } from "../auth/access.js";
import type { Authenticator } from "../auth/authenticator.js";
import { sessionQueries } from "../auth/open-session.js";
import { type CheckpointRow, fromLiveCheckpoints, liveCheckpoints } from "../model/checkpoints.js";
import { isLive, WITH_POLICY } from "../model/expiry.js";
import { headId, isHead } from "../model/heads.js";
import { type Label, labelsOf } from "../model/labels.js";
import { LINEAGE, sessionId } from "../model/sessions.js";
import { PART_JSON, PARTS_JSON, PARTS_OF, WITH_REVISION } from "../model/stored-parts.js";
import type { Context } from "../platform/context.js";
import type { Rows } from "../platform/database.js";
import { jsonList, jsonRows } from "../platform/json-rows.js";
import { type Sql, sql } from "../platform/sql.js";
import { type LabelledLog, labelledLogs } from "../storage/log-targets.js";
import { type Idempotency, type IdempotencyRecord, idempotencyRecord } from "./idempotency.js";
import { type AttachmentQueries, attachmentQueries, type GivenAttachment } from "./plan-attachments.js";
import { type SourceQueries, sourceQueries } from "./sources.js";
import { type UploadRow, uploadsById } from "./uploads.js";

/** A save, whichever route it came by. */
export interface Save {
  /** The checkpoint's id is chosen first, so that a second attempt can tell whether the first was committed. */
  id: string;
  request: SaveRequest;
  /** The bytes of the parts that have them in the request, by name. */
  contents: Map<string, Uint8Array>;
  attachments: GivenAttachment[];
  idempotency?: Idempotency;
  /** For a fork: the checkpoint whose parts it starts with, as any other save starts with its parent's. */
  forkOf?: CheckpointRow;
  /** For a fork: the statements that copy the rest of its moment into the new session. Each attempt asks again. */
  restOfFork?: (session: number) => Promise<Sql[]>;
  /** The error for a session that does not exist, if the route must not create one. */
  missingSession?: () => Error;
}

export interface ParentRow {
  id: string;
  session: number;
  namespace: string;
  parts: string;
}

/** A part of another checkpoint that the save builds on or reuses. */
export interface BaseRow {
  id: string;
  session: number;
  lineage: string;
  part: string;
}

export interface KeyedCheckpoint {
  id: string;
  session: number;
  sequence: number;
  live: number;
}

/** What both a save and a request to attach look up. */
export type WriteQueries = ReturnType<typeof sessionQueries> &
  AttachmentQueries &
  SourceQueries & {
    /** The logs that take the bytes which have no base. */
    logs: Sql<LabelledLog> | undefined;
  };
export type WriteLookup = Rows<WriteQueries>;

/** A query that is added here needs its rows in `recallSave` too, and a guard if they can be out of date. */
type SaveQueries = WriteQueries & {
  /** The checkpoint itself, if an earlier attempt committed it. */
  earlierAttempt: Sql<CheckpointRow> | undefined;
  labels: Sql<Label> | undefined;
  idempotency: Sql<IdempotencyRecord> | undefined;
  head: Sql<{ id: string | null }> | undefined;
  parent: Sql<ParentRow> | undefined;
  /** The checkpoint that already has the save's key, live or expired. */
  keyed: Sql<KeyedCheckpoint> | undefined;
  /** The parts that deltas are based on. */
  bases: Sql<BaseRow> | undefined;
  /** The parts that are reused by their version, with no bytes sent. */
  versions: Sql<BaseRow> | undefined;
  uploads: Sql<UploadRow> | undefined;
};
export type Lookup = Rows<SaveQueries>;

/** The label of the log that takes a part's bytes when they are not based on an earlier revision. */
export const logLabel = (session: number, part: string): string => `${session}/${part}`;

export function checkpointWithKey(now: number, session: Sql, namespace: string, key: string): Sql<KeyedCheckpoint> {
  return sql`SELECT c.id, c.session, c.sequence, ${isLive(now)} AS live FROM checkpoints c ${WITH_POLICY}
    WHERE c.session = ${session} AND c.key = ${key} AND c.namespace = ${namespace}`;
}

/** True for the checkpoint `c` that is the save's parent. Undefined if the save starts a new root. */
export function parentCondition({ parent, parentKey, namespace = "" }: SaveRequest, session: Sql): Sql | undefined {
  if (parent === null) return undefined;
  if (parent !== undefined) return sql`c.id = ${parent} AND +c.session = ${session}`;
  if (parentKey !== undefined)
    return sql`c.session = ${session} AND c.key = ${parentKey} AND c.namespace = ${namespace}`;
  return isHead(session, namespace);
}

export function hasPieces({ request, attachments }: Save): boolean {
  return (
    Object.values(request.parts ?? {}).some((part) => part?.pieces) || attachments.some(({ input }) => input.pieces)
  );
}

/** Reads all that a save needs to know, and checks its token, in one D1 call. */
export function lookUp(
  context: Context,
  authenticator: Authenticator,
  save: Save,
  attempt: number,
): Promise<{ access: Access; rows: Lookup }> {
  const { owner } = authenticator;
  const { request, forkOf } = save;
  const { namespace = "", key } = request;
  const now = context.now();
  const session = sessionId(owner, request.session);
  const parts = Object.entries(request.parts ?? {}).flatMap(([name, part]) => (part ? [{ name, ...part }] : []));
  const bases = parts.flatMap(({ name, delta }) => (delta ? [{ name, checkpoint: delta.base }] : []));
  const reused = parts
    .filter((part) => !save.contents.has(part.name) && !part.uploads)
    .map(({ name, version }) => ({ name, version }));
  const uploads = parts.flatMap((part) => part.uploads ?? []);
  const labelEnds = parts.map((part) => (part.pieces ? "" : `/${part.name}`));
  if (save.attachments.length > 0) labelEnds.push("");
  const parent = forkOf ? sql`c.id = ${forkOf.id}` : parentCondition(request, session);

  return authenticator.read<SaveQueries>({
    ...sessionQueries(owner, request),
    ...attachmentQueries(now, session, namespace, save.attachments),
    ...sourceQueries(now, owner, session, request, hasPieces(save)),
    earlierAttempt: attempt > 1 ? liveCheckpoints(context, owner, sql`c.id = ${save.id}`) : undefined,
    labels: request.labels && labelsOf(session),
    idempotency: save.idempotency && idempotencyRecord(context, session, save.idempotency),
    head: request.expectedHead === undefined ? undefined : sql`SELECT ${headId(now, owner, session, namespace)} AS id`,
    parent:
      parent &&
      sql`SELECT c.id, c.session, c.namespace, ${PARTS_JSON} AS parts ${fromLiveCheckpoints(now, owner, parent)}`,
    keyed: key ? checkpointWithKey(now, session, namespace, key) : undefined,
    bases: bases.length === 0 ? undefined : deltaBases(now, owner, bases),
    versions: reused.length === 0 ? undefined : newestWithVersions(now, session, namespace, reused),
    uploads: uploads.length === 0 ? undefined : uploadsById(context, owner, uploads),
    logs:
      labelEnds.length === 0
        ? undefined
        : labelledLogs(owner, sql`SELECT ${session} || value FROM (${jsonList(labelEnds)})`),
  });
}

const BASE_COLUMNS = sql`c.id, c.session, ${LINEAGE} AS lineage, ${PART_JSON} AS part`;

/** Each named part of each named checkpoint. Only a live checkpoint gives a row, so a save builds on no other. */
function deltaBases(now: number, owner: number, bases: { name: string; checkpoint: string }[]): Sql<BaseRow> {
  return sql`SELECT ${BASE_COLUMNS}
    FROM (${jsonRows(["name", "checkpoint"], bases)}) wanted
    CROSS JOIN checkpoints c ON c.id = wanted.checkpoint ${WITH_POLICY}
    CROSS JOIN parts p ON ${PARTS_OF} AND p.name = wanted.name ${WITH_REVISION}
    WHERE +c.owner = ${owner} AND ${isLive(now)}`;
}

/** For each name and version, that part of the newest live checkpoint in the namespace that has it. */
function newestWithVersions(
  now: number,
  session: Sql,
  namespace: string,
  versions: { name: string; version: string | undefined }[],
): Sql<BaseRow> {
  const withCheckpoint = sql`CROSS JOIN checkpoints c ON ${PARTS_OF} ${WITH_POLICY}`;
  const newestSequence = sql`SELECT p.sequence FROM parts p INDEXED BY parts_by_version ${withCheckpoint}
    WHERE p.session = ${session} AND p.version = wanted.version AND p.name = wanted.name
      AND c.namespace = ${namespace} AND ${isLive(now)}
    ORDER BY p.sequence DESC LIMIT 1`;
  return sql`SELECT ${BASE_COLUMNS}
    FROM (${jsonRows(["name", "version"], versions)}) wanted
    CROSS JOIN parts p ON p.session = ${session} AND p.name = wanted.name AND p.sequence = (${newestSequence})
    ${withCheckpoint} ${WITH_REVISION}`;
}
