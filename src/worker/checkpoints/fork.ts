import { HEADER } from "../../formats/langgraph/parts.js";
import { ApiError, quote } from "../../protocol/errors.js";
import type { ForkRequest } from "../../protocol/fork.js";
import { describeBytes, LIMITS } from "../../protocol/limits.js";
import type { PartInput } from "../../protocol/save.js";
import { type Access, tokenCovers } from "../auth/access.js";
import type { Authenticator } from "../auth/authenticator.js";
import { findCheckpoint } from "../auth/visible.js";
import type { CheckpointRow } from "../model/checkpoints.js";
import { decodeFields } from "../model/fields.js";
import { renewHolds } from "../model/holds.js";
import { rescheduleSweep } from "../model/schedule.js";
import { sessionId, sessionRef } from "../model/sessions.js";
import { inheritStatus } from "../model/status.js";
import { PART_JSON, PARTS_OF, parseStoredParts, type StoredPart, WITH_REVISION } from "../model/stored-parts.js";
import { decodeVars } from "../model/vars.js";
import { type Context, withMemory } from "../platform/context.js";
import { randomText } from "../platform/ids.js";
import { jsonRows } from "../platform/json-rows.js";
import { type Sql, sql } from "../platform/sql.js";
import { readAll, wholeRevision } from "../storage/read.js";
import { sizeOf } from "../storage/recipes.js";
import { copyAttachments, copyCheckpoints } from "./copy.js";
import { hashesOf, type Idempotency, idempotencyOf, idempotencyRecord } from "./idempotency.js";
import { findMoment } from "./moment.js";
import { patchPart } from "./patch-part.js";
import { presentRole } from "./present.js";
import { ID_CHARACTERS, replay, type Saved, saveCheckpoint } from "./save.js";
import { WEBHOOK_KEY } from "./webhook.js";

/**
 * Starts a new session from the source's moment. Its first checkpoint shares the source's revisions. Only a part that is
 * patched, or that may be damaged, is read.
 */
export async function forkCheckpoint(
  context: Context,
  authenticator: Authenticator,
  id: string,
  { patch = {}, ...request }: ForkRequest,
  contents: Map<string, Uint8Array>,
  idempotencyKey?: string,
): Promise<Saved> {
  const access = await authenticator.access();
  // The fingerprint is of the request as it was sent, and is looked up first, because the source may have been renamed
  // or deleted since the first try.
  const idempotency = idempotencyOf(idempotencyKey, () => [request, hashesOf(contents), patch, id]);
  const earlier = idempotency && (await findEarlier(context, access, request.session, idempotency));
  if (earlier) return earlier;

  const source = await findCheckpoint(context, access, id);
  const sourceParts = parseStoredParts(source.parts);
  const parts = new Map<string, PartInput | null>(Object.entries(request.parts ?? {}));
  const patched = Object.keys(patch).map((name): StoredPart => {
    const part = sourceParts.get(name);
    if (parts.has(name)) throw new ApiError("BAD_REQUEST", `The part ${quote(name)} is in both parts and patch`);
    if (!part)
      throw new ApiError("BAD_REQUEST", `The field "patch" names ${quote(name)}, but the checkpoint has no such part`);
    return part;
  });
  const size = sizeOf(patched);
  if (size > LIMITS.bodyBytes) {
    throw new ApiError(
      "TOO_LARGE",
      `The parts to patch are larger than the limit of ${describeBytes(LIMITS.bodyBytes)}`,
      { hint: "Send them in parts, as deltas." },
    );
  }

  const kept = [...sourceParts.values()].filter((part) => !parts.has(part.name) && !patched.includes(part));
  await requireReadable(context, access.owner, kept);

  return withMemory(context, 2 * size, async () => {
    const all = new Map(contents);
    for (const [index, bytes] of (await readAll(context, access.owner, patched.map(wholeRevision))).entries()) {
      const part = patched[index] as StoredPart;
      const changed = patchPart(part, bytes, patch[part.name], sourceParts.has(HEADER));
      all.set(part.name, changed.bytes);
      parts.set(part.name, { base64: "", contentType: changed.contentType });
    }
    const save = {
      ...decodeFields(context, source),
      vars: decodeVars(context, source),
      ...request,
      namespace: source.namespace,
      // The webhook's key is left free, for the new run's own webhook checkpoint.
      key: source.key === WEBHOOK_KEY ? null : source.key,
      parts: Object.fromEntries(parts),
      ...presentRole(source),
    };
    const restOfFork = (session: number): Promise<Sql[]> => copyMoment(context, access, source, session, request);
    const input = { request: save, contents: all, forkOf: source, restOfFork, idempotency };
    return saveCheckpoint(context, authenticator, input);
  });
}

/** The statements that give a fork what its source's moment has besides the source's parts. */
async function copyMoment(
  context: Context,
  access: Access,
  source: CheckpointRow,
  session: number,
  { ttlSeconds = null }: Pick<ForkRequest, "ttlSeconds">,
): Promise<Sql[]> {
  const moment = await findMoment(context, source);
  if (!moment) return source.key === WEBHOOK_KEY ? [] : copyAttachments(access, session, [source.id]);
  const { main, stands, members } = moment;
  if (!main) {
    throw new ApiError(
      "CONFLICT",
      `The checkpoint ${source.id} is a ${source.role} whose callers are gone or were not recorded`,
      {
        hint: "Fork a checkpoint of the default namespace.",
      },
    );
  }
  const others = members.filter(({ id }) => id !== source.id);
  if (others.length > 0) await requireReadable(context, access.owner, await damagedPartsOf(context, others));
  const copies = others.map(({ id, key }) => ({ original: id, id: randomText(context, ID_CHARACTERS), key }));
  const now = context.now();
  return [
    ...moment.guards,
    ...copyCheckpoints(context, access, session, copies),
    // An older checkpoint of the source's namespace may be among the copies.
    sql`UPDATE heads SET sequence = 1 WHERE session = ${session} AND namespace = ${source.namespace} AND sequence <> 1`,
    ...(stands
      ? copyAttachments(
          access,
          session,
          members.map(({ id }) => id),
        )
      : []),
    sql`UPDATE checkpoints SET ttl_seconds = ${ttlSeconds}, replay_of = iif(namespace <> '', NULL,
        ${stands ? sql`(SELECT replay_of FROM checkpoints WHERE id = ${main.id})` : main.id})
      WHERE session = ${session}`,
    ...(stands && main.id !== source.id ? inheritStatus(now, session, { ...source, sequence: main.sequence }) : []),
    renewHolds(now, sql`SELECT ${session} AS id`),
    rescheduleSweep(now, sql`SELECT ${session}`),
  ];
}

async function damagedPartsOf(context: Context, checkpoints: { id: string }[]): Promise<StoredPart[]> {
  const rows = await context.db.all(sql<{ part: string }>`SELECT ${PART_JSON} AS part
    FROM (${jsonRows(["id"], checkpoints)}) ids CROSS JOIN checkpoints c ON c.id = ids.id
    CROSS JOIN parts p ON ${PARTS_OF} ${WITH_REVISION} WHERE l.damaged`);
  return rows.map(({ part }) => JSON.parse(part) as StoredPart);
}

/**
 * Reads those of a fork's kept parts whose log is damaged, because a 201 says that every part can be read. The damage
 * need not lie in these versions, and forking one from before it is a way to recover.
 */
async function requireReadable(context: Context, owner: number, kept: StoredPart[]): Promise<void> {
  const suspects = kept.filter(({ damaged }) => damaged);
  if (suspects.length === 0) return;
  const size = sizeOf(suspects);
  if (size > LIMITS.bodyBytes) {
    const parts = suspects.map(({ name }) => name);
    throw new ApiError("BASE_GONE", `The part ${quote(parts[0] ?? "")} may be damaged, and is too large to check`, {
      hint: "Send it whole in parts, or drop it with null.",
      details: { parts },
    });
  }
  await withMemory(context, size, () => readAll(context, owner, suspects.map(wholeRevision)));
}

async function findEarlier(
  context: Context,
  access: Access,
  name: string,
  idempotency: Idempotency,
): Promise<Saved | undefined> {
  const rows = await context.db.read({
    session: sessionRef(access.owner, name),
    record: idempotencyRecord(context, sessionId(access.owner, name), idempotency),
  });
  const [[session], [record]] = [rows.session, rows.record];
  if (!session || !record || !tokenCovers(access, session.lineage)) return undefined;
  return replay(context, access, idempotency, session.id, record);
}
