import { LRUCache } from "lru-cache";
import { ApiError } from "../../protocol/errors.js";
import { MIB } from "../../protocol/limits.js";
import { Database } from "./database.js";
import { WaitsForMove } from "./fences.js";
import { randomText } from "./ids.js";
import { MemoryBudget, type MemoryUser, type Reservation } from "./memory.js";
import type { Platform } from "./platform.js";
import { type Env, readSettings, type Settings } from "./settings.js";

/** A request that came with an Idempotency-Key. */
export interface KeyedRequest {
  token: string;
  key: string;
  /** Null for the admin. */
  owner: number | null;
  /** A hash of what was asked. */
  fingerprint: string;
}

/** What all the requests of one isolate share. */
export interface Isolate {
  memory: MemoryBudget;
  databaseSizes: Map<number, number>;
  /** By owner, the database that it was last seen to have moved to. It may have moved on. */
  homes: LRUCache<number, number>;
  /** See `checkpoints/recent-sessions.ts`. Sizes are in bytes. */
  recentSessions: LRUCache<string, object>;
}

export function createIsolate(platform: Platform): Isolate {
  return {
    memory: new MemoryBudget(platform),
    databaseSizes: new Map(),
    homes: new LRUCache({ max: 10_000 }),
    recentSessions: new LRUCache({ maxSize: 8 * MIB, maxEntrySize: MIB }),
  };
}

/** What one request or one sweep works with. */
export interface Context extends Platform {
  readonly id: string;
  readonly env: Env;
  /** The first database, until the request's credential or owner has named its own. */
  readonly db: Database;
  /** Throws if a setting is wrong. */
  readonly settings: Settings;
  /** R2 calls made and block bytes encoded or decoded so far, for the sweep's budget and the log. */
  readonly spent: { objectCalls: number; blockBytes: number };
  /** Reserves memory for a large buffer. Throws a 503 if none comes free in time. */
  reserveMemory(bytes: number): Promise<Reservation>;
  /** What the memory budget knows of this request. */
  readonly memoryUser: MemoryUser;
  readonly recentSessions: Isolate["recentSessions"];
  readonly homes: Isolate["homes"];
  /** Set while a write with an Idempotency-Key is served, for `writeReceipt`. */
  keyedRequest?: KeyedRequest;
  /** Runs work after the response. It may never finish, so the sweep must be able to do it too. */
  defer(name: string, work: () => Promise<unknown>): void;
}

export function createContext(
  platform: Platform,
  { memory, databaseSizes, homes, recentSessions }: Isolate,
  env: Env,
  execution: Pick<ExecutionContext, "waitUntil">,
): Context {
  let settings: Settings | undefined;
  const context: Context = {
    ...platform,
    id: `req_${randomText(platform, 16)}`,
    env,
    db: new Database({ env, platform, sizes: databaseSizes, calls: 0, failedGuards: new Set() }, 1),
    get settings(): Settings {
      settings ??= readSettings(env);
      return settings;
    },
    spent: { objectCalls: 0, blockBytes: 0 },
    reserveMemory: (bytes) => memory.reserve(context.memoryUser, bytes),
    memoryUser: {},
    recentSessions,
    homes,
    defer: (name, work) => execution.waitUntil(work().catch((error) => logFailure(context, name, error))),
  };
  return context;
}

/** Reserves memory for as long as `work` runs. */
export async function withMemory<Result>(
  context: Context,
  bytes: number,
  work: (reservation: Reservation) => Promise<Result>,
): Promise<Result> {
  const reservation = await context.reserveMemory(bytes);
  try {
    return await work(reservation);
  } finally {
    reservation.release();
  }
}

export function describeFailure(error: unknown): string {
  if (error instanceof ApiError)
    return error.cause ? `${error.message}: ${describeFailure(error.cause)}` : error.message;
  return error instanceof Error ? (error.stack ?? error.message) : String(error);
}

/** Having to wait for a move is no failure. */
export function logFailure(context: Context, job: string, error: unknown): void {
  if (error instanceof WaitsForMove) return;
  context.log({ event: "failure", requestId: context.id, job, cause: describeFailure(error) });
}
