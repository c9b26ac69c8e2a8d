import { describeBytes, LIMITS } from "../../protocol/limits.js";
import { ID_CHARACTERS } from "../checkpoints/save.js";
import { PART_BYTES } from "../model/stored-parts.js";
import { WriteConflict } from "../platform/database.js";
import { randomId, randomText } from "../platform/ids.js";
import { each, eachInPieces, type Sql, sql } from "../platform/sql.js";
import { invalid } from "./faults.js";
import { type Job, lookUp, nameTaken, sessionAt } from "./job.js";
import { sessionsNamed } from "./match.js";
import type { AttachmentInput, CheckpointInput, SessionInput } from "./rows.js";

/*
 * The statements that add a frame's rows to hidden sessions. A broken constraint looks like a lost race, and would be
 * tried again, so whatever an archive could break is checked first.
 */

/** An id of another shape could be taken for a name or a sequence. */
const OWN_ID = new RegExp(`^[0-9a-z]{${ID_CHARACTERS}}$`);

/** Takes places in the owner's commit order. In the statements that follow, the last of them is `owners.position`. */
function takePositions(owner: number, count: number): Sql {
  return sql`UPDATE owners SET position = position + ${count} WHERE id = ${owner}`;
}

function requireDistinct(values: unknown[], what: string): void {
  if (new Set(values.map((value) => JSON.stringify(value))).size < values.length) throw invalid(`it has ${what} twice`);
}

export async function insertSessions(job: Job, inputs: SessionInput[]): Promise<Sql[]> {
  const { context, access, progress } = job;
  const [taken] = await sessionsNamed(
    job,
    inputs.map(({ name }) => name),
  );
  // If it is the first session's name, the next attempt compares the archive with that session.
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
    const agent = JSON.stringify(input.agent);
    return { ...input, id: session.id, parent: parent?.id ?? null, forkOf, agent, back: inputs.length - 1 - index };
  });
  return [
    takePositions(access.owner, rows.length),
    ...eachInPieces(rows).flatMap((piece) => [
      sql`INSERT INTO sessions (id, owner, position, name, state, parent, fork_of, fork_session, fork_checkpoint, agent, status,
          retention_seconds, max_count, last_sequence, created_at, active_at)
        SELECT value ->> 'id', o.id, o.position - (value ->> 'back'), value ->> 'name', 'importing', value ->> 'parent',
          value ->> 'forkOf', value ->> '$.forkedFrom.session', value ->> '$.forkedFrom.checkpoint', value ->> 'agent',
          value ->> 'status', value ->> 'maxAgeSeconds', value ->> 'maxCount', value ->> 'lastSequence', value ->> 'createdAt',
          value ->> 'lastActivityAt'
        FROM ${piece} CROSS JOIN owners o ON o.id = ${access.owner}`,
      sql`INSERT INTO session_metadata (session, metadata)
        SELECT value ->> 'id', value ->> 'metadata' FROM ${piece} WHERE value ->> 'metadata' <> '{}'`,
      sql`INSERT INTO session_vars (session, since, vars) SELECT value ->> 'id', (value ->> 'lastSequence') + 1, value ->> 'vars' FROM ${piece}`,
      // No checkpoint has sequence 0, so this head reads as expired unless a checkpoint takes its place.
      sql`INSERT INTO heads (session, namespace, sequence) SELECT value ->> 'id', '', 0 FROM ${piece} WHERE value ->> 'hadHead'`,
    ]),
  ];
}

export async function insertAttachments(job: Job, inputs: AttachmentInput[]): Promise<Sql[]> {
  const rows = inputs.map((row) => [
    row.session,
    row.key,
    row.namespace,
    row.name,
    row.log,
    row.revision,
    row.contentType,
  ]);
  requireDistinct(
    rows.map((row) => row.slice(0, 4)),
    "an attachment",
  );
  const addressed = sql`attachments p WHERE p.session = e.value ->> 0 AND p.key = e.value ->> 1 AND p.namespace = e.value ->> 2`;
  const withRevision = sql`CROSS JOIN revisions r ON r.log = e.value ->> 4 AND r.number = e.value ->> 5`;
  const [fault] = await lookUp(
    job,
    rows,
    (piece) => sql<{ size: number }>`SELECT r.size FROM ${piece} e ${withRevision}
    WHERE r.size > ${LIMITS.bodyBytes} OR EXISTS (SELECT 1 FROM ${addressed} AND p.name = e.value ->> 3) LIMIT 1`,
  );
  if (fault && fault.size > LIMITS.bodyBytes)
    throw invalid(`an attachment is larger than the limit of ${describeBytes(LIMITS.bodyBytes)}`);
  if (fault) throw invalid("it has an attachment twice");

  const addresses = [...Map.groupBy(rows, (row) => JSON.stringify(row.slice(0, 3)))];
  const crowded = await lookUp(
    job,
    addresses.map(([address, there]) => [...JSON.parse(address), there.length]),
    (piece) =>
      sql`SELECT 1 FROM ${piece} e WHERE (SELECT count(*) FROM ${addressed}) + (e.value ->> 3) > ${LIMITS.attachmentsPerCheckpoint}`,
  );
  if (crowded.length > 0)
    throw invalid(`a checkpoint has more than the limit of ${LIMITS.attachmentsPerCheckpoint} attachments`);

  return eachInPieces(rows).flatMap((piece) => [
    sql`INSERT INTO attachments (session, key, namespace, name, log, revision, content_type)
      SELECT value ->> 0, value ->> 1, value ->> 2, value ->> 3, value ->> 4, value ->> 5, value ->> 6 FROM ${piece}`,
    sql`UPDATE sessions SET logical_bytes = logical_bytes + added.bytes FROM (
        SELECT e.value ->> 0 AS session, sum(r.size) AS bytes FROM ${piece} e ${withRevision} GROUP BY 1
      ) added WHERE sessions.id = added.session`,
  ]);
}

export async function insertCheckpoints(job: Job, inputs: CheckpointInput[]): Promise<Sql[]> {
  const { context, access } = job;
  const keys = inputs.flatMap(({ session, key, namespace }) => (key === null ? [] : [[session, key, namespace]]));
  requireDistinct(
    inputs.map(({ id }) => id),
    "a checkpoint's id",
  );
  requireDistinct(keys, "a checkpoint's key");
  const repeated = await lookUp(
    job,
    keys,
    (piece) => sql`SELECT 1 FROM ${piece} e
    CROSS JOIN checkpoints c ON c.session = e.value ->> 0 AND c.key = e.value ->> 1 AND c.namespace = e.value ->> 2 LIMIT 1`,
  );
  if (repeated.length > 0) throw invalid("it has a checkpoint's key twice");

  const rows = inputs.map(({ parts, ...input }, index) => ({
    ...input,
    id: access.limits.length === 0 && OWN_ID.test(input.id) ? input.id : null,
    newId: randomText(context, ID_CHARACTERS),
    back: inputs.length - 1 - index,
  }));
  const parts = inputs.flatMap(({ session, sequence, parts }) =>
    Object.entries(parts).map(([name, part]) => [
      session,
      sequence,
      name,
      part.log,
      part.revision,
      part.contentType,
      part.version,
    ]),
  );
  const added = sql`${each(inputs.map(({ session, sequence }) => [session, sequence]))} e
    CROSS JOIN checkpoints c ON c.session = e.value ->> 0 AND c.sequence = e.value ->> 1`;
  const parentHere = sql`(SELECT p.id FROM checkpoints p WHERE p.session = checkpoints.session AND p.sequence = checkpoints.parent_sequence)`;
  // Ids are unique across owners. Whether one is free may be shown only to a caller who could see every holder of it.
  const keepsId = sql`value ->> 'id' IS NOT NULL AND NOT EXISTS (SELECT 1 FROM owners WHERE id <> ${access.owner})
    AND NOT EXISTS (SELECT 1 FROM checkpoints WHERE id = e.value ->> 'id')`;
  return [
    takePositions(access.owner, rows.length),
    ...eachInPieces(rows).flatMap((piece) => [
      sql`INSERT INTO checkpoints (id, owner, position, session, sequence, namespace, key, parent, parent_sequence, pinned,
          ttl_seconds, restore_count, created_by, created_at, updated_at, born_at, fields)
        SELECT iif(${keepsId}, value ->> 'id', value ->> 'newId'), o.id, o.position - (value ->> 'back'), value ->> 'session',
          value ->> 'sequence', value ->> 'namespace', value ->> 'key', value ->> '$.parent.id', value ->> '$.parent.sequence',
          value ->> 'pinned', value ->> 'ttlSeconds', value ->> 'restoreCount', value ->> 'createdBy', value ->> 'createdAt',
          value ->> 'updatedAt', ${context.now()}, value ->> 'fields'
        FROM ${piece} e CROSS JOIN owners o ON o.id = ${access.owner}`,
      sql`INSERT INTO session_vars (session, since, vars)
        SELECT value ->> 'session', value ->> 'sequence', value ->> 'vars' FROM ${piece} WHERE value ->> 'vars' IS NOT NULL`,
      sql`INSERT OR REPLACE INTO heads (session, namespace, sequence)
        SELECT value ->> 'session', value ->> 'namespace', value ->> 'sequence' FROM ${piece} WHERE value ->> 'head'`,
    ]),
    sql`UPDATE checkpoints SET parent = ${parentHere} WHERE rowid IN (SELECT c.rowid FROM ${added}) AND parent <> ${parentHere}`,
    ...eachInPieces(parts).map(
      (piece) => sql`INSERT INTO parts (session, sequence, name, log, revision, content_type, version)
        SELECT value ->> 0, value ->> 1, value ->> 2, value ->> 3, value ->> 4, value ->> 5, value ->> 6 FROM ${piece}`,
    ),
    sql`UPDATE sessions SET checkpoints = checkpoints + sums.count, logical_bytes = logical_bytes + sums.bytes FROM (
        SELECT c.session, count(*) AS count, sum(${PART_BYTES}) AS bytes FROM ${added} GROUP BY +c.session
      ) sums WHERE sessions.id = sums.session`,
  ];
}
