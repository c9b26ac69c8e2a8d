import { hasCode } from "../../protocol/errors.js";
import { MIB } from "../../protocol/limits.js";
import type { VerifyProblem, VerifyReport, VerifyRequest } from "../../protocol/verify.js";
import { type Access, requireUnlimited } from "../auth/access.js";
import { visibleSession } from "../auth/visible.js";
import { isLive } from "../model/expiry.js";
import { findSession } from "../model/sessions.js";
import { ATTACHMENTS_OF } from "../model/stored-parts.js";
import { succeedsWithoutConflict } from "../platform/conflicts.js";
import type { Context } from "../platform/context.js";
import { WriteConflict } from "../platform/database.js";
import { guard } from "../platform/guards.js";
import { jsonList } from "../platform/json-rows.js";
import { SECOND } from "../platform/platform.js";
import { and, type Sql, sql } from "../platform/sql.js";
import { Damage } from "../storage/blocks.js";
import { type Survey, surveyBlocks } from "../storage/check-blocks.js";
import { judgeHashes } from "../storage/check-hashes.js";
import { judgeRevisions, type Verdict } from "../storage/check-revisions.js";
import { logState, setDamaged } from "../storage/logs.js";
import { decodePlace, encodePlace, type Place, startOf } from "./verify-cursor.js";

/*
 * The check goes through logs rather than checkpoints, so a byte that thousands of checkpoints share is read once. A
 * request starts no further step once it has used up one of these budgets, and returns a cursor instead.
 */
const QUERIES = 200;
const QUERIES_PER_STEP = 15;
const OBJECT_CALLS = 400;
const BLOCK_BYTES = 64 * MIB;
const WALL_TIME = 10 * SECOND;
const PROBLEMS = 1000;
const LOGS_AT_ONCE = 100;

export async function verify(context: Context, access: Access, request: VerifyRequest): Promise<VerifyReport> {
  const { session: name, deep = false, cursor } = request;
  if (name === undefined) requireUnlimited(access);
  const session =
    name === undefined ? undefined : visibleSession(access, name, await findSession(context, access.owner, name)).id;
  return new Check(context, access.owner, session, deep).run(cursor ? decodePlace(cursor) : startOf(0));
}

type Holder = { revision: number; session: string; checkpoint: string | null; name: string; is_part: number };

class Check {
  private readonly context: Context;
  private readonly owner: number;
  private readonly session: number | undefined;
  private readonly deep: boolean;
  private readonly startedAt: number;
  private readonly problems: VerifyProblem[] = [];
  private parts = 0;
  /** The bytes that were read a second time, for their hashes. */
  private bytesReadAgain = 0;
  /**
   * What was found of the blocks in the current stretch. It is kept while the log's revisions are judged against it.
   */
  private survey: Survey | undefined;

  constructor(context: Context, owner: number, session: number | undefined, deep: boolean) {
    this.context = context;
    this.owner = owner;
    this.session = session;
    this.deep = deep;
    this.startedAt = context.now();
  }

  async run(start: Place): Promise<VerifyReport> {
    const logs = await this.context.db.all(this.logsFrom(start.log));
    let place = start;
    for (const { id } of logs) {
      if (place.log !== id) place = startOf(id);
      while (place.log === id) {
        const committed = await succeedsWithoutConflict(async () => {
          place = await (place.hashing ? this.hashStep(place) : this.step(place));
        });
        if (!committed) this.survey = undefined;
        const done = place.log > (logs.at(-1)?.id ?? 0);
        if (!done && !this.hasBudget()) return this.report(place);
      }
    }
    return this.report(logs.length === LOGS_AT_ONCE ? place : undefined);
  }

  private report(next: Place | undefined): VerifyReport {
    const checked = { parts: this.parts, bytes: this.context.spent.blockBytes - this.bytesReadAgain };
    return { deep: this.deep, checked, problems: this.problems, nextCursor: next ? encodePlace(next) : null };
  }

  private hasBudget(): boolean {
    const { db, spent, settings } = this.context;
    return (
      db.calls + QUERIES_PER_STEP < Math.min(QUERIES, settings.sweepQueries) &&
      spent.objectCalls < OBJECT_CALLS &&
      spent.blockBytes < BLOCK_BYTES &&
      this.problems.length < PROBLEMS &&
      this.context.now() - this.startedAt < WALL_TIME
    );
  }

  private logsFrom(first: number): Sql<{ id: number }> {
    const { owner, session } = this;
    const ofSession = sql`SELECT log FROM parts WHERE session = ${session ?? 0} UNION SELECT log FROM attachments WHERE session = ${session ?? 0}`;
    const among = session === undefined ? sql`owner = ${owner}` : sql`+owner = ${owner} AND id IN (${ofSession})`;
    return sql`SELECT id FROM logs WHERE ${among} AND id >= ${first} ORDER BY id LIMIT ${LOGS_AT_ONCE}`;
  }

  /**
   * Finds which of a log's next few revisions are unreadable because of one stretch of its blocks, and reports their
   * holders. Throws `WriteConflict` if the log was rewritten meanwhile, because the faults found may then not be real.
   */
  private async step(at: Place): Promise<Place> {
    const { context, deep } = this;
    const limit = at.to || Number.MAX_SAFE_INTEGER;
    this.survey ??= await surveyBlocks(context, at.log, { from: at.from, limit, deep });
    const { survey } = this;
    if (!survey) return startOf(at.log + 1);
    // If the stretch ends elsewhere than the cursor says, the progress within it no longer applies, so start it again.
    const place = survey.to === at.to ? at : { ...at, to: survey.to, revision: 0, suspect: false, named: 0 };
    // A stretch without faults makes no revision unreadable. The first is judged anyway, which checks the recipes
    // themselves.
    const verdict: Verdict =
      place.from === 0 || survey.faults.length > 0
        ? await judgeRevisions(context, survey, place)
        : { ...place, unreadable: new Map(), more: false };

    const errors = [...survey.faults.flatMap((fault) => fault.error ?? []), ...verdict.unreadable.values()];
    const sound = place.sound && survey.deep && errors.length === 0;
    const endsLog = !verdict.more && survey.to >= survey.log.length;
    const { holders, count } = await context.db.writeRepeatable(
      [
        errors.length > 0 &&
          guard("log-epoch-unchanged", sql`(SELECT epoch FROM logs WHERE id = ${place.log}) = ${survey.log.epoch}`),
        errors.some((error) => error instanceof Damage) && setDamaged(sql`${place.log}`),
      ],
      {
        holders: verdict.unreadable.size > 0 ? this.holdersOf(place, [...verdict.unreadable.keys()]) : undefined,
        count: place.from === 0 && place.named === 0 ? this.countHolders(place, verdict.revision) : undefined,
      },
    );
    this.problems.push(...holders.map((holder) => problemOf(holder, verdict.unreadable.get(holder.revision))));
    this.parts += count[0]?.count ?? 0;

    if (holders.length === PROBLEMS) return { ...place, sound, named: place.named + PROBLEMS };
    if (verdict.more) return { ...place, sound, named: 0, revision: verdict.revision, suspect: verdict.suspect };
    this.survey = undefined;
    if (!endsLog) return { ...startOf(place.log), from: survey.to, sound };
    return sound ? { ...startOf(place.log), hashing: true } : startOf(place.log + 1);
  }

  /**
   * Compares the log's next few revisions with their SHA-256, and reports the holders of those that differ. If none in
   * the whole log does, its mark of damage is cleared.
   */
  private async hashStep(place: Place): Promise<Place> {
    const { context } = this;
    const log = await context.db.first(logState(place.log));
    if (!log) return startOf(place.log + 1);
    const bytesBefore = context.spent.blockBytes;
    let verdict: Verdict;
    try {
      verdict = await judgeHashes(context, log, place.revision);
    } catch (error) {
      if (hasCode(error, "NOT_FOUND")) throw new WriteConflict(error);
      // The blocks were sound a moment ago. Going through them again names what this damage affects.
      if (error instanceof Damage) return { ...startOf(place.log), sound: false };
      throw error;
    } finally {
      this.bytesReadAgain += context.spent.blockBytes - bytesBefore;
    }
    const differing = [...verdict.unreadable.keys()];
    const sound = place.sound && differing.length === 0;
    const { holders } = await context.db.writeRepeatable(
      [
        differing.length > 0 && setDamaged(sql`${log.id}`),
        sound && !verdict.more && sql`UPDATE logs SET damaged = 0 WHERE id = ${log.id} AND damaged`,
      ],
      { holders: differing.length > 0 ? this.holdersOf(place, differing) : undefined },
    );
    this.problems.push(...holders.map((holder) => problemOf(holder, verdict.unreadable.get(holder.revision))));
    if (holders.length === PROBLEMS) return { ...place, sound, named: place.named + PROBLEMS };
    return verdict.more ? { ...place, sound, named: 0, revision: verdict.revision } : startOf(place.log + 1);
  }

  /** A query for the parts and attachments `p` that meet `condition`, and that a reader could still ask for. */
  private holders(condition: Sql): Sql {
    const live = isLive(this.context.now());
    const where = and(condition, this.session !== undefined && sql`+p.session = ${this.session}`);
    const withPolicy = sql`CROSS JOIN sessions s ON s.id = p.session CROSS JOIN owners o ON o.id = s.owner`;
    return sql`SELECT p.revision, s.name AS session, c.id AS checkpoint, p.name, 1 AS is_part, p.session AS session_id, p.sequence AS nth
      FROM parts p ${withPolicy} CROSS JOIN checkpoints c ON c.session = p.session AND c.sequence = p.sequence
      WHERE ${where} AND ${live}
      UNION ALL
      SELECT p.revision, s.name, c.id, p.name, 0, p.session, p.rowid
      FROM attachments p ${withPolicy} LEFT JOIN checkpoints c ON ${ATTACHMENTS_OF}
      WHERE ${where} AND iif(c.id IS NULL, s.state = 'live', ${live})`;
  }

  private holdersOf({ log, named }: Place, revisions: number[]): Sql<Holder> {
    return sql`${this.holders(sql`p.log = ${log} AND p.revision IN (${jsonList(revisions)})`)}
      ORDER BY p.revision, is_part, session_id, nth, p.name LIMIT ${PROBLEMS} OFFSET ${named}`;
  }

  private countHolders({ log, revision }: Place, last: number): Sql<{ count: number }> {
    const judged = sql`p.log = ${log} AND p.revision > ${revision} AND p.revision <= ${last}`;
    return sql`SELECT count(*) AS count FROM (${this.holders(judged)})`;
  }
}

function problemOf({ session, checkpoint, name, is_part }: Holder, error: Error | undefined): VerifyProblem {
  return {
    kind: error instanceof Damage ? "damage" : "key",
    session,
    checkpoint,
    ...(is_part ? { part: name } : { attachment: name }),
    message: error?.message ?? "",
  };
}
