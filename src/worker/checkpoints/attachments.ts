import { ApiError } from "../../protocol/errors.js";
import { LIMITS } from "../../protocol/limits.js";
import { type Attachments, type AttachRequest, DEFAULT_CONTENT_TYPES, formsOf } from "../../protocol/save.js";
import type { Access } from "../auth/access.js";
import type { Authenticator } from "../auth/authenticator.js";
import { openSession, sessionQueries } from "../auth/open-session.js";
import { addUsage } from "../auth/quota.js";
import { visibleSession } from "../auth/visible.js";
import { sessionId, sessionRef } from "../model/sessions.js";
import { ATTACHMENT_JSON, parseAttachmentRows, WITH_REVISION } from "../model/stored-parts.js";
import { retryOnConflict } from "../platform/conflicts.js";
import type { Context } from "../platform/context.js";
import { guard } from "../platform/guards.js";
import { jsonList, jsonRowsInGroups } from "../platform/json-rows.js";
import { DAY } from "../platform/platform.js";
import { requireRoom } from "../platform/room.js";
import { type Sql, sql } from "../platform/sql.js";
import { logsAfterWrite, packAndFlattenLater } from "../storage/after-write.js";
import { labelledLogs, logTargetFor } from "../storage/log-targets.js";
import { withPackWriter } from "../storage/pack-writer.js";
import { lengthOf, logRecipe } from "../storage/recipes.js";
import { type LogWrite, prepareWrite } from "../storage/write.js";
import { presentWithContent } from "./inline.js";
import { presentParts } from "./present.js";
import { removeCheckpoints } from "./remove.js";
import { removeAttachments } from "./remove-parts.js";
import { checkpointWithKey } from "./save-lookup.js";

/** How long an attachment waits for its checkpoint. */
export const ORPHAN_LIFE = DAY;

function isAttachedTo(session: Sql, namespace: string, key: string): Sql {
  return sql`p.session = ${session} AND p.key = ${key} AND p.namespace = ${namespace}`;
}

function attachmentsWhere(condition: Sql): Sql<{ attachment: string }> {
  return sql`SELECT ${ATTACHMENT_JSON} AS attachment FROM attachments p ${WITH_REVISION} WHERE ${condition}`;
}

/** Adds attachments to a checkpoint, which need not exist yet. A session's attachments share one log, and so compress together. */
export function attach(
  context: Context,
  authenticator: Authenticator,
  sessionName: string,
  request: AttachRequest,
  contents: Map<string, Uint8Array>,
): Promise<Attachments> {
  const { owner } = authenticator;
  const { namespace = "", key } = request;
  const names = { session: sessionName, parentSession: request.parentSession };
  const inputs = Object.entries(request.attachments);
  const hasName = (session: Sql, list: string[]): Sql =>
    sql`${isAttachedTo(session, namespace, key)} AND p.name IN (${jsonList(list)})`;
  const allNames = inputs.map(([name]) => name);
  const count = (session: Sql): Sql =>
    sql`(SELECT count(*) FROM attachments p WHERE ${isAttachedTo(session, namespace, key)})`;

  return retryOnConflict(
    context,
    async () => {
      const now = context.now();
      const idByName = sessionId(owner, sessionName);
      const { access, rows } = await authenticator.read({
        ...sessionQueries(owner, names),
        keyed: checkpointWithKey(now, idByName, namespace, key),
        existing: attachmentsWhere(hasName(idByName, allNames)),
        total: sql<{ count: number }>`SELECT ${count(idByName)} AS count`,
        logs: labelledLogs(owner, sql`SELECT ${idByName} || ''`),
      });
      const session = openSession(context, access, names, rows);
      requireRoom(context);
      const id = sql`${session.id}`;
      // If the key's checkpoint has expired, it is removed with its attachments, and these wait for a new one.
      const expired = rows.keyed.filter((keyed) => !keyed.live);
      const existing = parseAttachmentRows(expired.length > 0 ? [] : rows.existing);
      if (
        (expired.length > 0 ? 0 : (rows.total[0]?.count ?? 0)) + inputs.length - existing.size >
        LIMITS.attachmentsPerCheckpoint
      ) {
        throw new ApiError(
          "BAD_REQUEST",
          `The checkpoint would have more than the limit of ${LIMITS.attachmentsPerCheckpoint} attachments`,
        );
      }

      const written = inputs.filter(([name, { keep }]) => keep !== "first" || !existing.has(name));
      const newBytes = written.map(([name]) => contents.get(name) as Uint8Array);
      let start = 0;
      const revisions = newBytes.map(({ length }) => {
        start += length;
        return { recipe: logRecipe(start - length, length), base: null, sha256: null, hashed: false };
      });
      const log = logTargetFor(context, String(session.id), rows.logs);
      const writes: LogWrite[] = written.length > 0 ? [{ log, newBytes, revisions }] : [];
      const replaced = written.map(([name]) => name).filter((name) => existing.has(name));
      const inserted = written.map(([name, input], index) => ({
        name,
        // The new revisions are the log's last ones, whose numbers only the batch knows.
        fromLast: written.length - 1 - index,
        contentType: input.contentType ?? DEFAULT_CONTENT_TYPES[formsOf(input)[0] ?? "base64"],
      }));
      const orphanAt = sql`iif(EXISTS (${checkpointWithKey(now, id, namespace, key)}), NULL, ${now + ORPHAN_LIFE})`;
      const insert = (rows: Sql): Sql =>
        sql`INSERT INTO attachments (session, key, namespace, name, log, revision, content_type, orphan_at)
          SELECT ${id}, ${key}, ${namespace}, given.name, l.id, l.last_revision - given.fromLast, given.contentType, ${orphanAt}
          FROM (${rows}) given CROSS JOIN logs l ON l.id = ${log.id}`;

      return withPackWriter(context, owner, async (packs) => {
        const write = await prepareWrite(context, owner, packs, writes);
        const { stored, logs } = await context.db.write(
          [
            ...session.statements,
            ...removeCheckpoints(context, expired),
            ...(replaced.length > 0
              ? removeAttachments(sql`SELECT p.rowid FROM attachments p WHERE ${hasName(id, replaced)}`)
              : []),
            ...write.statements,
            // If another request has written one of these names since, the unique index aborts the batch.
            ...jsonRowsInGroups(["name", "fromLast", "contentType"], inserted).map(insert),
            guard(
              "attachments-complete-and-within-limit",
              sql`${count(id)} <= ${LIMITS.attachmentsPerCheckpoint} AND (SELECT count(*) FROM attachments p WHERE ${hasName(id, allNames)}) = ${inputs.length}`,
            ),
            sql`UPDATE sessions SET logical_bytes = logical_bytes + ${lengthOf(newBytes)}, active_at = ${now} WHERE id = ${id}`,
            ...addUsage(access, { checkpoints: 0, storedBytes: write.storedBytes }, sql`${lengthOf(newBytes)}`),
          ],
          { stored: attachmentsWhere(hasName(id, allNames)), logs: logsAfterWrite(writes) },
        );
        packAndFlattenLater(context, owner, writes, logs);
        return { session: sessionName, namespace, key, attachments: presentParts(parseAttachmentRows(stored)) };
      });
    },
    { retryDatabaseFaults: true },
  );
}

/**
 * The attachments of a key, with as much of their content as a response may carry. There are none if the key's
 * checkpoint has expired.
 */
export function getAttachments(
  context: Context,
  access: Access,
  sessionName: string,
  { namespace, key }: { namespace: string; key: string },
): Promise<Attachments> {
  return retryOnConflict(context, async () => {
    const id = sessionId(access.owner, sessionName);
    const { session, keyed, stored } = await context.db.read({
      session: sessionRef(access.owner, sessionName),
      keyed: checkpointWithKey(context.now(), id, namespace, key),
      stored: attachmentsWhere(isAttachedTo(id, namespace, key)),
    });
    visibleSession(access, sessionName, session[0]);
    const attachments = await presentWithContent(
      context,
      access.owner,
      parseAttachmentRows(keyed[0]?.live === 0 ? [] : stored),
    );
    return { session: sessionName, namespace, key, attachments };
  });
}
