import { KIB, MIB } from "../../protocol/limits.js";
import type { UploadRow } from "../checkpoints/uploads.js";
import type { Context } from "../platform/context.js";
import { type Sql, sql } from "../platform/sql.js";
import { withPackWriter } from "../storage/pack-writer.js";
import { readSlices, type Slice } from "../storage/read.js";
import { invalid, requireWithin } from "./errors.js";
import { BEGINNING, FRAME_BYTES, type Frame, FrameReader } from "./frames.js";
import { IMPORT_LIFE, type Importer, type Job, type Progress, requireJobUnchanged, sessionAt } from "./job.js";
import { Manifest, readRecords } from "./records.js";

/*
 * An import goes through its archive in steps. Each step commits some frames in one batch, together with the progress
 * past them, so a later request can continue after any step. Work is counted in bytes: one unit is what it costs to
 * store one byte of a part.
 */

/** A step takes frames of bytes up to this much work, and ends early with the first frame of records. */
export const MAX_STEP_WORK = 32 * MIB;
/** The work of a frame, whatever its size. */
const FRAME_WORK = 64 * KIB;
/** The work of one byte of records, which must be parsed and checked. */
const RECORD_WORK = 8;

/** Up to `length` bytes of the archive, which is its uploads joined in order. */
export function readArchive(
  context: Context,
  owner: number,
  uploads: UploadRow[],
  offset: number,
  length: number,
): AsyncGenerator<Uint8Array, void> {
  let at = 0;
  const slices = uploads.flatMap(({ log, revision, size }): Slice[] => {
    const [start, end] = [Math.max(0, offset - at), Math.min(size, offset + length - at)];
    at += size;
    return start < end ? [{ log, revision, start, length: end - start }] : [];
  });
  return readSlices(context, owner, slices);
}

/** Reads the archive's first frame, the manifest, and returns the progress of an import that has read only that. */
export async function startProgress(context: Context, owner: number, uploads: UploadRow[]): Promise<Progress> {
  const chunks = readArchive(context, owner, uploads, 0, FRAME_BYTES + KIB);
  const frame = await new FrameReader(chunks, BEGINNING).next().finally(() => chunks.return());
  const [manifest, ...more] = frame.kind === "manifest" ? readRecords(frame, Manifest, (record) => record) : [];
  if (!manifest || more.length > 0) throw invalid("it does not start with one manifest");
  requireWithin("sessions", manifest.sessions);
  requireWithin("checkpoints", manifest.checkpoints);
  const counts = { checkpoints: 0, attachments: 0, revisions: 0, bytes: 0 };
  return { mark: frame.after, manifest, mode: "build", sessions: [], ...counts, last: [0, 0] };
}

/** Commits one step, and adds its work to `spent`. If the next frame is the archive's last, returns that instead. */
export function commitStep(
  job: Job,
  importer: Importer,
  reader: FrameReader,
  spent: { work: number },
): Promise<Frame | undefined> {
  const { context, progress } = job;
  return withPackWriter(context, job.access.owner, async (packs) => {
    for (const until = spent.work + MAX_STEP_WORK; spent.work < until; ) {
      const frame = await reader.next();
      if (frame.kind === "end" && progress.mark.offset > job.position)
        throw invalid("it ends with bytes that no revision uses");
      if (frame.kind === "end") return frame;
      if (frame.kind === "manifest") throw invalid("it has a second manifest");
      spent.work += FRAME_WORK + frame.body.length * (frame.kind === "bytes" ? 1 : RECORD_WORK);
      spent.work += await importer.take(frame, packs);
      progress.mark = frame.after;
      if (frame.kind !== "bytes") break;
    }
    await context.db.write([requireJobUnchanged(job), ...(await importer.flush(packs)), saveProgress(job, null)]);
    job.position = progress.mark.offset;
    return undefined;
  });
}

/** Checks that the archive held all that its manifest announced, and returns the statements of the import's last batch. */
export async function closingStatements(job: Job, importer: Importer, end: Frame): Promise<Sql[]> {
  const { progress } = job;
  const { manifest } = progress;
  if (progress.sessions.length < manifest.sessions || progress.checkpoints < manifest.checkpoints)
    throw invalid("it has fewer sessions or checkpoints than its manifest says");
  const root = sessionAt(job, 0).id;
  const statements = await importer.finish();
  progress.mark = end.after;
  return [requireJobUnchanged(job), ...statements, saveProgress(job, root)];
}

/** `session` stays null until the import ends, and is then the id of the archive's first session. */
function saveProgress({ id, context, progress }: Job, session: number | null): Sql {
  return sql`
    UPDATE imports
    SET position = ${progress.mark.offset}, progress = ${JSON.stringify(progress)}, session = ${session},
      expires_at = ${context.now() + IMPORT_LIFE}
    WHERE id = ${id}`;
}
