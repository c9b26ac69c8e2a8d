import { LIMITS } from "../../protocol/limits.js";
import type { Retention } from "../../protocol/sessions.js";
import type { Access } from "../auth/access.js";
import type { OpenSession } from "../auth/open-session.js";
import { addUsage } from "../auth/quota.js";
import { type CheckpointRow, fromLiveCheckpoints } from "../model/checkpoints.js";
import { EXPIRES_AT, isLive, WITH_POLICY } from "../model/expiry.js";
import { encodeFields } from "../model/fields.js";
import { guardHead, headId } from "../model/heads.js";
import { holdEarlyCalls, pinnedWhenSaved, renewHolds, startsHolding } from "../model/holds.js";
import { addLabels, copyLabels } from "../model/labels.js";
import { CHECKPOINT_BYTES, logWriteBytes, SESSION_BYTES, SMALL_ROW_BYTES, textBytes } from "../model/record-bytes.js";
import { asOfWhenSaved } from "../model/roles.js";
import { scheduleSweepBy } from "../model/schedule.js";
import { inheritStatus, keepWhileWaiting, markKeys, statusAfterSave } from "../model/status.js";
import { PART_BYTES, PARTS_OF, WITH_SIZE } from "../model/stored-parts.js";
import { encodeVars, setVars } from "../model/vars.js";
import type { Context } from "../platform/context.js";
import { guard } from "../platform/guards.js";
import { jsonList, jsonRows } from "../platform/json-rows.js";
import { named, type Sql, sql } from "../platform/sql.js";
import { revisionColumns } from "../storage/log-writes.js";
import type { PreparedWrite } from "../storage/write.js";
import { recordKey } from "./idempotency.js";
import type { PartsPlan } from "./plan-parts.js";
import { type Lookup, parentCondition, type Save } from "./save-lookup.js";
import { discardUploads, uploadsById } from "./uploads.js";

type Statements = (Sql | false | undefined)[];

/**
 * The revision of the parent's part with this name, if it lies in the log `l`. It is valid in the batch once the
 * checkpoint is inserted.
 */
export function parentRevision(save: Save, name: Sql): Sql {
  return sql`(SELECT p.revision FROM checkpoints c
    CROSS JOIN parts p ON p.session = c.session AND p.sequence = c.parent_sequence AND p.name = ${name}
    WHERE c.id = ${save.id} AND +p.log = l.id)`;
}

/**
 * The statements of a save, which D1 commits together or not at all. Guards check what the lookup found. The statements find
 * the parent and the sequence themselves, and do not take them from the lookup, so that concurrent saves to one
 * session all succeed, in the order of their commits.
 */
export function saveBatch(
  context: Context,
  access: Access,
  save: Save,
  session: OpenSession,
  rows: Lookup,
  plan: PartsPlan,
  write: PreparedWrite,
): Statements {
  const { id, request, forkOf } = save;
  const { namespace = "", key = null } = request;
  const now = context.now();
  const ofNewCheckpoint = (expression: Sql): Sql => sql`(SELECT ${expression} FROM checkpoints c WHERE c.id = ${id})`;
  const sequence = ofNewCheckpoint(sql`c.sequence`);
  // Attachments that came before their checkpoint were counted when they came.
  const addedBytes = sql`${ofNewCheckpoint(PART_BYTES)} + ${plan.attachments.logicalBytes}`;
  const labels = addLabels(session.id, request.labels ?? {}, rows.labels);
  const marks = markKeys(session.id, namespace, save.attachments);
  const status = statusAfterSave(request, marks.length > 0);
  // The small row is the idempotency record, and the namespace is the head's.
  const recordBytes =
    SMALL_ROW_BYTES +
    textBytes(namespace) +
    session.recordBytes +
    labels.recordBytes +
    plan.attachments.recordBytes +
    logWriteBytes(plan.writes);
  const rowsBytes = forkOf
    ? sql`${CHECKPOINT_BYTES} + (SELECT ${SESSION_BYTES} FROM sessions s WHERE s.id = c.session)`
    : CHECKPOINT_BYTES;

  return [
    ...session.statements,
    ...guardLookup(context, access, save, session, rows, plan),
    ...plan.pieces.guards,
    ...plan.attachments.removals,
    insertCheckpoint(context, now, access, save, session),
    // The parent is known only now, and may not be the one that was looked up.
    plan.appendsAtCommit.length > 0 &&
      guard(
        "parent-has-appended-parts",
        sql`NOT EXISTS (SELECT 1 FROM (${jsonRows(["name", "log"], plan.appendsAtCommit)}) appended
          LEFT JOIN logs l ON l.id = appended.log WHERE ${parentRevision(save, sql`appended.name`)} IS NULL)`,
      ),
    plan.movedUploads.length > 0 && sql`DELETE FROM uploads WHERE id IN (${jsonList(plan.movedUploads)})`,
    ...(plan.discardedUploads.length > 0 ? discardUploads(jsonList(plan.discardedUploads)) : []),
    ...write.statements,
    ...plan.pieces.statements,
    ...insertParts(save, plan),
    ...plan.attachments.insert(plan.pieces),
    ...(forkOf ? forkStatements(context, save, session, forkOf) : []),
    request.moveHead !== false &&
      sql`INSERT INTO heads (session, namespace, sequence) VALUES (${session.id}, ${namespace}, ${sequence})
        ON CONFLICT DO UPDATE SET sequence = excluded.sequence`,
    // Attachments that were waiting for this checkpoint now live as long as it does.
    key !== null &&
      sql`UPDATE attachments SET orphan_at = NULL
        WHERE session = ${session.id} AND key = ${key} AND namespace = ${namespace} AND +orphan_at IS NOT NULL`,
    ...labels.statements,
    ...marks,
    request.role === "call" && holdEarlyCalls(id),
    startsHolding(request) && renewHolds(now, sql`SELECT ${session.id} AS id`),
    request.retention && offerRetention(now, access, session.id, request.retention),
    sql`UPDATE sessions SET last_sequence = last_sequence + 1, checkpoints = checkpoints + 1,
        logical_bytes = logical_bytes + ${addedBytes}, active_at = ${now} ${status ? sql`, status = ${status}` : sql``}
      WHERE id = ${session.id}`,
    status && keepWhileWaiting(now, sql`${session.id}`, { completes: request.status === "completed" }),
    scheduleSweepBy(
      session.id,
      sql`(SELECT iif(s.checkpoints > s.max_count, ${now}, ${EXPIRES_AT}) FROM checkpoints c ${WITH_POLICY} WHERE c.id = ${id})`,
    ),
    ...(save.idempotency ? recordKey(context, session.id, sequence, save.idempotency) : []),
    ...addUsage(
      access,
      { checkpoints: 1, storedBytes: write.storedBytes, recordBytes },
      addedBytes,
      ofNewCheckpoint(rowsBytes),
    ),
  ];
}

/** The guards which check that what the lookup found, and the plan relies on, is still true. */
function guardLookup(
  context: Context,
  { owner }: Access,
  save: Save,
  session: OpenSession,
  rows: Lookup,
  plan: PartsPlan,
): Statements {
  const { request, forkOf } = save;
  const { expectedHead, namespace = "" } = request;
  const now = context.now();
  const namesParent = request.parent !== undefined || request.parentKey !== undefined;
  const bases = [...plan.baseCheckpoints, ...(forkOf ? [forkOf] : [])];
  const uploads = [...new Set([...plan.movedUploads, ...plan.discardedUploads])];
  return [
    expectedHead !== undefined && guardHead(headId(now, owner, sql`${session.id}`, namespace), expectedHead),
    !forkOf &&
      (plan.needsSameParent || namesParent) &&
      guard(
        "parent-unchanged",
        sql`(SELECT c.id ${fromParent(now, owner, save, session)}) IS ${rows.parent[0]?.id ?? null}`,
      ),
    // An append without an offset may start a part only in a session that has never had a checkpoint.
    plan.needsSameParent &&
      !session.found?.last_sequence &&
      guard("session-still-empty", sql`(SELECT last_sequence = 0 FROM sessions WHERE id = ${session.id})`),
    bases.length > 0 && guardBasesLive(now, owner, bases),
    uploads.length > 0 &&
      guard("uploads-exist", sql`(SELECT count(*) FROM (${uploadsById(context, owner, uploads)})) = ${uploads.length}`),
  ];
}

/**
 * Checks that each checkpoint whose parts the save builds on is still live, and so still holds its revisions. The top
 * of `storage/collect.ts` says why the sweep then cannot remove their bytes. The session is compared too, because an
 * import can bring a deleted checkpoint's id back, in a new session and with other revisions.
 */
function guardBasesLive(now: number, owner: number, bases: PartsPlan["baseCheckpoints"]): Sql {
  const distinct = [...new Map(bases.map((base) => [base.id, base])).values()];
  return guard(
    "bases-live",
    sql`(SELECT count(*) FROM (${jsonRows(["id", "session"], distinct)}) base
      CROSS JOIN checkpoints c ON c.id = base.id ${WITH_POLICY}
      WHERE +c.session = base.session AND +c.owner = ${owner} AND ${isLive(now)}) = ${distinct.length}`,
  );
}

/** The FROM and WHERE clauses that give the live parent `c`. They give no row for a fork or a new root. */
function fromParent(now: number, owner: number, { request, forkOf }: Save, session: OpenSession): Sql {
  const isParent = forkOf ? undefined : parentCondition(request, sql`${session.id}`);
  return isParent ? fromLiveCheckpoints(now, owner, isParent) : sql`FROM checkpoints c WHERE 0`;
}

function insertCheckpoint(context: Context, now: number, access: Access, save: Save, session: OpenSession): Sql {
  const { id, request, forkOf } = save;
  const { namespace = "", key = null } = request;
  return named(
    "insert-checkpoint",
    sql`INSERT INTO checkpoints (id, owner, position, session, sequence, namespace, key, parent, parent_sequence,
        pinned, ttl_seconds, created_by, created_at, born_at, role, caller, as_of, fields, vars)
      SELECT ${id}, o.id, o.position + 1, s.id, s.last_sequence + 1, ${namespace}, ${key}, parent.id, parent.sequence,
        ${pinnedWhenSaved(session.id, request)}, ${request.ttlSeconds ?? null}, ${access.token.id}, ${now}, ${now},
        ${request.role ?? null}, ${request.caller ?? null}, ${asOfWhenSaved(session.id, request.asOf)},
        ${encodeFields(context, access.owner, request)}, ${request.vars && !forkOf ? encodeVars(context, access.owner, request.vars) : null}
      FROM sessions s CROSS JOIN owners o ON o.id = s.owner
      LEFT JOIN (SELECT c.id, c.sequence ${fromParent(now, access.owner, save, session)}) parent
      WHERE s.id = ${session.id}`,
  );
}

/** Inserts the parts that the save names, and unless it replaces them all, the other parts of its parent. */
function insertParts({ id, request, forkOf }: Save, plan: PartsPlan): Statements {
  const insert = sql`INSERT INTO parts (session, sequence, name, log, revision, content_type, version)`;
  const isInherited = forkOf
    ? sql`p.session = ${forkOf.session} AND p.sequence = ${forkOf.sequence}`
    : sql`p.session = c.session AND p.sequence = c.parent_sequence`;
  const given = jsonRows(
    ["name", "log", "revision", "fromLast", "contentType", "version"],
    plan.parts.map((part) => ({ ...part, ...revisionColumns(part.revision) })),
  );
  return [
    plan.parts.length > 0 &&
      sql`${insert}
        SELECT c.session, c.sequence, given.name, l.id, coalesce(given.revision, l.last_revision - given.fromLast),
          given.contentType, given.version
        FROM checkpoints c CROSS JOIN (${given}) given CROSS JOIN logs l ON l.id = given.log
        WHERE c.id = ${id}`,
    !request.replace &&
      sql`${insert}
        SELECT c.session, c.sequence, p.name, p.log, p.revision, p.content_type, p.version
        FROM checkpoints c CROSS JOIN parts p ON ${isInherited}
        WHERE c.id = ${id} AND p.name NOT IN (${jsonList(Object.keys(request.parts ?? {}))})`,
    // The limits were checked against the parent that was looked up. A newer one may have more parts, or longer ones.
    guard(
      "parts-within-limits",
      sql`(SELECT count(*) <= ${LIMITS.parts} AND coalesce(max(r.size), 0) <= ${LIMITS.partBytes}
        FROM checkpoints c CROSS JOIN parts p ON ${PARTS_OF} ${WITH_SIZE} WHERE c.id = ${id})`,
    ),
  ];
}

/**
 * Gives the session a retention if it has none of its own. Once it has checkpoints, that could delete some, which takes
 * the scope, or bring back some that have expired, so it then waits until the sweep has nothing to do there.
 */
function offerRetention(now: number, access: Access, session: number, retention: Retention): Sql {
  const { maxAgeSeconds = null, maxCount = null } = retention;
  return sql`UPDATE sessions SET retention_seconds = ${maxAgeSeconds}, max_count = ${maxCount}, due_at = ${now}
    WHERE id = ${session} AND retention_seconds IS NULL AND max_count IS NULL AND coalesce(${maxAgeSeconds}, ${maxCount}) IS NOT NULL
      AND (last_sequence = 0 OR (${access.scopes.includes("delete")} AND (due_at <= ${now}) IS NOT TRUE))`;
}

/** Gives a fork's session the agent, metadata, labels and vars of its source, but not its retention. */
function forkStatements(context: Context, { request }: Save, { id }: OpenSession, source: CheckpointRow): Statements {
  return [
    sql`UPDATE sessions SET fork_of = ${source.session}, fork_session = ${source.session_name}, fork_checkpoint = ${source.id},
      agent = (SELECT agent FROM sessions WHERE id = ${source.session}) WHERE id = ${id}`,
    sql`INSERT INTO session_metadata (session, metadata) SELECT ${id}, metadata FROM session_metadata WHERE session = ${source.session}`,
    copyLabels(source.session, id),
    ...inheritStatus(context.now(), id, source),
    ...setVars(id, encodeVars(context, source.owner, request.vars ?? {})),
  ];
}
