import type { Import, ImportQuery } from "../../protocol/archives.js";
import { hasCode } from "../../protocol/errors.js";
import { KIB, MIB } from "../../protocol/limits.js";
import { type Access, requireCovered } from "../auth/access.js";
import type { Authenticator } from "../auth/authenticator.js";
import { openSession, sessionQueries } from "../auth/open-session.js";
import { requireQuota } from "../auth/quota.js";
import { createUpload, discardUploads, type UploadRow, uploadsById, visibleUpload } from "../checkpoints/uploads.js";
import { headId } from "../model/heads.js";
import { LINEAGE } from "../model/sessions.js";
import { sha256 } from "../platform/bytes.js";
import { retryOnConflict } from "../platform/conflicts.js";
import { type Context, logFailure, withMemory } from "../platform/context.js";
import { randomId } from "../platform/ids.js";
import { jsonList } from "../platform/json-rows.js";
import type { Lease } from "../platform/memory.js";
import { type Sql, sql } from "../platform/sql.js";
import { PACK_WRITER_BYTES, withPackWriter } from "../storage/pack-writer.js";
import { readSlices, type Slice } from "../storage/read.js";
import { sizeOf } from "../storage/recipes.js";
import { abandon } from "./abandon.js";
import { Builder } from "./build.js";
import { invalid, requireWithin } from "./faults.js";
import { BEGINNING, FRAME_BYTES, type Frame, FrameReader } from "./frames.js";
import { IMPORT_LIFE, type Importer, inStep, type Job, type Progress, sessionAt } from "./job.js";
import { Matcher } from "./match.js";
import { Manifest, readRecords } from "./records.js";

/** A request stops at the first step past one of these, well inside its 30 s of CPU and its 1,000 queries. */
const WORK_BYTES = 128 * MIB;
const QUERIES = 400;
const OBJECT_CALLS = 1000;
/** A step is one batch: frames of bytes up to this much work, and then at most one frame of records. */
const STEP_BYTES = 32 * MIB;
/** The work of a frame, beyond its bytes, and how much slower a byte of records is than one of a part. */
const FRAME_WORK = 64 * KIB;
const RECORD_WORK = 8;
const IMPORT_BYTES = PACK_WRITER_BYTES + 4 * FRAME_BYTES;

/** Imports an archive that came as a request's body. It is kept as an upload, so that another request can go on with it. */
export async function importBody(
  context: Context,
  authenticator: Authenticator,
  query: ImportQuery,
  chunks: AsyncIterable<Uint8Array>,
): Promise<Import> {
  const { id } = await createUpload(context, authenticator, chunks);
  const run = new Run(context, authenticator, query, [id]);
  try {
    return await run.result();
  } catch (error) {
    // The caller does not know the upload's id, so nothing can go on from here.
    await run.giveUp(discardUploads(sql`${id}`));
    throw error;
  }
}

/** Takes an import as far as one request may. The same request again goes on from there. */
export async function importUploads(
  context: Context,
  authenticator: Authenticator,
  query: ImportQuery,
  uploads: string[],
): Promise<Import> {
  const run = new Run(context, authenticator, query, uploads);
  try {
    return await run.result();
  } catch (error) {
    // The uploads stay, since another name or a higher quota may do.
    if (hasCode(error, "BAD_REQUEST", "TOO_LARGE", "CONFLICT", "QUOTA_EXCEEDED", "FORBIDDEN")) await run.giveUp([]);
    throw error;
  }
}

interface ImportRow {
  id: number;
  position: number;
  progress: string;
  /** These are set once it has ended, while its session is live. */
  lineage: string | null;
  head: string | null;
  session: number | null;
}

class Run {
  private readonly context: Context;
  private readonly authenticator: Authenticator;
  private readonly query: ImportQuery;
  private readonly uploads: string[];
  private jobId: number | undefined;
  /** True once this request has sent the batch that ends the import, whose reply may have been lost. */
  private ending = false;
  private work = 0;

  constructor(context: Context, authenticator: Authenticator, query: ImportQuery, uploads: string[]) {
    this.context = context;
    this.authenticator = authenticator;
    this.query = query;
    this.uploads = uploads;
  }

  result(): Promise<Import> {
    return withMemory(this.context, IMPORT_BYTES, (lease) =>
      retryOnConflict(this.context, () => this.attempt(lease), { retryDatabaseFaults: true }),
    );
  }

  /** If this fails too, what is left expires. */
  async giveUp(statements: Sql[]): Promise<void> {
    await this.context.db
      .writeRepeatable([this.jobId !== undefined && abandon(this.jobId), ...statements])
      .catch((error) => logFailure(this.context, "import", error));
  }

  private async attempt(lease: Lease): Promise<Import> {
    const { context, authenticator, query } = this;
    const { owner, limits } = await authenticator.access();
    const request = sha256(JSON.stringify([owner, limits, query.session, query.parentSession, this.uploads]));
    const { access, rows } = await authenticator.read({
      uploads: uploadsById(context, owner, this.uploads),
      imports: sql<ImportRow>`SELECT id, position, progress, session,
          (SELECT ${LINEAGE} FROM sessions s WHERE s.id = i.session AND s.state = 'live') AS lineage,
          ${headId(context.now(), owner, sql`i.session`, "")} AS head
        FROM imports i WHERE request = ${request} AND +owner = ${owner}`,
    });
    const [row] = rows.imports;
    if (row?.lineage) {
      const progress = JSON.parse(row.progress) as Progress;
      requireCovered(access, this.nameOf(progress), row.lineage);
      return this.ended(progress, row.head);
    }
    const uploads = this.uploads.map((id) => visibleUpload(access, id, rows.uploads));
    const job = await this.open(access, request, uploads, row);
    const importer = job.progress.mode === "build" ? await Builder.resume(job) : new Matcher(job);

    const chunks = this.read(uploads, job.position, WORK_BYTES + STEP_BYTES + 2 * FRAME_BYTES);
    try {
      const reader = new FrameReader(chunks, job.progress.mark);
      while (this.work < WORK_BYTES && context.db.calls < QUERIES && context.spent.objectCalls < OBJECT_CALLS) {
        lease.renew();
        const end = await this.step(job, importer, reader);
        if (end) return await this.finish(job, importer, end);
      }
    } finally {
      await chunks.return();
    }
    const bytesTotal = sizeOf(uploads);
    return { ...this.report(job.progress), status: "pending", head: null, bytesTotal, uploads: this.uploads };
  }

  /** Authorises the import, and finds or starts its job. One whose name has been taken or freed meanwhile starts again. */
  private async open(access: Access, request: string, uploads: UploadRow[], row: ImportRow | undefined): Promise<Job> {
    const { context, query } = this;
    this.jobId = row?.id;
    const stored = row && (JSON.parse(row.progress) as Progress);
    const start = stored ?? (await this.begin(uploads));
    const names = { session: this.nameOf(start), parentSession: query.parentSession };
    const { found } = openSession(context, access, names, await context.db.read(sessionQueries(access.owner, names)));
    const mode = found ? "match" : "build";
    if (!found) requireQuota(access, { checkpoints: start.manifest.checkpoints, storedBytes: 0 });
    if (row && stored?.mode === mode && (!found || (stored.sessions[0] ?? found).id === found.id))
      return { id: row.id, context, access, query, position: row.position, progress: stored };

    const progress: Progress = { ...(stored ? await this.begin(uploads) : start), mode };
    const job = { id: randomId(context), context, access, query, position: progress.mark.offset, progress };
    this.jobId = job.id;
    this.ending = false;
    await context.db.write([
      row && abandon(row.id),
      sql`INSERT INTO imports (id, owner, request, position, progress, expires_at)
        VALUES (${job.id}, ${access.owner}, ${request}, ${job.position}, ${JSON.stringify(progress)}, ${context.now() + IMPORT_LIFE})`,
    ]);
    return job;
  }

  private async begin(uploads: UploadRow[]): Promise<Progress> {
    const chunks = this.read(uploads, 0, FRAME_BYTES + KIB);
    const frame = await new FrameReader(chunks, BEGINNING).next().finally(() => chunks.return());
    const [manifest, ...more] = frame.kind === "manifest" ? readRecords(frame, Manifest, (record) => record) : [];
    if (!manifest || more.length > 0) throw invalid("it does not start with one manifest");
    requireWithin("sessions", manifest.sessions);
    requireWithin("checkpoints", manifest.checkpoints);
    const counts = { checkpoints: 0, attachments: 0, revisions: 0, bytes: 0 };
    return { mark: frame.after, manifest, mode: "build", sessions: [], ...counts, last: [0, 0] };
  }

  /** Commits some frames together with the progress past them, or returns the archive's last frame. */
  private step(job: Job, importer: Importer, reader: FrameReader): Promise<Frame | undefined> {
    const { context } = this;
    const { progress } = job;
    return withPackWriter(context, job.access.owner, async (packs) => {
      for (const until = this.work + STEP_BYTES; this.work < until; ) {
        const frame = await reader.next();
        if (frame.kind === "end" && progress.mark.offset > job.position)
          throw invalid("it ends with bytes that no revision uses");
        if (frame.kind === "end") return frame;
        if (frame.kind === "manifest") throw invalid("it has a second manifest");
        this.work += FRAME_WORK + frame.body.length * (frame.kind === "bytes" ? 1 : RECORD_WORK);
        this.work += await importer.take(frame, packs);
        progress.mark = frame.after;
        if (frame.kind !== "bytes") break;
      }
      await context.db.write([inStep(job), ...(await importer.flush(packs)), this.record(job, null)]);
      job.position = progress.mark.offset;
      return undefined;
    });
  }

  private async finish(job: Job, importer: Importer, end: Frame): Promise<Import> {
    const { context } = this;
    const { progress } = job;
    const { manifest } = progress;
    if (progress.sessions.length < manifest.sessions || progress.checkpoints < manifest.checkpoints)
      throw invalid("it has fewer sessions or checkpoints than its manifest says");
    const root = sessionAt(job, 0).id;
    const statements = await importer.finish();
    progress.mark = end.after;
    this.ending = true;
    const { heads } = await context.db.write(
      [inStep(job), ...statements, this.record(job, root), ...discardUploads(jsonList(this.uploads))],
      { heads: sql<{ id: string | null }>`SELECT ${headId(context.now(), job.access.owner, sql`${root}`, "")} AS id` },
    );
    return this.ended(progress, heads[0]?.id ?? null);
  }

  private record({ id, progress }: Job, session: number | null): Sql {
    return sql`UPDATE imports SET position = ${progress.mark.offset}, progress = ${JSON.stringify(progress)}, session = ${session},
      expires_at = ${this.context.now() + IMPORT_LIFE} WHERE id = ${id}`;
  }

  /** Up to `length` bytes of the archive. */
  private read(uploads: UploadRow[], offset: number, length: number): AsyncGenerator<Uint8Array, void> {
    let at = 0;
    const slices = uploads.flatMap(({ log, revision, size }): Slice[] => {
      const [start, end] = [Math.max(0, offset - at), Math.min(size, offset + length - at)];
      at += size;
      return start < end ? [{ log, revision, start, length: end - start }] : [];
    });
    return readSlices(this.context, this.authenticator.owner, slices);
  }

  private nameOf(progress: Progress): string {
    return this.query.session ?? progress.manifest.session;
  }

  private report(progress: Progress): Pick<Import, "session" | "sessions" | "checkpoints" | "bytesRead"> {
    const { sessions, checkpoints, mark } = progress;
    return { session: this.nameOf(progress), sessions: sessions.length, checkpoints, bytesRead: mark.offset };
  }

  private ended(progress: Progress, head: string | null): Import {
    const status = this.ending && progress.mode === "build" ? "imported" : "duplicate";
    return { status, ...this.report(progress), head, bytesTotal: progress.mark.offset };
  }
}
