import { ApiError, quote } from "../../protocol/errors.js";
import { LIMITS } from "../../protocol/limits.js";
import type { SaveRequest } from "../../protocol/save.js";
import { type Access, tokenCovers } from "../auth/access.js";
import type { Authenticator } from "../auth/authenticator.js";
import { type OpenSession, openSession } from "../auth/open-session.js";
import { requireQuota } from "../auth/quota.js";
import { type CheckpointRow, liveCheckpoints, writtenCheckpoint } from "../model/checkpoints.js";
import { requireHead } from "../model/heads.js";
import { parseStoredParts } from "../model/stored-parts.js";
import type { Context } from "../platform/context.js";
import { randomText } from "../platform/ids.js";
import { requireRoom } from "../platform/room.js";
import { sql } from "../platform/sql.js";
import { logsAfterWrite, packAndFlattenLater } from "../storage/after-write.js";
import { withPackWriter } from "../storage/pack-writer.js";
import { prepareWrite } from "../storage/write.js";
import {
  hashesOf,
  type Idempotency,
  type IdempotencyRecord,
  idempotencyOf,
  requireSameContent,
} from "./idempotency.js";
import { attachmentContentName, requireValidAttachments } from "./plan-attachments.js";
import { planParts } from "./plan-parts.js";
import { recallSave, writeToSession } from "./recall.js";
import { queriesToRemember, remember, type Written } from "./recent-sessions.js";
import { removeCheckpoints } from "./remove.js";
import { parentRevision, saveBatch } from "./save-batch.js";
import { hasPieces, type Lookup, lookUp, type Save } from "./save-lookup.js";

export interface Saved {
  row: CheckpointRow;
  /** True if an earlier request with the same Idempotency-Key made it. */
  replayed: boolean;
}

/** 100 random bits. */
export const ID_CHARACTERS = 20;

/**
 * Saves a checkpoint, in four steps:
 *
 * 1. `lookUp` reads all that the save depends on, and checks the token, in one D1 call. If this isolate served
 *    the session's last save, `recallSave` gives the same from memory, with no call.
 * 2. `planParts` decides which bytes are new, and which are shared with an earlier checkpoint.
 * 3. `prepareWrite` encodes the new bytes. Only large ones go to R2 now.
 * 4. `saveBatch` writes it all in one D1 call, behind guards which check that what step 1 read is still true.
 *
 * If a guard fails, nothing has been written, and the save starts again from step 1.
 */
export function saveCheckpoint(
  context: Context,
  authenticator: Authenticator,
  input: Omit<Save, "id" | "attachments">,
  idempotencyKey?: string,
): Promise<Saved> {
  const { request, contents } = input;
  requireWithinLimits(request);
  const attachments = Object.entries(request.attachments ?? {}).flatMap(([key, ofKey]) =>
    Object.entries(ofKey).map(([name, input]) => ({
      key,
      name,
      input,
      content: contents.get(attachmentContentName(key, name)) as Uint8Array,
    })),
  );
  requireValidAttachments(attachments);
  const idempotency = input.idempotency ?? idempotencyOf(idempotencyKey, () => [request, hashesOf(contents)]);
  const save: Save = { ...input, id: randomText(context, ID_CHARACTERS), attachments, idempotency };
  const written: Written = {
    session: request.session,
    namespace: request.namespace ?? "",
    checkpoint: save.id,
    attachments,
    hasPieces: hasPieces(save),
  };

  return writeToSession(
    context,
    authenticator,
    { session: request.session, contents },
    {
      recall: (recent) => recallSave(context.now(), recent, written, save),
      lookUp: (attempt) => lookUp(context, authenticator, save, attempt),
    },
    async ({ access, rows, planning, guards, raced }) => {
      // An earlier attempt was committed, but D1's reply to it was lost.
      if (rows.earlierAttempt[0]) return { row: rows.earlierAttempt[0], replayed: false };
      if (save.missingSession && !(rows.session[0] && tokenCovers(access, rows.session[0].lineage)))
        throw save.missingSession();
      const session = openSession(context, access, request, rows);
      if (idempotency && rows.idempotency[0])
        return replay(context, access, idempotency, session.id, rows.idempotency[0]);
      requireConditions(save, session, rows);
      requireRoom(context);
      requireQuota(access, { checkpoints: 1, storedBytes: 0 });

      const restOfFork = (await save.restOfFork?.(session.id)) ?? [];
      const plan = await planParts(planning, access, save, session, rows);
      return withPackWriter(planning, access.owner, async (packs) => {
        const write = await prepareWrite(
          planning,
          access.owner,
          packs,
          plan.writes,
          parentRevision(save, sql`draft.appendsTo`),
        );
        const committed = await context.db.write(
          [
            ...guards,
            // An expired checkpoint that the sweep has not yet removed may still have this key, so it goes now.
            ...removeCheckpoints(context, rows.keyed),
            ...saveBatch(context, access, save, session, rows, plan, write),
            ...restOfFork,
          ],
          {
            saved: writtenCheckpoint(save.id),
            logs: logsAfterWrite(plan.writes),
            ...queriesToRemember(access.owner, session.id, written),
          },
        );
        const row = committed.saved[0] as CheckpointRow;
        const logsWillChange = packAndFlattenLater(context, access.owner, plan.writes, committed.logs);
        remember(context, authenticator, written, committed, {
          access,
          raced,
          saved: { row, movedHead: request.moveHead !== false },
          logs: rows.logs,
          writes: plan.writes,
          logsWillChange,
        });
        return { row, replayed: false };
      });
    },
  );
}

function requireWithinLimits({ parts = {} }: SaveRequest): void {
  const uploads = Object.values(parts).map((part) => part?.uploads ?? []);
  if (uploads.flat().length > LIMITS.uploadsPerSave) {
    throw new ApiError("BAD_REQUEST", `The save names more than the limit of ${LIMITS.uploadsPerSave} uploads`);
  }
  const distinct = uploads.flatMap((ids) => [...new Set(ids)]);
  if (new Set(distinct).size < distinct.length)
    throw new ApiError("BAD_REQUEST", "Two parts name the same upload, but an upload serves one part");
}

/** Answers a repeated save with the checkpoint that its Idempotency-Key made the first time. */
export async function replay(
  context: Context,
  access: Access,
  idempotency: Idempotency,
  session: number,
  record: IdempotencyRecord,
): Promise<Saved> {
  requireSameContent(record, idempotency);
  const row = await context.db.first(
    liveCheckpoints(context, access.owner, sql`c.session = ${session} AND c.sequence = ${record.sequence}`),
  );
  if (row) return { row, replayed: true };
  throw new ApiError(
    "NOT_FOUND",
    "The checkpoint that this Idempotency-Key made has since been deleted, or has expired",
    { details: { reason: "replay" } },
  );
}

/** Throws the exact error if the head, the parent, the key or the number of parts rules the save out. */
function requireConditions({ request, forkOf }: Save, session: OpenSession, rows: Lookup): void {
  const { namespace = "", parts = {} } = request;
  if (forkOf && session.found) {
    throw new ApiError("CONFLICT", `The session ${quote(request.session)} already exists, and a fork makes a new one`);
  }
  requireHead(rows.head[0]?.id ?? null, request.expectedHead);
  const [parent] = rows.parent;
  const wanted = forkOf?.id ?? request.parent ?? request.parentKey;
  if (wanted !== undefined && !parent) {
    const where = forkOf ? "" : ` in the session ${quote(request.session)} to be the parent`;
    throw new ApiError("NOT_FOUND", `There is no live checkpoint ${quote(wanted)}${where}`, {
      details: { reason: "parent" },
    });
  }
  if (parent && parent.namespace !== namespace) {
    throw new ApiError(
      "BAD_REQUEST",
      `The parent is in the namespace ${quote(parent.namespace)}, so the field "namespace" must say that too`,
    );
  }
  const [keyed] = rows.keyed;
  if (keyed?.live) {
    throw new ApiError(
      "CONFLICT",
      `The key ${quote(request.key ?? "")} already names a checkpoint in this session and namespace`,
      { details: { id: keyed.id } },
    );
  }
  const kept = request.replace
    ? []
    : [...parseStoredParts(parent?.parts ?? "[]").keys()].filter((name) => !Object.hasOwn(parts, name));
  const count = kept.length + Object.values(parts).filter((part) => part !== null).length;
  if (count > LIMITS.parts) {
    throw new ApiError(
      "BAD_REQUEST",
      `The checkpoint would have ${count} parts, with those kept from its parent: the limit is ${LIMITS.parts}`,
    );
  }
}
