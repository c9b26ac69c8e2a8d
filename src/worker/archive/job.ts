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
import { invalid } from "./faults.js";
import type { Frame, Mark } from "./frames.js";
import type { Manifest } from "./records.js";

/** An import is given up, or forgotten, this long after its last step. */
export const IMPORT_LIFE = DAY;

export interface JobSession {
  id: number;
  /** 1 for the first. */
  depth: number;
  lastSequence: number;
}

/** All that a later request needs to go on. It is stored as JSON, in the batch of each step. */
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
  /** The session's number and the sequence of the last checkpoint. */
  last: [number, number];
}

export interface Job {
  id: number;
  context: Context;
  access: Access;
  query: ImportQuery;
  /** The offset that the stored progress has. */
  position: number;
  progress: Progress;
}

/** What a mode does with the frames that follow the manifest. */
export interface Importer {
  /** Takes a frame, whose statements then wait for `flush`. Returns the work that it took beyond its size, in bytes. */
  take(frame: Frame, packs: PackWriter): Promise<number>;
  flush(packs: PackWriter): Promise<Sql[]>;
  /** The statements that end the import. */
  finish(): Promise<Sql[]>;
}

/** Opens every batch of a job. It aborts if a twin request has got further, or the job has been given up. */
export function inStep({ id, position }: Job): Sql {
  return guard(
    "import-at-position",
    sql`(SELECT position = ${position} AND request IS NOT NULL FROM imports WHERE id = ${id})`,
  );
}

/** Reads what the job has written so far. A twin's rows must not be taken for a fault of the archive. */
export function readInStep<Named extends Queries>(job: Job, queries: Named): Promise<Rows<Named>> {
  return job.context.db.writeRepeatable([inStep(job)], queries);
}

/** Runs `query` over rows that travel as JSON, once for each group that fits a parameter, and returns all that it found. */
export async function lookUp<Column extends string, Found>(
  job: Job,
  columns: readonly Column[],
  rows: readonly JsonRow<Column>[],
  query: (group: Sql) => Sql<Found>,
): Promise<Found[]> {
  const queries = Object.fromEntries(jsonRowsInGroups(columns, rows).map((group, index) => [index, query(group)]));
  return rows.length === 0 ? [] : Object.values(await readInStep(job, queries)).flat();
}

export function sessionAt({ progress }: Job, number: number): JobSession {
  const session = progress.sessions[number];
  if (!session) throw invalid(`it names its session ${number} before giving it`);
  return session;
}

/**
 * A session's name here. Names are unique to an owner, so a new name for the first is passed on to its
 * sub-sessions: `run/1` and `helper` under `run` become `copy/1` and `copy/helper`.
 */
export function nameHere({ query, progress }: Pick<Job, "query" | "progress">, name: string): string {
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
