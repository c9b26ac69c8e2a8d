import { addUsage } from "../auth/quota.js";
import { ROW_BYTES, SMALL_ROW_BYTES } from "../model/record-bytes.js";
import { sha256 } from "../platform/bytes.js";
import { randomId } from "../platform/ids.js";
import { jsonRowsInGroups } from "../platform/json-rows.js";
import { type Sql, sql } from "../platform/sql.js";
import { addRevisions, type FillingLog, saveLogs } from "../storage/import-logs.js";
import { markShared } from "../storage/logs.js";
import type { PackWriter } from "../storage/pack-writer.js";
import { recipeOfNumbers } from "../storage/recipes.js";
import type { RevisionRef } from "../storage/revisions.js";
import { invalid, requireWithin } from "./errors.js";
import type { Frame } from "./frames.js";
import { insertAttachments, insertCheckpoints, insertSessions } from "./insert.js";
import { type Importer, type Job, readGuarded } from "./job.js";
import { publish } from "./publish.js";
import { LOG_NUMBER_BYTES, RevisionRecord, readRecords } from "./records.js";
import { attachmentsOf, checkpointsOf, sessionsOf } from "./rows.js";

/** Working out one range of a recipe takes about as long as storing this many bytes. */
const WORK_PER_RANGE = 16;

const SEVERAL_NAMES = "several";

interface ImportLog extends FillingLog {
  /** The log's number in the archive. */
  number: number;
  /** A hash of the name of the parts that use the log, or `SEVERAL_NAMES`. Null until the first part or attachment does. */
  holder: string | null;
}

/**
 * The importer for an archive whose session name is free. It writes sessions in the state "importing", which no request
 * can see, and makes them all visible in its last batch.
 */
export class Builder implements Importer {
  private readonly job: Job;
  private readonly logs: Map<number, ImportLog>;
  /** The logs created and changed since the last `flush`, and the statements that wait for the next. */
  private readonly created = new Set<number>();
  private readonly changed = new Set<ImportLog>();
  private statements: Sql[] = [];
  private recordBytes = 0;

  private constructor(job: Job, logs: ImportLog[]) {
    this.job = job;
    this.logs = new Map(logs.map((log) => [log.number, log]));
  }

  static async resume(job: Job): Promise<Builder> {
    const { logs } = await readGuarded(job, {
      logs: sql<ImportLog>`SELECT i.number, i.used, i.holder, l.id, l.length, l.last_revision AS revisions
        FROM import_logs i CROSS JOIN logs l ON l.id = i.log WHERE i.import = ${job.id}`,
    });
    return new Builder(job, logs);
  }

  async take(frame: Frame, packs: PackWriter): Promise<number> {
    const { job } = this;
    this.recordBytes += frame.kind === "bytes" ? SMALL_ROW_BYTES : frame.body.length;
    if (frame.kind === "revisions") return this.takeRevisions(frame);
    if (frame.kind === "bytes") await this.takeBytes(frame.body, packs);
    if (frame.kind === "sessions") this.statements = await insertSessions(job, sessionsOf(job, frame));
    if (frame.kind === "attachments") {
      const attachments = attachmentsOf(job, frame).map((attachment) => this.resolveLog(attachment, ""));
      this.statements = await insertAttachments(job, attachments);
    }
    if (frame.kind === "checkpoints") {
      const checkpoints = checkpointsOf(job, frame).map((checkpoint) => ({
        ...checkpoint,
        parts: Object.fromEntries(
          Object.entries(checkpoint.parts).map(([name, part]) => [name, this.resolveLog(part, name)]),
        ),
      }));
      this.statements = await insertCheckpoints(job, checkpoints);
    }
    return 0;
  }

  async flush(packs: PackWriter): Promise<Sql[]> {
    const { id, context, access } = this.job;
    await packs.flush();
    const logs = [...this.changed];
    const shared = logs.filter((log) => log.holder === SEVERAL_NAMES).map((log) => log.id);
    const statements = [
      ...saveLogs(context, access.owner, logs, this.created),
      ...(shared.length > 0 ? [markShared(shared)] : []),
      ...jsonRowsInGroups(["number", "id", "used", "holder"], logs).map(
        (group) => sql`
          INSERT OR REPLACE INTO import_logs (import, number, log, used, holder)
          SELECT ${id}, changed.number, changed.id, changed.used, changed.holder FROM (${group}) changed`,
      ),
      ...packs.commit({ atEnd: false }),
      ...this.statements.splice(0),
      ...addUsage(access, {
        checkpoints: 0,
        storedBytes: packs.size,
        recordBytes: this.recordBytes + ROW_BYTES * this.created.size,
      }),
    ];
    this.recordBytes = 0;
    this.changed.clear();
    this.created.clear();
    return statements;
  }

  async finish(): Promise<Sql[]> {
    if ([...this.logs.values()].some((log) => log.used < log.length))
      throw invalid("it has bytes that no revision uses");
    return publish(this.job);
  }

  private async takeBytes(body: Buffer, packs: PackWriter): Promise<void> {
    if (body.length <= LOG_NUMBER_BYTES) throw invalid("a frame of bytes is empty");
    const log = this.logToChange(body.readUInt32BE());
    const bytes = body.subarray(LOG_NUMBER_BYTES);
    this.job.progress.bytes += bytes.length;
    requireWithin("bytes", this.job.progress.bytes);
    await packs.write(log.id, log.length, bytes);
    log.length += bytes.length;
  }

  private async takeRevisions(frame: Frame): Promise<number> {
    const { context, access, progress } = this.job;
    const copies = readRecords(frame, RevisionRecord, ({ log, recipe, ...rest }) => {
      requireWithin("revisions", ++progress.revisions);
      if (recipe.length % 2 === 1 || recipe.some((number, index) => index % 2 === 1 && number <= 0))
        throw invalid("a recipe is not pairs of a start and a length");
      return { ...rest, log: this.logToChange(log), recipe: recipeOfNumbers(recipe, 0) };
    });
    const { statements, weight } = await addRevisions(context, access.owner, copies, invalid);
    this.statements = statements;
    return weight * WORK_PER_RANGE;
  }

  /**
   * The log with this number in the archive, marked to be saved by the next `flush`. A number not seen before starts a
   * new log.
   */
  private logToChange(number: number): ImportLog {
    let log = this.logs.get(number);
    if (!log) {
      requireWithin("logs", this.logs.size + 1);
      log = { number, id: randomId(this.job.context), length: 0, revisions: 0, used: 0, holder: null };
      this.logs.set(number, log);
      this.created.add(log.id);
    }
    this.changed.add(log);
    return log;
  }

  /**
   * Returns a part or an attachment with its log's id in this database in place of the log's number in the archive.
   * `part` is the part's name, or "" for an attachment. A log that serves several names is marked as shared.
   */
  private resolveLog<Holder extends RevisionRef>(holder: Holder, part: string): Holder {
    const log = this.logs.get(holder.log);
    if (!log || holder.revision > log.revisions) throw invalid("it names a revision before giving it");
    const nameHash = sha256(part).slice(0, 32);
    if (log.holder !== nameHash && log.holder !== SEVERAL_NAMES)
      this.logToChange(log.number).holder = log.holder === null ? nameHash : SEVERAL_NAMES;
    return { ...holder, log: log.id };
  }
}
