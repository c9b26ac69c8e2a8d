import { ApiError } from "../../protocol/errors.js";
import { failedGuardIn, REQUEST_IS_NEW } from "./guards.js";
import { backOff, type Platform } from "./platform.js";
import { compile, type Sql } from "./sql.js";

export type Queries = Record<string, Sql | undefined>;
/** The rows of each query, by its name. A query that was left out has none. */
export type Rows<Named extends Queries> = { [Name in keyof Named]-?: NonNullable<Named[Name]>["row"][] };

/** A guard or a constraint aborted a batch, because another request changed what the batch relied on. */
export class WriteConflict extends ApiError {
  constructor(cause?: unknown) {
    super("UNAVAILABLE", "Another request changed the same data at the same moment", { hint: "Try again." }, cause);
  }
}

/** D1 failed in a way that may pass. If the call was a write, it may or may not have been committed. */
export class DatabaseFault extends ApiError {
  constructor(cause: unknown) {
    super("UNAVAILABLE", "The database did not answer", { hint: "Try again." }, cause);
  }
}

/** The database has no room for more. */
export class StorageFull extends ApiError {
  constructor(cause?: unknown) {
    const hint = "Delete checkpoints or sessions, or shorten their retention. The room is free once the sweep has run.";
    super("STORAGE_FULL", "The server's database is full", { hint }, cause);
  }
}

const OVERLOADED = /overloaded|exceeded (timeout|its)/;
const DAILY_LIMIT = /free tier daily/;
const FULL = /maximum (DB size|account storage)|SQLITE_FULL|database or disk is full/i;
/** The invocation has made all the calls that it may, or a result is too large. The same call would fail again. */
const TOO_MUCH =
  /too many (API requests|subrequests|queries)|(result|response).*(too (large|big)|exceed)|exceed.*(result|response)/i;
/**
 * Errors that mean a mistake in a statement, which no retry can cure. Cloudflare gives no complete list of the faults
 * that pass, so every other error is taken for one.
 */
const MISTAKE = /SQLITE_(ERROR|TOOBIG|MISMATCH|CONSTRAINT|RANGE|AUTH)|D1_TYPE_ERROR|Wrong number of parameter/;

/** The Worker's only way to D1. Every call is a batch, which is one transaction with one consistent view. */
export class Database {
  /** Calls made so far, for budgets and the log. */
  calls = 0;
  /** The names of the guards and constraints that have aborted a batch, for the log. */
  readonly failedGuards = new Set<string>();
  private readonly d1: D1Database;
  private readonly platform: Platform;
  private readonly size: { bytes: number };

  /** Each call records the size of the database in `size`, which the requests of an isolate share. */
  constructor(d1: D1Database, platform: Platform, size = { bytes: 0 }) {
    this.d1 = d1;
    this.platform = platform;
    this.size = size;
  }

  /** The size of the database, as of the isolate's last call. */
  get bytes(): number {
    return this.size.bytes;
  }

  /** Runs queries, and tries again after a passing fault. */
  read<Named extends Queries>(queries: Named): Promise<Rows<Named>> {
    return this.writeRepeatable([], queries);
  }

  async all<Row>(query: Sql<Row>): Promise<Row[]> {
    return (await this.read({ query })).query;
  }

  async first<Row>(query: Sql<Row>): Promise<Row | undefined> {
    return (await this.all(query))[0];
  }

  /** Runs the statements and then the queries in one transaction. It is not tried again after a fault. */
  async write<Named extends Queries>(
    statements: (Sql | false | undefined)[],
    queries = {} as Named,
  ): Promise<Rows<Named>> {
    const named = Object.entries(queries).filter(([, query]) => query);
    const batch = [...statements, ...named.map(([, query]) => query)].filter((statement) => !!statement);
    const results = batch.length > 0 ? (await this.send(batch)).slice(batch.length - named.length) : [];
    return Object.fromEntries([
      ...Object.keys(queries).map((name) => [name, []]),
      ...named.map(([name], index) => [name, results[index]?.results]),
    ]);
  }

  /** Like `write`, but tried again after a fault. Only for a batch that does no harm if it is committed twice. */
  async writeRepeatable<Named extends Queries>(
    statements: (Sql | false | undefined)[],
    queries = {} as Named,
  ): Promise<Rows<Named>> {
    for (let attempt = 1; ; attempt++) {
      try {
        return await this.write(statements, queries);
      } catch (error) {
        if (!(error instanceof DatabaseFault) || attempt === 3) throw error;
        await backOff(this.platform, attempt, 20);
      }
    }
  }

  private async send(batch: Sql[]): Promise<D1Result[]> {
    const prepared = batch.map(compile).map(({ text, params }) => this.d1.prepare(text).bind(...params));
    this.calls++;
    try {
      const results = await this.d1.batch(prepared);
      this.size.bytes = results.at(-1)?.meta.size_after ?? this.bytes;
      return results;
    } catch (error) {
      const message = String(error);
      const failedGuard = failedGuardIn(message);
      if (failedGuard) {
        this.failedGuards.add(failedGuard);
        if (failedGuard === REQUEST_IS_NEW) throw new ApiError("UNAVAILABLE", "The request has been done before");
        throw new WriteConflict(error);
      }
      throw classify(error);
    }
  }
}

/** Only a `DatabaseFault` is tried again. */
function classify(error: unknown): unknown {
  const message = String(error);
  if (FULL.test(message)) return new StorageFull(error);
  if (DAILY_LIMIT.test(message))
    return new ApiError("UNAVAILABLE", "The database has reached a limit of its plan", {}, error);
  if (TOO_MUCH.test(message)) {
    const hint = "Ask for less at once. On the Free plan, the operator must set CAIRN_SWEEP_QUERIES to 50.";
    return new ApiError(
      "INTERNAL_SERVER_ERROR",
      "The request needs more of the database than D1 allows",
      { hint },
      error,
    );
  }
  if (OVERLOADED.test(message)) return new ApiError("UNAVAILABLE", "The database is overloaded", {}, error);
  return MISTAKE.test(message) ? error : new DatabaseFault(error);
}
