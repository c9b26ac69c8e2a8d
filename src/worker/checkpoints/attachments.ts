import type { Attachments, AttachRequest } from "../../protocol/save.js";
import type { Access } from "../auth/access.js";
import type { Authenticator } from "../auth/authenticator.js";
import { openSession, sessionQueries } from "../auth/open-session.js";
import { addUsage } from "../auth/quota.js";
import { visibleSession } from "../auth/visible.js";
import { logWriteBytes } from "../model/record-bytes.js";
import { sessionId, sessionRef } from "../model/sessions.js";
import { keepWhileWaiting, markKeys, STATUS_AFTER_MARKS } from "../model/status.js";
import { ATTACHMENT_JSON, parseAttachmentRows, WITH_REVISION } from "../model/stored-parts.js";
import { retryOnConflict } from "../platform/conflicts.js";
import type { Context } from "../platform/context.js";
import { writeReceipt } from "../platform/receipts.js";
import { requireRoom } from "../platform/room.js";
import { type Sql, sql } from "../platform/sql.js";
import { logsAfterWrite, packAndFlattenLater } from "../storage/after-write.js";
import { labelledLogs } from "../storage/log-targets.js";
import { LogWrites } from "../storage/log-writes.js";
import { withPackWriter } from "../storage/pack-writer.js";
import { prepareWrite } from "../storage/write.js";
import { presentWithContent } from "./inline.js";
import { attachmentQueries, fromAttachments, planAttachments, requireValidAttachments } from "./plan-attachments.js";
import { planPieces } from "./plan-pieces.js";
import { presentParts } from "./present.js";
import { recallWrite, writeToSession } from "./recall.js";
import { queriesToRemember, remember, type Written } from "./recent-sessions.js";
import { checkpointWithKey, type WriteQueries } from "./save-lookup.js";
import { sourceQueries } from "./sources.js";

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
  const given = Object.entries(request.attachments).map(([name, input]) => ({
    key,
    name,
    input,
    content: contents.get(name) as Uint8Array,
  }));
  requireValidAttachments(given);
  const hasPieces = given.some(({ input }) => input.pieces);
  const written: Written = { session: sessionName, namespace, attachments: given, hasPieces };
  const idByName = sessionId(owner, sessionName);

  return writeToSession(
    context,
    authenticator,
    { session: sessionName, contents },
    {
      recall: (recent) => recallWrite(context.now(), recent, written, request),
      lookUp: () =>
        authenticator.read<WriteQueries>({
          ...sessionQueries(owner, names),
          ...attachmentQueries(context.now(), idByName, namespace, given),
          ...sourceQueries(context.now(), owner, idByName, request, hasPieces),
          logs: labelledLogs(owner, sql`SELECT ${idByName} || ''`),
        }),
    },
    async ({ access, rows, planning, guards, raced }) => {
      const now = context.now();
      const session = openSession(context, access, names, rows);
      requireRoom(context);
      const plan = planAttachments(context, session.id, namespace, given, rows);
      const logWrites = new LogWrites(session.id);
      const marks = markKeys(session.id, namespace, given);
      const status = marks.length > 0 ? sql`, status = ${STATUS_AFTER_MARKS}` : sql``;
      const pieces = await planPieces(planning, access, session.id, request, plan.values, rows, logWrites);
      const writes = logWrites.all();
      const recordBytes = session.recordBytes + plan.recordBytes + logWriteBytes(writes);

      return withPackWriter(planning, owner, async (packs) => {
        const write = await prepareWrite(planning, owner, packs, writes);
        const committed = await context.db.write(
          [
            ...guards,
            ...writeReceipt(context),
            ...session.statements,
            ...pieces.guards,
            ...plan.removals,
            ...write.statements,
            ...pieces.statements,
            ...plan.insert(pieces),
            ...marks,
            sql`UPDATE sessions SET logical_bytes = logical_bytes + ${plan.logicalBytes}, active_at = ${now} ${status}
              WHERE id = ${session.id}`,
            marks.length > 0 && keepWhileWaiting(now, sql`${session.id}`),
            ...addUsage(
              access,
              { checkpoints: 0, storedBytes: write.storedBytes, recordBytes },
              sql`${plan.logicalBytes}`,
            ),
          ],
          {
            stored: sql<{ attachment: string }>`SELECT ${ATTACHMENT_JSON} AS attachment
              ${fromAttachments(sql`${session.id}`, namespace, given)} ${WITH_REVISION}`,
            logs: logsAfterWrite(writes),
            ...queriesToRemember(owner, session.id, written),
          },
        );
        const logsWillChange = packAndFlattenLater(context, owner, writes, committed.logs);
        remember(context, authenticator, written, committed, {
          access,
          raced,
          logs: rows.logs,
          writes,
          logsWillChange,
        });
        return {
          session: sessionName,
          namespace,
          key,
          attachments: presentParts(parseAttachmentRows(committed.stored)),
        };
      });
    },
  );
}

/** The answer to a repeated `attach`: the attachments that it named, as they now stand. */
export async function describeAttached(
  authenticator: Authenticator,
  sessionName: string,
  { namespace = "", key, attachments }: AttachRequest,
): Promise<Attachments> {
  const { owner } = authenticator;
  const { access, rows } = await authenticator.read({
    session: sessionRef(owner, sessionName),
    stored: attachmentsWhere(isAttachedTo(sessionId(owner, sessionName), namespace, key)),
  });
  visibleSession(access, sessionName, rows.session[0]);
  const named = [...parseAttachmentRows(rows.stored)].filter(([name]) => Object.hasOwn(attachments, name));
  return { session: sessionName, namespace, key, attachments: presentParts(new Map(named)) };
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
