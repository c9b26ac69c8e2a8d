import type { SaveRequest } from "../../protocol/save.js";
import type { Access } from "../auth/access.js";
import type { Authenticator } from "../auth/authenticator.js";
import { sessionQueries } from "../auth/open-session.js";
import { type CheckpointRow, fromLiveCheckpoints, liveCheckpoints } from "../model/checkpoints.js";
import { isLive, WITH_POLICY } from "../model/expiry.js";
import { headId, isHead } from "../model/heads.js";
import { LINEAGE, sessionId } from "../model/sessions.js";
import { PART_JSON, PARTS_JSON, WITH_REVISION } from "../model/stored-parts.js";
import type { Context } from "../platform/context.js";
import type { Rows } from "../platform/database.js";
import { each, type Sql, sql } from "../platform/sql.js";
import { type LabelledLog, labelledLogs } from "../storage/log-targets.js";
import { type Idempotency, type IdempotencyRecord, idempotencyRecord } from "./idempotency.js";
import { type UploadRow, uploadsById } from "./uploads.js";

/** A save, whichever route it came by. */
export interface Save {
  /** The checkpoint's id is chosen first, so that a second attempt can tell whether the first was committed. */
  id: string;
  request: SaveRequest;
  /** The bytes of the parts that have them in the request, by name. */
  contents: Map<string, Uint8Array>;
  idempotency?: Idempotency;
  /** For a fork: the checkpoint that stands in for the parent as the source of parts. */
  forkOf?: CheckpointRow;
  /** For a route that must not create the session. */
  missingSession?: () => Error;
}

export interface ParentRow {
  id: string;
  namespace: string;
  parts: string;
}

/** A part of another checkpoint that the save builds on or reuses. */
export interface BaseRow {
  id: string;
  lineage: string;
  part: string;
}

export interface KeyedCheckpoint {
  id: string;
  session: number;
  sequence: number;
  live: number;
}

type SaveQueries = ReturnType<typeof sessionQueries> & {
  own: Sql<CheckpointRow> | undefined;
  record: Sql<IdempotencyRecord> | undefined;
  head: Sql<{ id: string | null }> | undefined;
  parent: Sql<ParentRow> | undefined;
  keyed: Sql<KeyedCheckpoint> | undefined;
  bases: Sql<BaseRow> | undefined;
  versions: Sql<BaseRow> | undefined;
  uploads: Sql<UploadRow> | undefined;
  logs: Sql<LabelledLog> | undefined;
};
export type Lookup = Rows<SaveQueries>;

/** A part's new bytes go to this log when they have no base to follow. */
export const logLabel = (session: number, part: string): string => `${session}/${part}`;

export function checkpointWithKey(now: number, session: Sql, namespace: string, key: string): Sql<KeyedCheckpoint> {
  return sql`SELECT c.id, c.session, c.sequence, ${isLive(now)} AS live FROM checkpoints c ${WITH_POLICY}
    WHERE c.session = ${session} AND c.key = ${key} AND c.namespace = ${namespace}`;
}

/** Which checkpoint `c` is the parent, or undefined for a new root. */
export function parentCondition({ parent, parentKey, namespace = "" }: SaveRequest, session: Sql): Sql | undefined {
  if (parent === null) return undefined;
  if (parent !== undefined) return sql`c.id = ${parent} AND +c.session = ${session}`;
  if (parentKey !== undefined)
    return sql`c.session = ${session} AND c.key = ${parentKey} AND c.namespace = ${namespace}`;
  return isHead(session, namespace);
}

/** All that a save needs to know, with the check of its token, in one call. */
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
  const bases = parts.flatMap(({ name, delta }) => (delta ? [[name, delta.base]] : []));
  const reused = parts
    .filter((part) => !save.contents.has(part.name) && !part.uploads)
    .map(({ name, version }) => [name, version]);
  const uploads = parts.flatMap((part) => part.uploads ?? []);
  const parent = forkOf ? sql`c.id = ${forkOf.id}` : parentCondition(request, session);
  const baseColumns = sql`c.id, ${LINEAGE} AS lineage, ${PART_JSON} AS part`;
  const holder = sql`CROSS JOIN checkpoints c ON c.session = p.session AND c.sequence = p.sequence ${WITH_POLICY}`;

  return authenticator.read<SaveQueries>({
    ...sessionQueries(owner, request),
    own: attempt > 1 ? liveCheckpoints(context, owner, sql`c.id = ${save.id}`) : undefined,
    record: save.idempotency && idempotencyRecord(context, session, save.idempotency),
    head: request.expectedHead === undefined ? undefined : sql`SELECT ${headId(now, owner, session, namespace)} AS id`,
    parent: parent && sql`SELECT c.id, c.namespace, ${PARTS_JSON} AS parts ${fromLiveCheckpoints(now, owner, parent)}`,
    keyed: key ? checkpointWithKey(now, session, namespace, key) : undefined,
    bases:
      bases.length === 0
        ? undefined
        : sql`SELECT ${baseColumns} FROM ${each(bases)} e CROSS JOIN checkpoints c ON c.id = e.value ->> 1 ${WITH_POLICY}
            CROSS JOIN parts p ON p.session = c.session AND p.sequence = c.sequence AND p.name = e.value ->> 0 ${WITH_REVISION}
            WHERE +c.owner = ${owner} AND ${isLive(now)}`,
    versions:
      reused.length === 0
        ? undefined
        : sql`SELECT ${baseColumns} FROM ${each(reused)} e
            CROSS JOIN parts p ON p.session = ${session} AND p.name = e.value ->> 0 AND p.sequence = (
              SELECT p.sequence FROM parts p INDEXED BY parts_by_version ${holder}
              WHERE p.session = ${session} AND p.version = e.value ->> 1 AND p.name = e.value ->> 0
                AND c.namespace = ${namespace} AND ${isLive(now)}
              ORDER BY p.sequence DESC LIMIT 1)
            ${holder} ${WITH_REVISION}`,
    uploads: uploads.length === 0 ? undefined : uploadsById(context, owner, uploads),
    logs:
      parts.length === 0
        ? undefined
        : labelledLogs(owner, sql`SELECT ${session} || '/' || value FROM ${each(parts.map((part) => part.name))}`),
  });
}
