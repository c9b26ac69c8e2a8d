import { addUsage } from "../auth/quota.js";
import { sha256 } from "../platform/bytes.js";
import { randomId } from "../platform/ids.js";
import { jsonRowsInGroups } from "../platform/json-rows.js";
import { type Sql, sql } from "../platform/sql.js";
import { addRevisions, type FillingLog, saveLogs } from "../storage/import-logs.js";
import type { PackWriter } from "../storage/pack-writer.js";
import { recipeOfNumbers } from "../storage/recipes.js";
import type { RevisionRef } from "../storage/revisions.js";
import { invalid, requireWithin } from "./faults.js";
import type { Frame } from "./frames.js";
import { insertAttachments, insertCheckpoints, insertSessions } from "./insert.js";
import { type Importer, type Job, readInStep } from "./job.js";
import { publish } from "./publish.js";
import { LOG_NUMBER_BYTES, RevisionRecord, readRecords } from "./records.js";
import { attachmentsOf, checkpointsOf, sessionsOf } from "./rows.js";

/** Working out one range of a recipe takes about as long as storing this many bytes. */
const WORK_PER_RANGE = 16;

interface ImportLog extends FillingLog {
  number: number;
  holder: string | null;
}

/** Builds an archive's sessions out of sight, and at its end shows them all at once. */
export class Builder implements Importer {
  private readonly job: Job;
  private readonly logs: Map<number, ImportLog>;
  /** Since the last flush. */
  private readonly created = new Set<number>();
  private readonly changed = new Set<ImportLog>();
  private statements: Sql[] = [];

  private constructor(job: Job, logs: ImportLog[]) {
    this.job = job;
    this.logs = new Map(logs.map((log) => [log.number, log]));
  }

  static async resume(job: Job): Promise<Builder> {
    const { logs } = await readInStep(job, {
      logs: sql<ImportLog>`SELECT i.number, i.used, i.holder, l.id, l.length, l.last_revision AS revisions
        FROM import_logs i CROSS JOIN logs l ON l.id = i.log WHERE i.import = ${job.id}`,
    });
    return new Builder(job, logs);
  }

  async take(frame: Frame, packs: PackWriter): Promise<number> {
    const { job } = this;
    if (frame.kind === "revisions") return this.takeRevisions(frame);
    if (frame.kind === "bytes") await this.takeBytes(frame.body, packs);
    if (frame.kind === "sessions") this.statements = await insertSessions(job, sessionsOf(job, frame));
    if (frame.kind === "attachments") {
      const attachments = attachmentsOf(job, frame).map((attachment) => this.hold(attachment, ""));
      this.statements = await insertAttachments(job, attachments);
    }
    if (frame.kind === "checkpoints") {
      const checkpoints = checkpointsOf(job, frame).map((checkpoint) => ({
        ...checkpoint,
        parts: Object.fromEntries(
          Object.entries(checkpoint.parts).map(([name, part]) => [name, this.hold(part, name)]),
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
    const statements = [
      ...saveLogs(context, access.owner, logs, this.created),
      ...jsonRowsInGroups(["number", "id", "used", "holder"], logs).map(
        (group) => sql`
          INSERT OR REPLACE INTO import_logs (import, number, log, used, holder)
          SELECT ${id}, changed.number, changed.id, changed.used, changed.holder FROM (${group}) changed`,
      ),
      ...packs.commit({ atEnd: false }),
      ...this.statements.splice(0),
      ...addUsage(access, { checkpoints: 0, storedBytes: packs.size }),
    ];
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
    const log = this.open(body.readUInt32BE());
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
      return { ...rest, log: this.open(log), recipe: recipeOfNumbers(recipe, 0) };
    });
    const { statements, weight } = await addRevisions(context, access.owner, copies, invalid);
    this.statements = statements;
    return weight * WORK_PER_RANGE;
  }

  /** A log that is about to change. It begins where the archive first names it. */
  private open(number: number): ImportLog {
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

  /** Puts the id of the log in place of its number. Saves rely on a log serving parts of one name only, or attachments (""). */
  private hold<Holder extends RevisionRef>(holder: Holder, part: string): Holder {
    const log = this.logs.get(holder.log);
    if (!log || holder.revision > log.revisions) throw invalid("it names a revision before giving it");
    const serves = sha256(part).slice(0, 32);
    if (log.holder === null) this.open(log.number).holder = serves;
    if (log.holder !== serves) throw invalid("one of its logs serves parts of different names");
    return { ...holder, log: log.id };
  }
}
