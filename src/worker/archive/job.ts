import type { ImportQuery } from "../../protocol/archives.js";
import { ApiError, quote } from "../../protocol/errors.js";
import { LIMITS } from "../../protocol/limits.js";
import { Name } from "../../protocol/values.js";
import type { Access } from "../auth/access.js";
import type { Context } from "../platform/context.js";
import type { Queries, Rows } from "../platform/database.js";
import { guard } from "../platform/guards.js";
import { type JsonRow, jsonRowsInGroups } from "../platform/json-rows.js";
import { DAY } from "../platform/platform.js";
import { type Sql, sql } from "../platform/sql.js";
import type { PackWriter } from "../storage/pack-writer.js";
import { invalid } from "./errors.js";
import type { Frame, Mark } from "./frames.js";
import type { Manifest } from "./records.js";

/** An import is given up, or forgotten, this long after its last step. */
export const IMPORT_LIFE = DAY;

export interface JobSession {
  id: number;
  /** How deep it is nested. The archive's first session has depth 1. */
  depth: number;
  lastSequence: number;
}

/**
 * All that a later request needs to continue an import. Each step stores it as JSON, so the names of its fields are a
 * stored format.
 */
export interface Progress {
  mark: Mark;
  manifest: Manifest;
  /** "match" if the session's name was taken, so that the archive is only compared with what is there. */
  mode: "build" | "match";
  sessions: JobSession[];
  checkpoints: number;
  attachments: number;
  revisions: number;
  bytes: number;
  /** The session number and the sequence of the last checkpoint read, to check that checkpoints come in order. */
  last: [number, number];
}

/** An import under way: its row in `imports`, and the request that is working on it. */
export interface Job {
  id: number;
  context: Context;
  access: Access;
  query: ImportQuery;
  /** The archive offset that was last committed. During a step, `progress.mark` runs ahead of it. */
  position: number;
  progress: Progress;
}

/**
 * Handles the frames that follow the manifest. `Builder` stores them, and `Matcher` compares them with an existing
 * session.
 */
export interface Importer {
  /**
   * Reads a frame, and keeps its statements for `flush`. Returns any work that it took beyond what its size implies.
   */
  take(frame: Frame, packs: PackWriter): Promise<number>;
  /** Returns the statements that commit the frames taken since the last call. */
  flush(packs: PackWriter): Promise<Sql[]>;
  /** The statements that end the import. */
  finish(): Promise<Sql[]>;
}

/**
 * The guard at the start of each of a job's batches. It aborts the batch if the job has been given up, or if another
 * request for the same import, such as a client's retry, has committed a step meanwhile.
 */
export function requireJobUnchanged({ id, position }: Job): Sql {
  return guard(
    "import-at-position",
    sql`(SELECT position = ${position} AND request IS NOT NULL FROM imports WHERE id = ${id})`,
  );
}

/**
 * Reads what the job has written so far, under its guard. Without the guard, rows that another request for the same
 * import has just written would look like repeats in the archive.
 */
export function readGuarded<Named extends Queries>(job: Job, queries: Named): Promise<Rows<Named>> {
  return job.context.db.writeRepeatable([requireJobUnchanged(job)], queries);
}

/** Runs `query` over rows that travel as JSON, once for each group that fits a parameter, and returns all that it found. */
export async function lookUp<Column extends string, Found>(
  job: Job,
  columns: readonly Column[],
  rows: readonly JsonRow<Column>[],
  query: (group: Sql) => Sql<Found>,
): Promise<Found[]> {
  const queries = Object.fromEntries(jsonRowsInGroups(columns, rows).map((group, index) => [index, query(group)]));
  return rows.length === 0 ? [] : Object.values(await readGuarded(job, queries)).flat();
}

export function sessionAt({ progress }: Job, number: number): JobSession {
  const session = progress.sessions[number];
  if (!session) throw invalid(`it names its session ${number} before giving it`);
  return session;
}

/**
 * The name that one of the archive's sessions gets in this database. An owner's session names must be unique, so when
 * the first session is renamed, its sub-sessions are too: `run/1` and `helper` under `run` become `copy/1` and
 * `copy/helper`.
 */
export function importedName({ query, progress }: Pick<Job, "query" | "progress">, name: string): string {
  const from = progress.manifest.session;
  const to = query.session ?? from;
  if (to === from) return name;
  const rest = name.slice(from.length);
  const renamed = name.startsWith(from) && !/^[\p{L}\p{N}]/u.test(rest) ? to + rest : `${to}/${name}`;
  if (Name.safeParse(renamed).success) return renamed;
  throw new ApiError(
    "BAD_REQUEST",
    `The sub-session ${quote(name)} cannot be renamed ${quote(renamed)}: a name has at most ${LIMITS.nameCharacters} characters`,
  );
}

export function nameTaken(name: string, why: string): ApiError {
  return new ApiError("CONFLICT", `The session ${quote(name)} ${why}`, {
    hint: "Import under another name, with ?session=, or delete the session first.",
    details: { session: name },
  });
}
