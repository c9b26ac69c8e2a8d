import { quote } from "../../protocol/errors.js";
import { requireCovered } from "../auth/access.js";
import { isLive, WITH_POLICY } from "../model/expiry.js";
import { LINEAGE } from "../model/sessions.js";
import { type Sql, sql } from "../platform/sql.js";
import type { Frame } from "./frames.js";
import { type Importer, type Job, lookUp, nameHere, nameTaken } from "./job.js";
import { attachmentsOf, checkpointsOf, sessionsOf } from "./rows.js";

export interface NamedSession {
  id: number;
  name: string;
  lineage: string;
  created_at: number;
}

/** The live sessions that have any of the names, once the token is known to be allowed them. */
export async function sessionsNamed(job: Job, names: string[]): Promise<NamedSession[]> {
  const { access } = job;
  const found = await lookUp(
    job,
    names,
    (piece) => sql<NamedSession>`SELECT s.id, s.name, ${LINEAGE} AS lineage, s.created_at
      FROM ${piece} e CROSS JOIN sessions s ON s.owner = ${access.owner} AND s.name = e.value AND s.state = 'live'`,
  );
  for (const { name, lineage } of found) requireCovered(access, name, lineage);
  return found;
}

/**
 * Reads an archive whose session's name is taken, and writes nothing. It is a duplicate if that session has all that
 * the archive does, as its source or an earlier import has. Ids may differ, so things are known by when they were made.
 */
export class Matcher implements Importer {
  private readonly job: Job;

  constructor(job: Job) {
    this.job = job;
  }

  async take(frame: Frame): Promise<number> {
    if (frame.kind === "sessions") await this.sessions(frame);
    if (frame.kind === "attachments") {
      await this.requireAll(
        attachmentsOf(this.job, frame).map(({ session, key, namespace, name }) => [name, session, key, namespace]),
        "attachment",
        sql`attachments WHERE name = e.value ->> 0 AND session = e.value ->> 1 AND key = e.value ->> 2 AND namespace = e.value ->> 3`,
      );
    }
    if (frame.kind === "checkpoints") {
      await this.requireAll(
        checkpointsOf(this.job, frame).map((row) => [row.id, row.session, row.sequence, row.createdAt, row.createdBy]),
        "checkpoint",
        sql`checkpoints c ${WITH_POLICY} WHERE c.session = e.value ->> 1 AND c.sequence = e.value ->> 2
          AND c.created_at = e.value ->> 3 AND c.created_by = e.value ->> 4 AND ${isLive(this.job.context.now())}`,
      );
    }
    return 0;
  }

  async flush(): Promise<Sql[]> {
    return [];
  }

  async finish(): Promise<Sql[]> {
    return [];
  }

  private async sessions(frame: Frame): Promise<void> {
    const { job } = this;
    const inputs = sessionsOf(job, frame);
    const found = await sessionsNamed(
      job,
      inputs.map(({ name }) => name),
    );
    const byName = new Map(found.map((session) => [session.name, session]));
    for (const { name, parent, createdAt, lastSequence } of inputs) {
      const session = byName.get(name);
      if (!session && parent !== null) throw this.lacks("sub-session", name);
      if (session?.created_at !== createdAt) throw nameTaken(name, "exists, and is unrelated to the archive's");
      job.progress.sessions.push({ id: session.id, depth: 0, lastSequence });
    }
  }

  /** Each row starts with what to call it, and must find a row in `counterpart`. */
  private async requireAll(rows: unknown[][], what: string, counterpart: Sql): Promise<void> {
    const [missing] = await lookUp(
      this.job,
      rows,
      (piece) => sql<{ name: string }>`
        SELECT e.value ->> 0 AS name FROM ${piece} e WHERE NOT EXISTS (SELECT 1 FROM ${counterpart}) LIMIT 1`,
    );
    if (missing) throw this.lacks(what, missing.name);
  }

  private lacks(what: string, name: string): Error {
    const session = nameHere(this.job, this.job.progress.manifest.session);
    return nameTaken(
      session,
      `exists, but lacks the archive's ${what} ${quote(name)}, and an import never adds to a session`,
    );
  }
}
