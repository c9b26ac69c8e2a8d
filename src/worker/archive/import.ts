import type { Import, ImportQuery } from "../../protocol/archives.js";
import { hasCode } from "../../protocol/errors.js";
import type { Authenticator } from "../auth/authenticator.js";
import { createUpload, discardUploads } from "../checkpoints/uploads.js";
import type { Context } from "../platform/context.js";
import { sql } from "../platform/sql.js";
import { ImportRun } from "./import-run.js";

/**
 * Imports an archive that is a request's body. It is first stored as an upload, so that a later request can continue
 * the import if this one cannot finish it.
 */
export async function importBody(
  context: Context,
  authenticator: Authenticator,
  query: ImportQuery,
  chunks: AsyncIterable<Uint8Array>,
): Promise<Import> {
  const { id } = await createUpload(context, authenticator, chunks);
  const run = new ImportRun(context, authenticator, query, [id]);
  try {
    return await run.result();
  } catch (error) {
    // An error does not tell the caller the upload's id, so nobody can continue this import. Discard the upload too.
    await run.giveUp(discardUploads(sql`${id}`));
    throw error;
  }
}

/**
 * Imports an archive from uploads, as far as one request's limits allow. Repeating the request continues from there.
 */
export async function importUploads(
  context: Context,
  authenticator: Authenticator,
  query: ImportQuery,
  uploads: string[],
): Promise<Import> {
  const run = new ImportRun(context, authenticator, query, uploads);
  try {
    return await run.result();
  } catch (error) {
    // Repeating the request would not cure these errors, so the import is given up. The uploads are kept, because the
    // caller may try them under another name or with a higher quota.
    if (hasCode(error, "BAD_REQUEST", "TOO_LARGE", "CONFLICT", "QUOTA_EXCEEDED", "FORBIDDEN")) await run.giveUp([]);
    throw error;
  }
}
