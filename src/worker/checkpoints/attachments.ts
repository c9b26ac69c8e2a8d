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
import { jsonList } from "../platform/json-rows.js";
import { DAY } from "../platform/platform.js";
import { eachInPieces, type Sql, sql } from "../platform/sql.js";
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

function addressed(session: Sql, namespace: string, key: string): Sql {
  return sql`p.session = ${session} AND p.key = ${key} AND p.namespace = ${namespace}`;
}

function heldWhere(condition: Sql): Sql<{ held: string }> {
  return sql`SELECT ${ATTACHMENT_JSON} AS held FROM attachments p ${WITH_REVISION} WHERE ${condition}`;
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
  const named = (session: Sql, list: string[]): Sql =>
    sql`${addressed(session, namespace, key)} AND p.name IN (${jsonList(list)})`;
  const allNames = inputs.map(([name]) => name);
  const count = (session: Sql): Sql =>
    sql`(SELECT count(*) FROM attachments p WHERE ${addressed(session, namespace, key)})`;

  return retryOnConflict(
    context,
    async () => {
      const now = context.now();
      const byItsName = sessionId(owner, sessionName);
      const { access, rows } = await authenticator.read({
        ...sessionQueries(owner, names),
        holder: checkpointWithKey(now, byItsName, namespace, key),
        existing: heldWhere(named(byItsName, allNames)),
        total: sql<{ count: number }>`SELECT ${count(byItsName)} AS count`,
        logs: labelledLogs(owner, sql`SELECT ${byItsName} || ''`),
      });
      const session = openSession(context, access, names, rows);
      const id = sql`${session.id}`;
      const expired = rows.holder.filter((holder) => !holder.live);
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
      const fresh = written.map(([name]) => contents.get(name) as Uint8Array);
      let start = 0;
      const revisions = fresh.map(({ length }) => {
        start += length;
        return { recipe: logRecipe(start - length, length), base: null, sha256: null, hashed: false };
      });
      const log = logTargetFor(context, String(session.id), rows.logs);
      const writes: LogWrite[] = written.length > 0 ? [{ log, newBytes: fresh, revisions }] : [];
      const replaced = written.map(([name]) => name).filter((name) => existing.has(name));
      const inserted = written.map(([name, input], index) => [
        name,
        written.length - 1 - index,
        input.contentType ?? DEFAULT_CONTENT_TYPES[formsOf(input)[0] ?? "base64"],
      ]);

      return withPackWriter(context, owner, async (packs) => {
        const write = await prepareWrite(context, owner, packs, writes);
        const { held, logs } = await context.db.write(
          [
            ...session.statements,
            ...removeCheckpoints(
              context,
              expired.map((holder) => [holder.session, holder.sequence]),
            ),
            ...(replaced.length > 0
              ? removeAttachments(sql`SELECT p.rowid FROM attachments p WHERE ${named(id, replaced)}`)
              : []),
            ...write.statements,
            // If a rival has written one of the names meanwhile, the unique index aborts this, and the next attempt sees it.
            ...eachInPieces(inserted).map(
              (
                piece,
              ) => sql`INSERT INTO attachments (session, key, namespace, name, log, revision, content_type, orphan_at)
              SELECT ${id}, ${key}, ${namespace}, value ->> 0, l.id, l.last_revision - (value ->> 1), value ->> 2,
                iif(EXISTS (${checkpointWithKey(now, id, namespace, key)}), NULL, ${now + ORPHAN_LIFE})
              FROM ${piece} CROSS JOIN logs l ON l.id = ${log.id}`,
            ),
            guard(
              "attachments-as-seen",
              sql`${count(id)} <= ${LIMITS.attachmentsPerCheckpoint} AND (SELECT count(*) FROM attachments p WHERE ${named(id, allNames)}) = ${inputs.length}`,
            ),
            sql`UPDATE sessions SET logical_bytes = logical_bytes + ${lengthOf(fresh)}, active_at = ${now} WHERE id = ${id}`,
            ...addUsage(access, { checkpoints: 0, storedBytes: write.storedBytes }, sql`${lengthOf(fresh)}`),
          ],
          { held: heldWhere(named(id, allNames)), logs: logsAfterWrite(writes) },
        );
        packAndFlattenLater(context, owner, writes, logs);
        return { session: sessionName, namespace, key, attachments: presentParts(parseAttachmentRows(held)) };
      });
    },
    { retryDatabaseFaults: true },
  );
}

/** The attachments at an address, with their content as far as the budget goes. Those of an expired checkpoint are gone with it. */
export function getAttachments(
  context: Context,
  access: Access,
  sessionName: string,
  { namespace, key }: { namespace: string; key: string },
): Promise<Attachments> {
  return retryOnConflict(context, async () => {
    const id = sessionId(access.owner, sessionName);
    const { session, holder, held } = await context.db.read({
      session: sessionRef(access.owner, sessionName),
      holder: checkpointWithKey(context.now(), id, namespace, key),
      held: heldWhere(addressed(id, namespace, key)),
    });
    visibleSession(access, sessionName, session[0]);
    const attachments = await presentWithContent(
      context,
      access.owner,
      parseAttachmentRows(holder[0]?.live === 0 ? [] : held),
    );
    return { session: sessionName, namespace, key, attachments };
  });
}
