import { dirname, join, resolve } from "node:path";
import { Cairn } from "../../client/index.js";
import { CliError, hasCode } from "../base/errors.js";
import { keepDatabaseCount, lockDataFolder, readOrCreateAdminToken } from "./data-folder.js";
import type { Runtime, RuntimeOptions } from "./runtime.js";
import { copyWindow, type Effect, planShorterWindow, READ_WINDOW, sumEffects } from "./shorten-window.mjs";

export interface ServeOptions {
  port: number;
  host: string;
  data: string;
  /** How many databases to have. The default is as many as there are. */
  databases?: number;
  /** Called once, when the server answers requests. */
  onStarted(started: Started): void;
  /** Takes each line that the Worker logs. */
  onLog(line: string): void;
}

export interface Started {
  url: string;
  data: string;
  /** The first owner's token. It is known only at the first start, because the server stores only its hash. */
  token?: string;
  /** A link that signs in to the timeline page. */
  timeline?: string;
}

const SETTINGS = [
  "CAIRN_RETENTION_DAYS",
  "CAIRN_GC_GRACE_SECONDS",
  "CAIRN_ENCRYPTION_KEYS",
  "CAIRN_SWEEP_QUERIES",
  "CAIRN_DATABASE_BYTES",
  "CAIRN_RESTORING",
];
/**
 * The grace period before garbage is deleted. A local database has no Time Travel, so it only has to outlast a read.
 */
const LOCAL_GRACE_SECONDS = "3600";
const CRON_MILLISECONDS = 60_000;
const FIRST_OWNER = "local";

/** Runs the Worker until the process is told to stop. */
export async function serve({ port, host, onStarted, onLog, ...options }: ServeOptions): Promise<void> {
  const data = resolve(options.data);
  await lockDataFolder(data);
  const databases = await keepDatabaseCount(data, options.databases);
  const given = SETTINGS.flatMap((name) => (process.env[name] ? [[name, process.env[name]]] : []));
  const adminToken = process.env.CAIRN_ADMIN_TOKEN?.trim() || (await readOrCreateAdminToken(data));
  const settings = {
    CAIRN_GC_GRACE_SECONDS: LOCAL_GRACE_SECONDS,
    // Only the disk limits a local database.
    CAIRN_DATABASE_BYTES: String(Number.MAX_SAFE_INTEGER),
    ...Object.fromEntries(given),
    CAIRN_ADMIN_TOKEN: adminToken,
  };
  // This runs from the bundle in dist/.
  const root = dirname(import.meta.dirname);
  // The Worker's event lines are dropped until the start is reported, because those of the start's own requests would
  // bury it.
  let quiet = true;
  const log = (line: string): void => void (quiet && line.startsWith('{"event"') ? undefined : onLog(line));
  const script = join(root, "dist", "worker.js");
  const runtime = await start({ root, script, host, port, data, databases, settings, log });
  try {
    await requireHealthy(runtime.url);
    if (databases > 1) await shareWindow(runtime);
    await shortenWindow(runtime, onLog);
    onStarted({ url: runtime.url, data, ...(await signIn(runtime.url, adminToken)) });
    setTimeout(() => {
      quiet = false;
    }, 0);
    for (;;) {
      await new Promise((done) => setTimeout(done, CRON_MILLISECONDS));
      await runtime
        .cron()
        .catch((error: Error) => log(JSON.stringify({ event: "failure", job: "cron", cause: error.message })));
    }
  } finally {
    await runtime.miniflare.dispose();
  }
}

async function start(options: RuntimeOptions): Promise<Runtime> {
  try {
    return await (await import("./runtime.js")).startRuntime(options);
  } catch (error) {
    if (hasCode(error, "MODULE_NOT_FOUND")) {
      const hint = "Install the package again without --omit=optional.";
      throw new CliError("FAILED", "The local server needs miniflare, which is not installed", hint, error);
    }
    if (!hasCode(error, "ERR_ADDRESS_IN_USE") && !/address already in use/i.test(String(error))) throw error;
    throw new CliError("FAILED", `Port ${options.port} of ${options.host} is in use`, "Give another --port.", error);
  }
}

async function shareWindow(runtime: Runtime): Promise<void> {
  const [first, ...others] = await runtime.databases();
  const window = await first?.prepare(READ_WINDOW).first<{ seconds: number }>();
  if (window) for (const db of others) await db.prepare(copyWindow(window)).run();
}

/** Without CAIRN_RETENTION_DAYS the window is never shortened, so a start that forgets the variable deletes nothing. */
async function shortenWindow(runtime: Runtime, say: (line: string) => void): Promise<void> {
  const plan = planShorterWindow(process.env.CAIRN_RETENTION_DAYS, Date.now());
  if (!plan) return;
  const databases = await runtime.databases();
  const effects = await Promise.all(databases.map((db) => db.prepare(plan.measure).first<Effect>()));
  for (const line of plan.describe(sumEffects(effects))) say(line);
  for (const db of databases.filter((_, index) => effects[index]))
    await db.batch(plan.apply.map((statement) => db.prepare(statement)));
}

async function requireHealthy(url: string): Promise<void> {
  const response = await fetch(`${url}/health`);
  const body = (await response.json()) as { error?: { message: string } };
  if (body.error) throw new CliError("USAGE", body.error.message);
}

/**
 * Creates the first owner and its token if there is none. The timeline link gets a one-day token of its own, because a
 * browser keeps the link in its history.
 */
async function signIn(url: string, adminToken: string): Promise<Pick<Started, "token" | "timeline">> {
  // The server is this process, so the token stays on the machine whichever address it listens on.
  const { owners } = new Cairn({ url, token: adminToken, allowHttp: true }).admin;
  const found = await owners.list({ order: "asc", limit: 1 }).first();
  if (found && found.name !== FIRST_OWNER) return {};
  const { owner, token } = found ? { owner: found, token: undefined } : await owners.create({ name: FIRST_OWNER });
  const link = await owners.createToken(owner.id, { name: "timeline link", ttlSeconds: 86_400 });
  return { token, timeline: `${url}/#token=${link.token}` };
}
