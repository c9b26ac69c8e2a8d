import { quote } from "../../protocol/errors.js";
import { requireCovered } from "../auth/access.js";
import { isLive, WITH_POLICY } from "../model/expiry.js";
import { LINEAGE } from "../model/sessions.js";
import type { JsonRow } from "../platform/json-rows.js";
import { type Sql, sql } from "../platform/sql.js";
import type { Frame } from "./frames.js";
import { type Importer, importedName, type Job, lookUp, nameTaken } from "./job.js";
import { attachmentsOf, checkpointsOf, sessionsOf } from "./rows.js";

export interface NamedSession {
  id: number;
  name: string;
  lineage: string;
  created_at: number;
}

/** The live sessions that have any of these names. Throws if the token may not see one of them. */
export async function sessionsNamed(job: Job, wanted: { name: string }[]): Promise<NamedSession[]> {
  const { access } = job;
  const found = await lookUp(
    job,
    ["name"],
    wanted,
    (group) => sql<NamedSession>`
      SELECT s.id, s.name, ${LINEAGE} AS lineage, s.created_at
      FROM (${group}) wanted
      CROSS JOIN sessions s ON s.owner = ${access.owner} AND s.name = wanted.name AND s.state = 'live'`,
  );
  for (const { name, lineage } of found) requireCovered(access, name, lineage);
  return found;
}

/**
 * The importer for an archive whose session name is taken. It stores nothing, and only checks that the existing session
 * has everything in the archive, as the archive's source or an earlier import of it would. The import is then a
 * duplicate, and otherwise a conflict. An import may have changed ids, so sessions and checkpoints are recognised by
 * when they were made.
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
        "attachment",
        ["name", "session", "key", "namespace"],
        attachmentsOf(this.job, frame),
        sql`
          SELECT 1 FROM attachments p
          WHERE p.session = archived.session AND p.key = archived.key
            AND p.namespace = archived.namespace AND p.name = archived.name`,
      );
    }
    if (frame.kind === "checkpoints") {
      await this.requireAll(
        "checkpoint",
        ["name", "session", "sequence", "createdAt", "createdBy"],
        checkpointsOf(this.job, frame).map((checkpoint) => ({ ...checkpoint, name: checkpoint.id })),
        sql`
          SELECT 1 FROM checkpoints c ${WITH_POLICY}
          WHERE c.session = archived.session AND c.sequence = archived.sequence
            AND c.created_at = archived.createdAt AND c.created_by = archived.createdBy
            AND ${isLive(this.job.context.now())}`,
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
    const found = await sessionsNamed(job, inputs);
    const byName = new Map(found.map((session) => [session.name, session]));
    for (const { name, parent, createdAt, lastSequence } of inputs) {
      const session = byName.get(name);
      if (!session && parent !== null) throw this.lacks("sub-session", name);
      if (session?.created_at !== createdAt) throw nameTaken(name, "exists, and is unrelated to the archive's");
      job.progress.sessions.push({ id: session.id, depth: 0, lastSequence });
    }
  }

  /** Throws unless the query `counterpart` finds something for each row, which it calls `archived`. The error gives `name`. */
  private async requireAll<Column extends string>(
    what: string,
    columns: readonly ["name", ...Column[]],
    rows: JsonRow<"name" | Column>[],
    counterpart: Sql,
  ): Promise<void> {
    const [missing] = await lookUp<"name" | Column, { name: string }>(
      this.job,
      columns,
      rows,
      (group) => sql`SELECT archived.name FROM (${group}) archived WHERE NOT EXISTS (${counterpart}) LIMIT 1`,
    );
    if (missing) throw this.lacks(what, missing.name);
  }

  private lacks(what: string, name: string): Error {
    const session = importedName(this.job, this.job.progress.manifest.session);
    return nameTaken(
      session,
      `exists, but lacks the archive's ${what} ${quote(name)}, and an import never adds to a session`,
    );
  }
}
