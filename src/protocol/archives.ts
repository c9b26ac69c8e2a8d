import { z } from "zod";
import { LIMITS, MIB } from "./limits.js";
import { Flag, numeric } from "./query.js";
import { Count, Id, Name } from "./values.js";

/**
 * Export: `GET /v1/checkpoints/{id}/export` and `GET /v1/sessions/{session}/export` stream an archive of type
 * `ARCHIVE_TYPE`, with a `Content-Length`. A failure midway breaks the transfer. With `ExportQuery` the same routes give
 * an archive in pieces, each of which can be asked for again from any byte.
 *
 * Import: `POST /v1/imports`, with `ImportQuery`. The body is either the archive itself, of up to
 * `LIMITS.uploadBytes`, or an `ImportRequest` as `application/json`, naming the archive's pieces from `POST /v1/uploads`.
 * The answer is always an `Import`:
 * - 201: the session has appeared.
 * - 200: this archive was imported under this name before, and nothing changed.
 * - 202: work is left, and nothing is visible yet. Post `{ uploads }` from the answer, with the same query, until the
 *   status is another.
 * Every one of these requests is safe to repeat, and needs no `Idempotency-Key`. A refused archive is a 400 with an
 * `ArchiveFault` in `details.reason`. An unrelated session of the same name is a 409 `CONFLICT`.
 */

export const ARCHIVE_TYPE = "application/vnd.cairn.archive";
export const ARCHIVE_EXTENSION = ".cairn";

export type ArchiveFault = "not_an_archive" | "newer_version" | "cut" | "damaged" | "invalid";

export const ExportQuery = z.strictObject({
  resumable: Flag.default(false).meta({
    description: "Starts an export in pieces, and answers with its id and their sizes.",
  }),
  id: Id.optional().meta({ description: "Asks for a piece of this export." }),
  piece: numeric(Count).default(0).meta({ description: "Counted from 0. Pieces must be read in order." }),
  offset: numeric(Count).default(0).meta({ description: "The bytes of the piece to leave out, as they have arrived." }),
});
export type ExportQuery = z.output<typeof ExportQuery>;
export type ExportPieceQuery = ExportQuery & { id: string };

export const ResumableExport = z
  .object({ id: Id, size: Count, pieces: z.array(Count) })
  .meta({ id: "ResumableExport" });
export type ResumableExport = z.output<typeof ResumableExport>;

export const ImportQuery = z.strictObject({
  session: Name.optional().meta({ description: "The session's name here. The default is its name in the archive." }),
  parentSession: Name.optional().meta({ description: "Makes it a sub-session of this one, which must exist." }),
});
export type ImportQuery = z.output<typeof ImportQuery>;

export const ImportRequest = z
  .strictObject({ uploads: z.array(Id).min(1).max(LIMITS.uploadsPerSave) })
  .meta({ id: "ImportRequest" });
export type ImportRequest = z.output<typeof ImportRequest>;

export const Import = z
  .object({
    /** `pending` comes with 202, `imported` with 201 and `duplicate` with 200. */
    status: z.enum(["pending", "imported", "duplicate"]),
    /** The name of the imported session. */
    session: z.string(),
    /** The head of its default namespace: for a checkpoint's archive, that checkpoint. Null while pending. */
    head: Id.nullable(),
    /** How many the archive holds, sub-sessions included. While pending, how many have been read. */
    sessions: Count,
    checkpoints: Count,
    /** Progress through the archive. */
    bytesRead: Count,
    bytesTotal: Count,
    /** Present while pending: what to post next. */
    uploads: z.array(Id).optional(),
  })
  .meta({ id: "Import" });
export type Import = z.output<typeof Import>;

/** What one archive may hold. Past one of these, an export or an import is a 413 that names it. */
export const ARCHIVE_LIMITS = {
  sessions: 2000,
  checkpoints: 100_000,
  attachments: 250_000,
  logs: 50_000,
  revisions: 250_000,
  /** Of parts and attachments, each byte counted once, uncompressed. */
  bytes: 32 * 1024 * MIB,
} as const;
