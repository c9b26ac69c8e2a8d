import { describeBytes, LIMITS } from "../../protocol/limits.js";
import { makerLimit, requireOwnName } from "../auth/access.js";
import { ID_CHARACTERS } from "../checkpoints/save.js";
import { insertLabels, toLabels } from "../model/labels.js";
import { PART_BYTES } from "../model/stored-parts.js";
import { WriteConflict } from "../platform/database.js";
import { randomId, randomText } from "../platform/ids.js";
import { jsonRows, jsonRowsInGroups } from "../platform/json-rows.js";
import { named, type Sql, sql } from "../platform/sql.js";
import { invalid } from "./errors.js";
import { type Job, lookUp, nameTaken, sessionAt } from "./job.js";
import { sessionsNamed } from "./match.js";
import type { AttachmentInput, CheckpointInput, SessionInput } from "./rows.js";

/*
 * The statements that add a frame's records to an import's hidden sessions. A constraint that fails in D1 is reported
 * as a lost race, and the batch is tried again. So every constraint that a bad archive could break is checked here
 * first, to give a clear error.
 */

/**
 * Only an id of this shape is kept. Where a caller refers to a checkpoint, any other could be mistaken for a name or a
 * sequence.
 */
const OWN_ID = new RegExp(`^[0-9a-z]{${ID_CHARACTERS}}$`);

/**
 * Reserves `count` positions in the owner's commit order. Afterwards `owners.position` is the last of them, so each new
 * row takes that minus its `fromEnd`, the number of rows that follow it.
 */
function takePositions(owner: number, count: number): Sql {
  return sql`UPDATE owners SET position = position + ${count} WHERE id = ${owner}`;
}

function requireDistinct(values: unknown[], what: string): void {
  if (new Set(values.map((value) => JSON.stringify(value))).size < values.length) throw invalid(`it has ${what} twice`);
}

const SESSION_COLUMNS = [
  "id",
  "fromEnd",
  "name",
  "parent",
  "forkOf",
  "forkSession",
  "forkCheckpoint",
  "agent",
  "status",
  "maxAgeSeconds",
  "maxCount",
  "lastSequence",
  "createdAt",
  "lastActivityAt",
  "metadata",
  "vars",
  "hadHead",
] as const;

export async function insertSessions(job: Job, inputs: SessionInput[]): Promise<Sql[]> {
  const { context, access, progress } = job;
  for (const { name } of inputs) requireOwnName(access, name);
  const [taken] = await sessionsNamed(job, inputs);
  // Another request has just taken the name of the archive's first session. Start again, which compares the archive
  // with that session.
  if (taken && progress.sessions.length === 0 && taken.name === inputs[0]?.name) throw new WriteConflict();
  if (taken) throw nameTaken(taken.name, "exists, and the archive has a sub-session of that name");

  const rows = inputs.map((input, index) => {
    const parent = input.parent === null ? undefined : sessionAt(job, input.parent);
    const session = { id: randomId(context), depth: (parent?.depth ?? 0) + 1, lastSequence: input.lastSequence };
    if (session.depth > LIMITS.sessionDepth)
      throw invalid(`its sessions nest deeper than the limit of ${LIMITS.sessionDepth}`);
    const source = input.forkedFrom?.number;
    const forkOf = source === undefined ? null : sessionAt(job, source).id;
    progress.sessions.push(session);
    return {
      ...input,
      id: session.id,
      fromEnd: inputs.length - 1 - index,
      parent: parent?.id ?? null,
      forkOf,
      forkSession: input.forkedFrom?.session,
      forkCheckpoint: input.forkedFrom?.checkpoint,
      agent: JSON.stringify(input.agent),
    };
  });
  const labels = rows.flatMap((row) => toLabels(row.labels ?? {}).map((label) => ({ ...label, session: row.id })));
  return [
    takePositions(access.owner, rows.length),
    ...jsonRowsInGroups(SESSION_COLUMNS, rows).flatMap((group) => [
      sql`
        INSERT INTO sessions (
          id, owner, position, name, state, parent,
          fork_of, fork_session, fork_checkpoint, agent, status,
          retention_seconds, max_count, last_sequence, created_at, active_at, maker_limit
        )
        SELECT
          added.id, o.id, o.position - added.fromEnd, added.name, 'importing', added.parent,
          added.forkOf, added.forkSession, added.forkCheckpoint, added.agent, added.status,
          added.maxAgeSeconds, added.maxCount, added.lastSequence, added.createdAt, added.lastActivityAt, ${makerLimit(access)}
        FROM (${group}) added CROSS JOIN owners o ON o.id = ${access.owner}`,
      sql`INSERT INTO session_metadata (session, metadata) SELECT id, metadata FROM (${group}) WHERE metadata <> '{}'`,
      sql`INSERT INTO session_vars (session, since, vars) SELECT id, lastSequence + 1, vars FROM (${group})`,
      // No checkpoint has sequence 0, so this head reads as expired, unless an imported checkpoint replaces it.
      sql`INSERT INTO heads (session, namespace, sequence) SELECT id, '', 0 FROM (${group}) WHERE hadHead`,
    ]),
    ...jsonRowsInGroups(["session", "name", "value"], labels).map(insertLabels),
  ];
}

const ATTACHMENT_COLUMNS = ["session", "key", "namespace", "name", "log", "revision", "contentType"] as const;
const WITH_ADDED_REVISION = sql`CROSS JOIN revisions r ON r.log = added.log AND r.number = added.revision`;

export async function insertAttachments(job: Job, inputs: AttachmentInput[]): Promise<Sql[]> {
  await checkAttachments(job, inputs);
  return jsonRowsInGroups(ATTACHMENT_COLUMNS, inputs).flatMap((group) => [
    sql`
      INSERT INTO attachments (session, key, namespace, name, log, revision, content_type)
      SELECT session, key, namespace, name, log, revision, contentType FROM (${group})`,
    sql`
      UPDATE sessions SET logical_bytes = logical_bytes + sums.bytes
      FROM (SELECT added.session, sum(r.size) AS bytes FROM (${group}) added ${WITH_ADDED_REVISION} GROUP BY 1) sums
      WHERE sessions.id = sums.session`,
  ]);
}

/** Refuses an attachment that is too large or repeated, or one too many for its checkpoint, counting earlier frames too. */
async function checkAttachments(job: Job, inputs: AttachmentInput[]): Promise<void> {
  requireDistinct(
    inputs.map(({ session, key, namespace, name }) => [session, key, namespace, name]),
    "an attachment",
  );
  const ofSameCheckpoint = sql`p.session = added.session AND p.key = added.key AND p.namespace = added.namespace`;
  const [refused] = await lookUp(
    job,
    ATTACHMENT_COLUMNS,
    inputs,
    (group) => sql<{ size: number }>`
      SELECT r.size FROM (${group}) added ${WITH_ADDED_REVISION}
      WHERE r.size > ${LIMITS.bodyBytes}
        OR EXISTS (SELECT 1 FROM attachments p WHERE ${ofSameCheckpoint} AND p.name = added.name)
      LIMIT 1`,
  );
  if (refused && refused.size > LIMITS.bodyBytes)
    throw invalid(`an attachment is larger than the limit of ${describeBytes(LIMITS.bodyBytes)}`);
  if (refused) throw invalid("it has an attachment twice");

  const byCheckpoint = Map.groupBy(inputs, ({ session, key, namespace }) => JSON.stringify([session, key, namespace]));
  const overLimit = await lookUp(
    job,
    ["session", "key", "namespace", "count"],
    Array.from(byCheckpoint.values(), (added) => ({ ...(added[0] as AttachmentInput), count: added.length })),
    (group) => sql`
      SELECT 1 FROM (${group}) added
      WHERE (SELECT count(*) FROM attachments p WHERE ${ofSameCheckpoint}) + added.count > ${LIMITS.attachmentsPerCheckpoint}`,
  );
  if (overLimit.length > 0)
    throw invalid(`a checkpoint has more than the limit of ${LIMITS.attachmentsPerCheckpoint} attachments`);
}

const CHECKPOINT_COLUMNS = [
  "archivedId",
  "newId",
  "fromEnd",
  "session",
  "sequence",
  "namespace",
  "key",
  "parentId",
  "parentSequence",
  "role",
  "caller",
  "asOf",
  "replayOf",
  "pinned",
  "ttlSeconds",
  "restoreCount",
  "createdBy",
  "createdAt",
  "updatedAt",
  "fields",
  "vars",
  "head",
] as const;
const PART_COLUMNS = ["session", "sequence", "name", "log", "revision", "contentType", "version"] as const;

export async function insertCheckpoints(job: Job, inputs: CheckpointInput[]): Promise<Sql[]> {
  const { context, access } = job;
  await checkCheckpoints(job, inputs);
  // A checkpoint keeps its id if that is free. But ids are unique across owners, so keeping it tells the caller that
  // nobody has it. That is allowed only if the caller can see every checkpoint: its token has no limit to a session,
  // and its owner is the only one (see `keepsId`). With several databases no batch can tell whether an id is free, and
  // one that two of them held would stop a move.
  const mayKeepIds = access.limits.length === 0 && context.settings.databases.length === 1;
  const rows = inputs.map((input, index) => ({
    ...input,
    archivedId: mayKeepIds && OWN_ID.test(input.id) ? input.id : null,
    newId: randomText(context, ID_CHARACTERS),
    fromEnd: inputs.length - 1 - index,
    role: input.role,
    caller: input.caller,
    asOf: input.asOf,
    replayOf: input.replayOf,
    parentId: input.parent?.id,
    parentSequence: input.parent?.sequence,
  }));
  const parts = inputs.flatMap(({ session, sequence, parts }) =>
    Object.entries(parts).map(([name, part]) => ({ ...part, session, sequence, name, version: part.version })),
  );
  const keepsId = sql`added.archivedId IS NOT NULL
    AND NOT EXISTS (SELECT 1 FROM owners WHERE id <> ${access.owner})
    AND NOT EXISTS (SELECT 1 FROM checkpoints WHERE id = added.archivedId)`;
  const insertGroup = (group: Sql): Sql => sql`
    INSERT INTO checkpoints (
      id, owner, position,
      session, sequence, namespace, key, parent, parent_sequence,
      role, caller, as_of, replay_of, pinned, ttl_seconds, restore_count,
      created_by, created_at, updated_at, born_at, fields
    )
    SELECT
      iif(${keepsId}, added.archivedId, added.newId), o.id, o.position - added.fromEnd,
      added.session, added.sequence, added.namespace, added.key, added.parentId, added.parentSequence,
      added.role, added.caller, added.asOf, added.replayOf, added.pinned, added.ttlSeconds, added.restoreCount,
      added.createdBy, added.createdAt, added.updatedAt, ${context.now()}, added.fields
    FROM (${group}) added CROSS JOIN owners o ON o.id = ${access.owner}`;
  const inserted = sql`(${jsonRows(["session", "sequence"], inputs)}) added
    CROSS JOIN checkpoints c ON c.session = added.session AND c.sequence = added.sequence`;
  const importedParentId = sql`(
    SELECT p.id FROM checkpoints p WHERE p.session = checkpoints.session AND p.sequence = checkpoints.parent_sequence
  )`;
  return [
    takePositions(access.owner, rows.length),
    ...jsonRowsInGroups(CHECKPOINT_COLUMNS, rows).flatMap((group) => [
      named("import-checkpoints", insertGroup(group)),
      sql`
        INSERT INTO session_vars (session, since, vars)
        SELECT session, sequence, vars FROM (${group}) WHERE vars IS NOT NULL`,
      sql`
        INSERT OR REPLACE INTO heads (session, namespace, sequence)
        SELECT session, namespace, sequence FROM (${group}) WHERE head`,
    ]),
    // A parent may have been given a new id, which its children must follow.
    sql`
      UPDATE checkpoints SET parent = ${importedParentId}
      WHERE rowid IN (SELECT c.rowid FROM ${inserted}) AND parent <> ${importedParentId}`,
    ...jsonRowsInGroups(PART_COLUMNS, parts).map(
      (group) => sql`
        INSERT INTO parts (session, sequence, name, log, revision, content_type, version)
        SELECT session, sequence, name, log, revision, contentType, version FROM (${group})`,
    ),
    sql`
      UPDATE sessions SET checkpoints = checkpoints + sums.count, logical_bytes = logical_bytes + sums.bytes
      FROM (SELECT c.session, count(*) AS count, sum(${PART_BYTES}) AS bytes FROM ${inserted} GROUP BY +c.session) sums
      WHERE sessions.id = sums.session`,
  ];
}

/** Refuses an id that is repeated in the frame, and a key that is repeated in the frame or was in an earlier one. */
async function checkCheckpoints(job: Job, inputs: CheckpointInput[]): Promise<void> {
  const keyed = inputs.filter(({ key }) => key !== null);
  requireDistinct(
    inputs.map(({ id }) => id),
    "a checkpoint's id",
  );
  requireDistinct(
    keyed.map(({ session, key, namespace }) => [session, key, namespace]),
    "a checkpoint's key",
  );
  const repeated = await lookUp(
    job,
    ["session", "key", "namespace"],
    keyed,
    (group) => sql`
      SELECT 1 FROM (${group}) added
      CROSS JOIN checkpoints c ON c.session = added.session AND c.key = added.key AND c.namespace = added.namespace
      LIMIT 1`,
  );
  if (repeated.length > 0) throw invalid("it has a checkpoint's key twice");
}
