import { mkdir, readFile, realpath } from "node:fs/promises";
import { extname, join, relative } from "node:path";
import * as library from "miniflare";
import { kCurrentWorker, Miniflare, type MiniflareOptions, Response } from "miniflare";
import { type D1, migrate } from "./migrate.js";

export interface RuntimeOptions {
  /** The package's folder, which has `migrations` and `dist`. */
  root: string;
  /** The bundled Worker. */
  script: string;
  host: string;
  port: number;
  data: string;
  settings: Record<string, string>;
  /** Takes each line that the Worker logs. */
  log(line: string): void;
  inspectorPort?: number;
  /** How many databases to bind. */
  databases?: number;
  /** The requests that one token may make in 10 seconds. */
  rateLimit?: number;
  /**
   * Skips the migrations, for data that is known to be up to date. Checking takes miniflare longer than starting does.
   */
  migrated?: boolean;
  /** Binds the Worker to itself, as a deploy does, so that each database is swept through a request. */
  bindsSelf?: boolean;
}

export interface Runtime {
  url: string;
  miniflare: Miniflare;
  /** The first comes first. */
  databases(): Promise<D1[]>;
  /** Fires the cron trigger once. */
  cron(): Promise<void>;
}

/** As in wrangler.toml. */
const COMPATIBILITY = {
  compatibilityDate: "2026-04-26",
  compatibilityFlags: ["nodejs_compat", "enable_request_signal"],
};

/** Higher than in wrangler.toml, since here no network slows down agents that share a token. */
const LOCAL_RATE_LIMIT = 50_000;

const ASSET_TYPES: Record<string, string> = {
  ".html": "text/html; charset=utf-8",
  ".js": "text/javascript; charset=utf-8",
  ".css": "text/css; charset=utf-8",
  ".svg": "image/svg+xml",
  ".png": "image/png",
};

/** Serves the page's files in place of Cloudflare's static assets. Miniflare's own would add a hop to every request. */
async function serveAsset(folder: string, url: string): Promise<Response> {
  const { pathname } = new URL(url);
  const bytes = /^(\/[\w-][\w.-]*)+$/.test(pathname) && (await readFile(join(folder, pathname)).catch(() => undefined));
  if (!bytes) return new Response(null, { status: 404 });
  return new Response(bytes, {
    headers: { "content-type": ASSET_TYPES[extname(pathname)] ?? "application/octet-stream" },
  });
}

/**
 * Names a local database by where it lies, as seen from its bucket. A data folder keeps that name when it is moved or
 * copied whole, but a second database that is linked to the same bucket has another.
 */
async function databaseId(data: string): Promise<string> {
  const locate = async (name: string): Promise<string> => {
    await mkdir(join(data, name), { recursive: true });
    return realpath(join(data, name));
  };
  return relative(await locate("r2"), await locate("d1"))
    .replaceAll("\\", "/")
    .replaceAll(",", "%2C");
}

/** Starts miniflare 4 or 5 from version 4's options. Both keep D1 and R2 in the folders `d1` and `r2` of `data`. */
function newMiniflare(options: MiniflareOptions, data: string): Miniflare {
  const { convertV4MiniflareOptions: convert } = library as {
    convertV4MiniflareOptions?(options: object): MiniflareOptions;
  };
  return new Miniflare(
    convert
      ? convert({ ...options, resourcePersistencePath: data })
      : { ...options, d1Persist: join(data, "d1"), r2Persist: join(data, "r2") },
  );
}

/** Runs the real Worker on workerd, with D1 and R2 kept under the data folder, and migrated. */
export async function startRuntime({
  root,
  script,
  host,
  port,
  data,
  settings,
  log,
  inspectorPort,
  rateLimit = LOCAL_RATE_LIMIT,
  migrated = false,
  databases: count = 1,
  bindsSelf = count > 1,
}: RuntimeOptions): Promise<Runtime> {
  // Only miniflare 5 has `namespace_id`, and requires it.
  const limiter = { namespace_id: "1", simple: { limit: rateLimit, period: 10 as const } };
  const suffixes = Array.from({ length: count }, (_, index) => (index === 0 ? "" : `_${index + 1}`));
  const firstId = await databaseId(data);
  const options: MiniflareOptions = {
    ...COMPATIBILITY,
    modules: [{ type: "ESModule", path: "worker.js", contents: await readFile(script, "utf8") }],
    host,
    port,
    inspectorPort,
    // Otherwise miniflare asks Cloudflare where this machine is.
    cf: false,
    bindings: { CAIRN_DATABASE_ID: suffixes.map((suffix) => firstId + suffix).join(), ...settings },
    d1Databases: Object.fromEntries(suffixes.map((suffix) => [`DB${suffix}`, `cairn${suffix}`])),
    r2Buckets: { BUCKET: "cairn" },
    ratelimits: { RATE_LIMIT: limiter },
    serviceBindings: {
      ASSETS: (request: { url: string }) => serveAsset(join(root, "dist", "web"), request.url),
      ...(bindsSelf && { SELF: kCurrentWorker }),
    },
    handleStructuredLogs: ({ message }: { message: string }) => {
      for (const line of message.split("\n")) log(line);
    },
  };
  const miniflare = newMiniflare(options, data);
  try {
    const { origin } = await miniflare.ready;
    const databases = (): Promise<D1[]> =>
      Promise.all(suffixes.map((suffix) => miniflare.getD1Database(`DB${suffix}`)));
    for (const database of migrated ? [] : await databases()) await migrate(database, join(root, "migrations"));
    const cron = async (): Promise<void> => {
      const worker = (await miniflare.getWorker()) as unknown as {
        scheduled(options: object): Promise<{ outcome: string }>;
      };
      const { outcome } = await worker.scheduled({ cron: "* * * * *" });
      if (outcome !== "ok") throw new Error(`The sweep ended with the outcome "${outcome}"`);
    };
    return { url: origin, miniflare, databases, cron };
  } catch (error) {
    await miniflare.dispose().catch(() => undefined);
    throw error;
  }
}
