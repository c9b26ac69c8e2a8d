import { LIMITS } from "../../protocol/limits.js";
import type { Access } from "../auth/access.js";
import type { OpenSession } from "../auth/open-session.js";
import { addUsage } from "../auth/quota.js";
import { type CheckpointRow, fromLiveCheckpoints } from "../model/checkpoints.js";
import { EXPIRES_AT, WITH_POLICY } from "../model/expiry.js";
import { encodeFields } from "../model/fields.js";
import { headId } from "../model/heads.js";
import { scheduleSweepBy } from "../model/schedule.js";
import { LOGICAL_BYTES, PART_BYTES } from "../model/stored-parts.js";
import { setVars } from "../model/vars.js";
import type { Context } from "../platform/context.js";
import { guard } from "../platform/guards.js";
import { jsonList } from "../platform/json-rows.js";
import { and, each, type Sql, sql } from "../platform/sql.js";
import type { PreparedWrite } from "../storage/write.js";
import { recordKey } from "./idempotency.js";
import type { PartsPlan } from "./plan-parts.js";
import { type Lookup, parentCondition, type Save } from "./save-lookup.js";
import { discardUploads, uploadsById } from "./uploads.js";

type Statements = (Sql | false | undefined)[];

/** The parent's revision in the log `l`, once the batch has inserted the checkpoint. */
export function parentRevision(save: Save): Sql {
  return sql`(SELECT p.revision FROM checkpoints c CROSS JOIN parts p ON p.session = c.session AND p.sequence = c.parent_sequence
    WHERE c.id = ${save.id} AND +p.log = l.id)`;
}

/**
 * The one batch of a save. It checks all that the save relied on, and finds the parent and the sequence
 * itself, so that concurrent saves to one session all land, in commit order.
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
  const sessionId = sql`${session.id}`;
  const parent = forkOf ? undefined : parentCondition(request, sessionId);
  const parentFrom = parent ? fromLiveCheckpoints(now, access.owner, parent) : sql`FROM checkpoints c WHERE 0`;
  const ofSaved = (expression: Sql): Sql => sql`(SELECT ${expression} FROM checkpoints c WHERE c.id = ${id})`;
  const sequence = ofSaved(sql`c.sequence`);
  // Attachments that came before their checkpoint were counted then. A fork's are new.
  const added = ofSaved(forkOf ? LOGICAL_BYTES : PART_BYTES);
  const uploads = [...new Set([...plan.adopted, ...plan.discarded])];
  const reliesOn = [...plan.reliesOn, ...(forkOf && !plan.reliesOn.has(forkOf.id) ? [forkOf.id] : [])];
  const fixedParent =
    !forkOf && (plan.needsSameParent || request.parent !== undefined || request.parentKey !== undefined);

  return [
    ...session.statements,
    guard(
      "save-as-planned",
      and(
        request.expectedHead !== undefined &&
          sql`${headId(now, access.owner, sessionId, namespace)} IS ${request.expectedHead}`,
        fixedParent && sql`(SELECT c.id ${parentFrom}) IS ${rows.parent[0]?.id ?? null}`,
        // An append without an offset may start a part only in a session that has never had a checkpoint.
        plan.needsSameParent &&
          !session.found?.last_sequence &&
          sql`(SELECT last_sequence = 0 FROM sessions WHERE id = ${session.id})`,
        reliesOn.length > 0 &&
          sql`(SELECT count(*) ${fromLiveCheckpoints(now, access.owner, sql`c.id IN (${jsonList(reliesOn)})`)}) = ${reliesOn.length}`,
        uploads.length > 0 &&
          sql`(SELECT count(*) FROM (${uploadsById(context, access.owner, uploads)})) = ${uploads.length}`,
      ),
    ),
    sql`INSERT INTO checkpoints (id, owner, position, session, sequence, namespace, key, parent, parent_sequence,
        pinned, ttl_seconds, created_by, created_at, born_at, fields, vars)
      SELECT ${id}, o.id, o.position + 1, s.id, s.last_sequence + 1, ${namespace}, ${key}, parent.id, parent.sequence,
        ${request.pinned ?? false}, ${request.ttlSeconds ?? null}, ${access.token.id}, ${now}, ${now},
        ${encodeFields(request)}, ${request.vars && !forkOf ? JSON.stringify(request.vars) : null}
      FROM sessions s CROSS JOIN owners o ON o.id = s.owner LEFT JOIN (SELECT c.id, c.sequence ${parentFrom}) parent
      WHERE s.id = ${session.id}`,
    plan.floating.length > 0 &&
      guard(
        "parent-has-appended-part",
        sql`NOT EXISTS (SELECT 1 FROM logs l WHERE l.id IN (${jsonList(plan.floating.map((ref) => ref.log))})
        AND ${parentRevision(save)} IS NULL)`,
      ),
    plan.adopted.length > 0 && sql`DELETE FROM uploads WHERE id IN (${jsonList(plan.adopted)})`,
    ...(plan.discarded.length > 0 ? discardUploads(jsonList(plan.discarded)) : []),
    ...write.statements,
    ...insertParts(save, plan),
    ...(forkOf ? forkStatements(save, session, forkOf) : []),
    request.moveHead !== false &&
      sql`INSERT INTO heads (session, namespace, sequence) VALUES (${session.id}, ${namespace}, ${sequence})
        ON CONFLICT DO UPDATE SET sequence = excluded.sequence`,
    key !== null &&
      sql`UPDATE attachments SET orphan_at = NULL
        WHERE session = ${session.id} AND key = ${key} AND namespace = ${namespace} AND +orphan_at IS NOT NULL`,
    sql`UPDATE sessions SET last_sequence = last_sequence + 1, checkpoints = checkpoints + 1, logical_bytes = logical_bytes + ${added},
      active_at = ${now} WHERE id = ${session.id}`,
    scheduleSweepBy(
      session.id,
      sql`(SELECT iif(s.checkpoints > s.max_count, ${now}, ${EXPIRES_AT}) FROM checkpoints c ${WITH_POLICY} WHERE c.id = ${id})`,
    ),
    ...(save.idempotency ? recordKey(context, session.id, sequence, save.idempotency) : []),
    ...addUsage(access, { checkpoints: 1, storedBytes: write.storedBytes }, added),
  ];
}

function insertParts({ id, request, forkOf }: Save, plan: PartsPlan): Statements {
  const insert = sql`INSERT INTO parts (session, sequence, name, log, revision, content_type, version) SELECT c.session, c.sequence,`;
  const source = forkOf
    ? sql`p.session = ${forkOf.session} AND p.sequence = ${forkOf.sequence}`
    : sql`p.session = c.session AND p.sequence = c.parent_sequence`;
  const named = each(
    plan.parts.map(({ name, log, revision, contentType, version }) => [name, log, revision, contentType, version]),
  );
  return [
    plan.parts.length > 0 &&
      sql`${insert} value ->> 0, l.id, coalesce(value ->> 2, l.last_revision), value ->> 3, value ->> 4
        FROM checkpoints c CROSS JOIN ${named} CROSS JOIN logs l ON l.id = value ->> 1 WHERE c.id = ${id}`,
    !request.replace &&
      sql`${insert} p.name, p.log, p.revision, p.content_type, p.version FROM checkpoints c CROSS JOIN parts p ON ${source}
        WHERE c.id = ${id} AND p.name NOT IN (${jsonList(Object.keys(request.parts ?? {}))})`,
    // A parent that came after the lookup may have more parts, or longer ones.
    guard(
      "parts-within-limits",
      sql`(SELECT count(*) <= ${LIMITS.parts} AND coalesce(max(r.size), 0) <= ${LIMITS.partBytes}
      FROM checkpoints c CROSS JOIN parts p ON p.session = c.session AND p.sequence = c.sequence
      CROSS JOIN revisions r ON r.log = p.log AND r.number = p.revision WHERE c.id = ${id})`,
    ),
  ];
}

/** A fork's session starts like its source's, but for retention, and its checkpoint shares the source's attachments. */
function forkStatements({ request }: Save, { id }: OpenSession, source: CheckpointRow): Statements {
  return [
    sql`UPDATE sessions SET fork_of = ${source.session}, fork_session = ${source.session_name}, fork_checkpoint = ${source.id},
      agent = (SELECT agent FROM sessions WHERE id = ${source.session}) WHERE id = ${id}`,
    sql`INSERT INTO session_metadata (session, metadata) SELECT ${id}, metadata FROM session_metadata WHERE session = ${source.session}`,
    ...setVars(id, JSON.stringify(request.vars ?? {})),
    sql`INSERT INTO attachments (session, key, namespace, name, log, revision, content_type)
      SELECT ${id}, key, namespace, name, log, revision, content_type FROM attachments
      WHERE session = ${source.session} AND key = ${request.key ?? null} AND namespace = ${source.namespace}`,
  ];
}
