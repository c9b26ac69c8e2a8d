/*
 * A session's status, and what waiting does to its retention.
 *
 * A framework learns that a step waits or has failed after that step's checkpoint was made, and says so in an attachment,
 * which may even arrive before the checkpoint. So the status is recorded against the attachment's key, in
 * `key_statuses`, and the session takes it whenever that key's checkpoint is the head.
 */
import { ApiError } from "../../protocol/errors.js";
import type { AttachmentInput } from "../../protocol/save.js";
import type { SessionStatus } from "../../protocol/sessions.js";
import { ATTACHED_STATUSES } from "../../protocol/statuses.js";
import { jsonRows } from "../platform/json-rows.js";
import { type Sql, sql } from "../platform/sql.js";
import { NEVER_SQL, POLICY } from "./expiry.js";
import { ROLE } from "./roles.js";

/** Enough for the head and for the checkpoints that are on their way. */
const KEYS_REMEMBERED = 16;
/** A step's checkpoints in other namespaces may be committed this long before the head that they belong to. */
const HEAD_MARGIN_MS = 60_000;

/** A column of the head `c` of the default namespace, in a statement that updates `sessions`. */
function ofHead(column: Sql): Sql {
  return sql`(SELECT ${column} FROM heads h CROSS JOIN checkpoints c ON c.session = h.session AND c.sequence = h.sequence
    WHERE h.session = sessions.id AND h.namespace = '')`;
}

function statusOfKey(key: Sql): Sql {
  return sql`(SELECT status FROM key_statuses WHERE session = sessions.id AND key = ${key})`;
}

const STATUS_OF_HEAD = ofHead(statusOfKey(sql`c.key`));

/** Records the statuses that a request's attachments give to their keys. There are no statements if they give none. */
export function markKeys(session: number, namespace: string, given: { key: string; input: AttachmentInput }[]): Sql[] {
  const marking = given.filter(({ input }) => input.status !== undefined);
  if (marking.length === 0) return [];
  if (namespace !== "")
    throw new ApiError("BAD_REQUEST", 'An attachment can have a "status" only in the default namespace');
  const marks = [...Map.groupBy(marking, ({ key }) => key)].map(([key, ofKey]) => ({
    key,
    status: ATTACHED_STATUSES.find((status) => ofKey.some(({ input }) => input.status === status)),
  }));
  const ofSession = sql`FROM key_statuses WHERE session = ${session}`;
  return [
    sql`INSERT OR REPLACE INTO key_statuses (session, key, status, position)
      SELECT ${session}, mark.key, mark.status, (SELECT coalesce(max(position), 0) + 1 ${ofSession})
      FROM (${jsonRows(["key", "status"], marks)}) mark`,
    sql`DELETE ${ofSession} AND key NOT IN (SELECT key ${ofSession} ORDER BY position DESC LIMIT ${KEYS_REMEMBERED})`,
  ];
}

/**
 * The session's status after a request that called `markKeys`, for a statement that updates `sessions`. An attachment's
 * `running` only ends a wait or a failure: an answer that comes twice must not reopen a session that is completed.
 */
export const STATUS_AFTER_MARKS = sql`coalesce(nullif(${STATUS_OF_HEAD}, iif(status = 'completed', 'running', '')), status)`;

/**
 * The session's status after a save, for a statement that updates `sessions` once the head has moved. Undefined if the
 * save cannot change it, so that such a save reads and writes nothing for it.
 */
export function statusAfterSave(
  save: { status?: SessionStatus; key?: string | null; namespace?: string; moveHead?: boolean },
  hasMarks: boolean,
): Sql | undefined {
  const otherwise = save.status ? sql`${save.status}` : sql`status`;
  const unlessMarked = (mark: Sql): Sql =>
    sql`coalesce(${save.status ? sql`nullif(${mark}, 'running')` : mark}, ${otherwise})`;
  if (save.key && !save.namespace && save.moveHead !== false) return unlessMarked(statusOfKey(sql`${save.key}`));
  if (hasMarks) return unlessMarked(STATUS_OF_HEAD);
  return save.status && otherwise;
}

/**
 * For a restore or a delete that has moved a head. A session that never had a status from an attachment keeps the one
 * that it was given.
 */
export function statusFollowsHead(now: number, session: number): Sql[] {
  return [
    sql`UPDATE sessions SET status = coalesce(${STATUS_OF_HEAD}, iif(status IN ('waiting', 'failed'), 'running', status))
      WHERE id = ${session} AND EXISTS (SELECT 1 FROM key_statuses WHERE session = sessions.id)`,
    keepWhileWaiting(now, sql`${session}`),
  ];
}

/** A fork of the head of a waiting session waits too. */
export function inheritStatus(now: number, fork: number, source: { session: number; sequence: number }): Sql[] {
  const sourceWaits = sql`EXISTS (SELECT 1 FROM sessions
    WHERE id = ${source.session} AND status = 'waiting' AND ${ofHead(sql`c.sequence`)} = ${source.sequence})`;
  return [
    sql`UPDATE sessions SET status = 'waiting' WHERE id = ${fork} AND ${sourceWaits}`,
    keepWhileWaiting(now, sql`${fork}`),
  ];
}

/**
 * Version 0.1.0 gave a LangGraph thread no status. This marks those of `sessions`, a query for a column `id`, that it left
 * at an interrupt. It named a task's writes `INDEX:TASK`, with the index -3 for an interrupt, -1 for an error, and 0 for the
 * first result, or 1 if that follows an answer.
 */
export function markOldInterrupts(now: number, sessions: Sql): Sql[] {
  const hasWrite = (condition: Sql): Sql => sql`EXISTS (SELECT 1 FROM attachments other
    WHERE other.session = c.session AND other.key = c.key AND other.namespace = '' AND ${condition})`;
  const interrupted = sql`FROM (${sessions}) e CROSS JOIN sessions s ON s.id = e.id
    CROSS JOIN heads h ON h.session = s.id AND h.namespace = ''
    CROSS JOIN checkpoints c ON c.session = h.session AND c.sequence = h.sequence
    WHERE s.status = 'running' AND s.kept_until IS NULL AND c.role IS NULL AND ${ROLE} = 'main' AND EXISTS (
      SELECT 1 FROM attachments a WHERE a.session = c.session AND a.key = c.key AND a.namespace = '' AND a.name GLOB '-3:*'
        AND NOT ${hasWrite(sql`other.name IN ('0' || substr(a.name, 3), '1' || substr(a.name, 3), '-1' || substr(a.name, 3))`)})`;
  return [
    sql`INSERT OR IGNORE INTO key_statuses (session, key, status, position) SELECT s.id, c.key, 'waiting', 0 ${interrupted}`,
    sql`UPDATE sessions SET status = 'waiting' WHERE id IN (SELECT s.id ${interrupted})`,
    keepWhileWaiting(now, sessions),
  ];
}

/**
 * Follows every change of status. `sessions` is an id, or a query for ids. It writes only where a wait starts or ends,
 * or where a run that had waited is completed.
 *
 * - When a wait starts, the checkpoints that are live stop ageing. Those that have expired stay expired.
 * - When it ends, their window starts again, because the run goes on from a head that may be older than the window.
 * - Once the run has saved its way to `completed`, they are as old as they really are.
 *
 * A run that waits again and again, and never completes, must not keep all its history. So each new wait keeps only
 * what is within the window, and what has come since the head or the oldest companion's head.
 */
export function keepWhileWaiting(now: number, sessions: Sql, { completes = false } = {}): Sql {
  const windowStart = sql`(SELECT ${now} - ${POLICY.window} * 1000 FROM sessions s CROSS JOIN owners o ON o.id = s.owner
    WHERE s.id = sessions.id)`;
  const headStart = sql`coalesce((SELECT min(c.born_at) - ${HEAD_MARGIN_MS} FROM heads h
    CROSS JOIN checkpoints c ON c.session = h.session AND c.sequence = h.sequence
    WHERE h.session = sessions.id AND (h.namespace = '' OR ${ROLE} = 'companion')), ${now})`;
  const keptFrom = sql`(SELECT iif(kept_until > start, min(start + 1, max(kept_from, ${headStart})), start + 1)
    FROM (SELECT ${windowStart} AS start))`;
  const waits = sql`status = 'waiting'`;
  const isCompleted = sql`(${completes} AND status = 'completed' AND kept_until IS NOT NULL)`;
  return sql`UPDATE sessions SET
      kept_from = CASE WHEN ${waits} THEN ${keptFrom} WHEN NOT ${isCompleted} THEN kept_from END,
      kept_until = CASE WHEN ${waits} THEN ${NEVER_SQL} WHEN NOT ${isCompleted} THEN ${now} END,
      due_at = iif(${waits}, due_at, min(coalesce(due_at, ${now}), ${now}))
    WHERE id IN (${sessions}) AND ((${waits}) <> (kept_until IS ${NEVER_SQL}) OR ${isCompleted})`;
}
