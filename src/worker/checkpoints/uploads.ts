import { ApiError, quote } from "../../protocol/errors.js";
import type { Upload } from "../../protocol/save.js";
import { type Access, tokenCovers } from "../auth/access.js";
import type { Authenticator } from "../auth/authenticator.js";
import { addUsage, requireQuota } from "../auth/quota.js";
import { ROW_BYTES, SMALL_ROW_BYTES, textBytes } from "../model/record-bytes.js";
import { retryOnConflict } from "../platform/conflicts.js";
import { type Context, type KeyedRequest, withMemory } from "../platform/context.js";
import { randomText } from "../platform/ids.js";
import { jsonList } from "../platform/json-rows.js";
import { DAY, isoTime } from "../platform/platform.js";
import { derive } from "../platform/receipts.js";
import { requireRoom } from "../platform/room.js";
import { type Sql, sql } from "../platform/sql.js";
import { BLOCK_BYTES } from "../storage/blocks.js";
import { markDead } from "../storage/dead-revisions.js";
import { PACK_WRITER_BYTES, withPackWriter } from "../storage/pack-writer.js";
import type { RevisionRef } from "../storage/revisions.js";
import { ONLY_REVISION, writeNewLog } from "../storage/write-stream.js";

export interface UploadRow extends RevisionRef {
  id: string;
  limits: string;
  size: number;
  sha256: string;
}

/**
 * Streams bytes to R2, where they wait a day for the save that names them. With an Idempotency-Key the id follows from
 * the key and the bytes, so a repeat finds the first upload, and its own packs are left to the sweep.
 */
export async function createUpload(
  context: Context,
  authenticator: Authenticator,
  chunks: AsyncIterable<Uint8Array>,
  expectedSize = Infinity,
  keyed?: Pick<KeyedRequest, "token" | "key">,
): Promise<Upload> {
  const access = await authenticator.access();
  const { owner } = access;
  requireRoom(context);
  requireQuota(access, { checkpoints: 0, storedBytes: 1 });
  return withMemory(context, Math.min(PACK_WRITER_BYTES, 2 * expectedSize), (reservation) =>
    withPackWriter(context, owner, async (packs) => {
      async function* arriving(): AsyncGenerator<Uint8Array> {
        for await (const chunk of chunks) {
          reservation.renew();
          yield chunk;
        }
      }
      const { log, size, sha256, statements } = await writeNewLog(context, owner, packs, arriving());
      const id = `up_${keyed ? derive(keyed, `upload ${sha256}`).toString("hex", 0, 13) : randomText(context, 20)}`;
      const recordBytes =
        2 * ROW_BYTES + textBytes(access.token.limits) + SMALL_ROW_BYTES * Math.ceil(size / BLOCK_BYTES);
      const expiresAt = context.now() + DAY;
      await retryOnConflict(
        context,
        async (attempt) => {
          const again =
            attempt > 1 ? await authenticator.read({ upload: uploadsById(context, owner, [id]) }) : undefined;
          if (again?.rows.upload.length) return;
          await context.db.write([
            ...statements,
            sql`INSERT INTO uploads (id, owner, limits, log, expires_at) VALUES (${id}, ${owner}, ${access.token.limits}, ${log}, ${expiresAt})`,
            ...addUsage(again?.access ?? access, { checkpoints: 0, storedBytes: packs.size, recordBytes }),
          ]);
        },
        { retryDatabaseFaults: true },
      );
      return { id, size, sha256, expiresAt: isoTime(expiresAt) };
    }),
  );
}

/**
 * The owner's uploads with these ids. One that is known to be damaged is left out, so that it must be sent again: the
 * mark is on its log, and would be lost when its blocks moved to a part's log.
 */
export function uploadsById(context: Context, owner: number, ids: readonly string[]): Sql<UploadRow> {
  return sql`SELECT u.id, u.limits, u.log, r.number AS revision, r.size, lower(hex(r.sha256)) AS sha256
    FROM uploads u CROSS JOIN revisions r ON r.log = u.log AND r.number = ${ONLY_REVISION}
    CROSS JOIN logs l ON l.id = u.log AND NOT l.damaged
    WHERE u.id IN (${jsonList(ids)}) AND +u.owner = ${owner} AND u.expires_at > ${context.now()}`;
}

/** A token that is limited to a session sees only uploads sent under the same limit, or a narrower one. */
export function visibleUpload(access: Access, id: string, rows: readonly UploadRow[]): UploadRow {
  const row = rows.find((upload) => upload.id === id);
  if (row && tokenCovers(access, row.limits)) return row;
  throw new ApiError("NOT_FOUND", `There is no upload ${quote(id)}`, {
    hint: "An upload serves one save, and expires after a day. Send it again.",
    details: { reason: "upload" },
  });
}

/** Deletes the uploads that a query for ids gives, and leaves their bytes to the sweep. */
export function discardUploads(ids: Sql): Sql[] {
  return [
    markDead(sql`SELECT log, ${ONLY_REVISION} FROM uploads WHERE id IN (${ids})`),
    sql`DELETE FROM uploads WHERE id IN (${ids})`,
  ];
}
