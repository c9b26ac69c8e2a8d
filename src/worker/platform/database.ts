import { ApiError } from "../../protocol/errors.js";
import { type Fence, fenceReportIn } from "./fences.js";
import { failedGuardIn, REQUEST_IS_NEW } from "./guards.js";
import { backOff, type Platform } from "./platform.js";
import { bindingOf, type Env } from "./settings.js";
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

/** What all the `Database` objects of one invocation share. */
export interface Connections {
  env: Env;
  platform: Platform;
  /** By database, its size as of the isolate's last call to it. */
  sizes: Map<number, number>;
  /** D1 limits the calls of an invocation, whichever databases they go to. */
  calls: number;
  failedGuards: Set<string>;
}

/** The Worker's only way to D1. Every call is a batch, which is one transaction with one consistent view. */
export class Database {
  readonly connections: Connections;
  /** The database that calls go to. It changes if the fence sends them on. */
  number: number;
  /** Checked first in every batch. */
  fence: Fence | undefined;

  constructor(connections: Connections, number: number, fence?: Fence) {
    this.connections = connections;
    this.number = number;
    this.fence = fence;
  }

  /** The invocation's calls so far, for budgets and the log. */
  get calls(): number {
    return this.connections.calls;
  }

  /** The names of the guards and constraints that have aborted a batch of the invocation, for the log. */
  get failedGuards(): Set<string> {
    return this.connections.failedGuards;
  }

  /** The size of the database, as of the isolate's last call. */
  get bytes(): number {
    return this.connections.sizes.get(this.number) ?? 0;
  }

  /** Runs queries that change nothing, and tries again after a passing fault. */
  read<Named extends Queries>(queries: Named): Promise<Rows<Named>> {
    return this.retryOnFault(() => this.run([], queries, { writes: false }));
  }

  async all<Row>(query: Sql<Row>): Promise<Row[]> {
    return (await this.read({ query })).query;
  }

  async first<Row>(query: Sql<Row>): Promise<Row | undefined> {
    return (await this.all(query))[0];
  }

  /** Runs the statements and then the queries in one transaction. It is not tried again after a fault. */
  write<Named extends Queries>(statements: (Sql | false | undefined)[], queries = {} as Named): Promise<Rows<Named>> {
    return this.run(statements, queries, { writes: true });
  }

  /** Like `write`, but tried again after a fault. Only for a batch that does no harm if it is committed twice. */
  writeRepeatable<Named extends Queries>(
    statements: (Sql | false | undefined)[],
    queries = {} as Named,
  ): Promise<Rows<Named>> {
    return this.retryOnFault(() => this.write(statements, queries));
  }

  private async retryOnFault<Result>(call: () => Promise<Result>): Promise<Result> {
    for (let attempt = 1; ; attempt++) {
      try {
        return await call();
      } catch (error) {
        if (!(error instanceof DatabaseFault) || attempt === 3) throw error;
        await backOff(this.connections.platform, attempt, 20);
      }
    }
  }

  private async run<Named extends Queries>(
    statements: (Sql | false | undefined)[],
    queries: Named,
    { writes }: { writes: boolean },
  ): Promise<Rows<Named>> {
    const named = Object.entries(queries).filter(([, query]) => query);
    const batch = [...statements, ...named.map(([, query]) => query)].filter((statement) => !!statement);
    const results = batch.length > 0 ? await this.send(batch, writes) : [];
    return Object.fromEntries([
      ...Object.keys(queries).map((name) => [name, []]),
      ...named.map(([name], index) => [name, results.at(index - named.length)?.results]),
    ]);
  }

  /** A batch that the fence stops has changed nothing, so it can be sent on as it is. */
  protected async send(batch: Sql[], writes: boolean, hops = 0): Promise<D1Result[]> {
    const { connections, number, fence } = this;
    const d1 = bindingOf(connections.env, number);
    if (!d1) throw new ApiError("UNAVAILABLE", `This Worker is not bound to database ${number}`);
    const statements = fence ? [fence.statement(writes), ...batch] : batch;
    const prepared = statements.map(compile).map(({ text, params }) => d1.prepare(text).bind(...params));
    connections.calls++;
    try {
      const results = await d1.batch(prepared);
      connections.sizes.set(number, results.at(-1)?.meta.size_after ?? this.bytes);
      fence?.passed?.(results[0]?.results[0]);
      return results;
    } catch (error) {
      const report = fence && fenceReportIn(String(error));
      if (report) {
        this.number = fence.stopped(report, hops);
        return this.send(batch, writes, hops + 1);
      }
      const failedGuard = failedGuardIn(String(error));
      if (failedGuard) {
        this.failedGuards.add(failedGuard);
        if (failedGuard === REQUEST_IS_NEW) throw new ApiError("UNAVAILABLE", "The request has been done before");
        throw new WriteConflict(error);
      }
      this.number = (await fence?.findDetour?.(number)) ?? this.number;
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
