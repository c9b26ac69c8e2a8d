import { ApiError } from "../../protocol/errors.js";
import { LIMITS } from "../../protocol/limits.js";

export interface Env {
  /** The first database. Any others are `DB_2`, `DB_3` and so on. */
  DB: D1Database;
  [database: `DB_${number}`]: D1Database | undefined;
  BUCKET: R2Bucket;
  ASSETS?: Fetcher;
  RATE_LIMIT?: RateLimit;
  /** This same Worker. The deploy adds the binding, for the cron. */
  SELF?: Fetcher;
  VERSION?: WorkerVersionMetadata;
  CAIRN_ADMIN_TOKEN?: string;
  CAIRN_RETENTION_DAYS?: string | number;
  CAIRN_GC_GRACE_SECONDS?: string | number;
  CAIRN_ENCRYPTION_KEYS?: string;
  CAIRN_SWEEP_QUERIES?: string | number;
  CAIRN_DATABASE_ID?: string;
  CAIRN_RESTORING?: string;
  CAIRN_DATABASE_BYTES?: string | number;
}

export interface Settings {
  adminToken: string | undefined;
  retentionSeconds: number;
  graceSeconds: number;
  /** The encryption keys, by id. */
  keys: Map<string, Uint8Array>;
  /** The id of the key that new blocks are encrypted with, or "" for none. */
  writeKey: string;
  sweepQueries: number;
  /** The numbers of the databases: 1, 2 and so on. */
  databases: number[];
  /** Which databases the Worker is bound to, in that order, if the deploy said so. */
  databaseIds: string[];
  restoring: boolean;
  /** The size at which a database refuses to grow. */
  databaseBytes: number;
}

/** D1's Time Travel reaches back 30 days, and a database rewound that far must still find its packs. */
const DEFAULT_GRACE_SECONDS = 31 * 86_400;
/** What D1 allows on the Paid plan: queries in one invocation, and the size of a database. */
const D1_QUERIES = 1000;
const D1_BYTES = 10e9;

/**
 * Throws if a setting is wrong, which stops the service. Falling back to a default could expire data or store it
 * unencrypted.
 */
export function readSettings(env: Env): Settings {
  const keys = readKeys(env.CAIRN_ENCRYPTION_KEYS ?? "");
  const days = readNumber("CAIRN_RETENTION_DAYS", env.CAIRN_RETENTION_DAYS, 30, 0.00001, LIMITS.seconds / 86_400);
  return {
    adminToken: env.CAIRN_ADMIN_TOKEN?.trim() || undefined,
    retentionSeconds: Math.round(days * 86_400),
    graceSeconds: readNumber(
      "CAIRN_GC_GRACE_SECONDS",
      env.CAIRN_GC_GRACE_SECONDS,
      DEFAULT_GRACE_SECONDS,
      0,
      LIMITS.seconds,
    ),
    databases: boundDatabases(env),
    databaseIds: env.CAIRN_DATABASE_ID?.split(",") ?? [],
    restoring: Boolean(env.CAIRN_RESTORING),
    keys,
    writeKey: keys.keys().next().value ?? "",
    sweepQueries: Math.min(
      D1_QUERIES,
      readNumber("CAIRN_SWEEP_QUERIES", env.CAIRN_SWEEP_QUERIES, D1_QUERIES, 50, 10_000),
    ),
    databaseBytes: readNumber("CAIRN_DATABASE_BYTES", env.CAIRN_DATABASE_BYTES, D1_BYTES, 1, Number.MAX_SAFE_INTEGER),
  };
}

export const bindingOf = (env: Env, database: number): D1Database | undefined =>
  database === 1 ? env.DB : env[`DB_${database}`];

function boundDatabases(env: Env): number[] {
  const numbers = [1];
  while (bindingOf(env, numbers.length + 1)) numbers.push(numbers.length + 1);
  if (numbers.length > LIMITS.databases) throw wrong(`it is bound to more than ${LIMITS.databases} databases`);
  return numbers;
}

function wrong(message: string): ApiError {
  return new ApiError("UNAVAILABLE", `The server is set up wrongly: ${message}`, { details: { reason: "settings" } });
}

function readNumber(
  name: string,
  text: string | number | undefined,
  fallback: number,
  least: number,
  most: number,
): number {
  if (String(text ?? "").trim() === "") return fallback;
  const value = Number(text);
  if (value >= least && value <= most) return value;
  throw wrong(`${name} must be a number from ${least} to ${most}`);
}

function readKeys(text: string): Map<string, Uint8Array> {
  const keys = new Map<string, Uint8Array>();
  for (const entry of text.split(",").filter((item) => item.trim() !== "")) {
    const [, id, base64] = /^\s*([\w.-]{1,32}):([\w+/-]{43}=?)\s*$/.exec(entry) ?? [];
    if (!id || !base64) {
      throw wrong(
        `entry ${keys.size + 1} of CAIRN_ENCRYPTION_KEYS must be ID:BASE64, with an id of up to 32 letters and digits and a key of 32 bytes`,
      );
    }
    if (keys.has(id)) throw wrong(`CAIRN_ENCRYPTION_KEYS has the id ${id} twice`);
    keys.set(id, Buffer.from(base64, "base64"));
  }
  return keys;
}
