import type { Import, ImportQuery } from "../../protocol/archives.js";
import { MIB } from "../../protocol/limits.js";
import { type Access, requireCovered } from "../auth/access.js";
import type { Authenticator } from "../auth/authenticator.js";
import { openSession, sessionQueries } from "../auth/open-session.js";
import { requireQuota } from "../auth/quota.js";
import { discardUploads, type UploadRow, uploadsById, visibleUpload } from "../checkpoints/uploads.js";
import { headId } from "../model/heads.js";
import { LINEAGE } from "../model/sessions.js";
import { sha256 } from "../platform/bytes.js";
import { retryOnConflict } from "../platform/conflicts.js";
import { type Context, logFailure, withMemory } from "../platform/context.js";
import { randomId } from "../platform/ids.js";
import { jsonList } from "../platform/json-rows.js";
import type { Reservation } from "../platform/memory.js";
import { requireRoom } from "../platform/room.js";
import { type Sql, sql } from "../platform/sql.js";
import { PACK_WRITER_BYTES } from "../storage/pack-writer.js";
import { sizeOf } from "../storage/recipes.js";
import { abandon } from "./abandon.js";
import { Builder } from "./build.js";
import { FRAME_BYTES, type Frame, FrameReader } from "./frames.js";
import { closingStatements, commitStep, MAX_STEP_WORK, readArchive, startProgress } from "./import-steps.js";
import { IMPORT_LIFE, type Importer, type Job, type Progress, sessionAt } from "./job.js";
import { Matcher } from "./match.js";

/**
 * A request starts no further step once it has passed one of these, which keeps it well inside 30 s of CPU and 1,000
 * queries.
 */
const WORK_BYTES = 128 * MIB;
const QUERIES = 400;
const OBJECT_CALLS = 1000;
const IMPORT_BYTES = PACK_WRITER_BYTES + 4 * FRAME_BYTES;

interface ImportRow {
  id: number;
  position: number;
  progress: string;
  /**
   * `session` is set once the import has ended. `lineage` is that session's, and is null unless the session is still
   * live.
   */
  lineage: string | null;
  head: string | null;
  session: number | null;
}

/**
 * One request's share of an import. The import itself is a job, a row in `imports` that is found by a hash of the
 * request, so the same request always continues the same job.
 */
export class ImportRun {
  private readonly context: Context;
  private readonly authenticator: Authenticator;
  private readonly query: ImportQuery;
  private readonly uploads: string[];
  private jobId: number | undefined;
  /** True once this request has sent the batch that ends the import, whose reply may have been lost. */
  private sentLastBatch = false;
  private readonly spent = { work: 0 };

  constructor(context: Context, authenticator: Authenticator, query: ImportQuery, uploads: string[]) {
    this.context = context;
    this.authenticator = authenticator;
    this.query = query;
    this.uploads = uploads;
  }

  result(): Promise<Import> {
    return withMemory(this.context, IMPORT_BYTES, (reservation) =>
      retryOnConflict(this.context, () => this.attempt(reservation), { retryDatabaseFaults: true }),
    );
  }

  /** Abandons the job. A failure here is only logged, because an unfinished job expires anyway. */
  async giveUp(statements: Sql[]): Promise<void> {
    await this.context.db
      .writeRepeatable([this.jobId !== undefined && abandon(this.jobId), ...statements])
      .catch((error) => logFailure(this.context, "import", error));
  }

  private async attempt(reservation: Reservation): Promise<Import> {
    const { context, authenticator, query } = this;
    const { owner, limits } = await authenticator.access();
    const request = sha256(JSON.stringify([owner, limits, query.session, query.parentSession, this.uploads]));
    const { access, rows } = await authenticator.read({
      uploads: uploadsById(context, owner, this.uploads),
      imports: sql<ImportRow>`
        SELECT id, position, progress, session,
          (SELECT ${LINEAGE} FROM sessions s WHERE s.id = i.session AND s.state = 'live') AS lineage,
          ${headId(context.now(), owner, sql`i.session`, "")} AS head
        FROM imports i WHERE request = ${request} AND +owner = ${owner}`,
    });
    const [row] = rows.imports;
    if (row?.lineage) {
      const progress = JSON.parse(row.progress) as Progress;
      requireCovered(access, this.nameOf(progress), row.lineage);
      return this.finalReport(progress, row.head);
    }
    const uploads = this.uploads.map((id) => visibleUpload(access, id, rows.uploads));
    const job = await this.findOrStartJob(access, request, uploads, row);
    const importer = job.progress.mode === "build" ? await Builder.resume(job) : new Matcher(job);

    const chunks = readArchive(context, owner, uploads, job.position, WORK_BYTES + MAX_STEP_WORK + 2 * FRAME_BYTES);
    try {
      const reader = new FrameReader(chunks, job.progress.mark);
      while (this.spent.work < WORK_BYTES && context.db.calls < QUERIES && context.spent.objectCalls < OBJECT_CALLS) {
        reservation.renew();
        const end = await commitStep(job, importer, reader, this.spent);
        if (end) return await this.finish(job, importer, end);
      }
    } finally {
      await chunks.return();
    }
    const bytesTotal = sizeOf(uploads);
    return { ...this.report(job.progress), status: "pending", head: null, bytesTotal, uploads: this.uploads };
  }

  /**
   * Checks that the token may import under this name, and returns the job to continue. A job starts again from the
   * beginning if its session's name has been taken or freed since, because that changes its mode.
   */
  private async findOrStartJob(
    access: Access,
    request: string,
    uploads: UploadRow[],
    row: ImportRow | undefined,
  ): Promise<Job> {
    const { context, query } = this;
    this.jobId = row?.id;
    const stored = row && (JSON.parse(row.progress) as Progress);
    const start = stored ?? (await startProgress(context, access.owner, uploads));
    const names = { session: this.nameOf(start), parentSession: query.parentSession };
    const { found } = openSession(context, access, names, await context.db.read(sessionQueries(access.owner, names)));
    const mode = found ? "match" : "build";
    requireRoom(context);
    if (!found) requireQuota(access, { checkpoints: start.manifest.checkpoints, storedBytes: 0 });
    if (row && stored?.mode === mode && (!found || (stored.sessions[0] ?? found).id === found.id))
      return { id: row.id, context, access, query, position: row.position, progress: stored };

    const progress: Progress = { ...(stored ? await startProgress(context, access.owner, uploads) : start), mode };
    const job = { id: randomId(context), context, access, query, position: progress.mark.offset, progress };
    this.jobId = job.id;
    this.sentLastBatch = false;
    await context.db.write([
      row && abandon(row.id),
      sql`
        INSERT INTO imports (id, owner, request, position, progress, expires_at)
        VALUES (${job.id}, ${access.owner}, ${request}, ${job.position}, ${JSON.stringify(progress)}, ${context.now() + IMPORT_LIFE})`,
    ]);
    return job;
  }

  /** Ends the import in one batch, which also discards its uploads. */
  private async finish(job: Job, importer: Importer, end: Frame): Promise<Import> {
    const { context } = this;
    const statements = await closingStatements(job, importer, end);
    const root = sql`${sessionAt(job, 0).id}`;
    this.sentLastBatch = true;
    const { heads } = await context.db.write([...statements, ...discardUploads(jsonList(this.uploads))], {
      heads: sql<{ id: string | null }>`SELECT ${headId(context.now(), job.access.owner, root, "")} AS id`,
    });
    return this.finalReport(job.progress, heads[0]?.id ?? null);
  }

  private nameOf(progress: Progress): string {
    return this.query.session ?? progress.manifest.session;
  }

  private report(progress: Progress): Pick<Import, "session" | "sessions" | "checkpoints" | "bytesRead"> {
    const { sessions, checkpoints, mark } = progress;
    return { session: this.nameOf(progress), sessions: sessions.length, checkpoints, bytesRead: mark.offset };
  }

  private finalReport(progress: Progress, head: string | null): Import {
    const status = this.sentLastBatch && progress.mode === "build" ? "imported" : "duplicate";
    return { status, ...this.report(progress), head, bytesTotal: progress.mark.offset };
  }
}
