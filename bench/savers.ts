import { execSync } from "node:child_process";
import { randomBytes } from "node:crypto";
import { existsSync, readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { pathToFileURL } from "node:url";
import type { BaseCheckpointSaver } from "@langchain/langgraph-checkpoint";
import { CairnSaver } from "../src/adapters/langgraph/index.js";
import type { TestServer } from "../test/harness/server.js";
import { withFolder } from "./folder.js";
import { growthOf, meteredClient } from "./measures.js";
import { withPostgres } from "./postgres.js";
import type { Settings } from "./report.js";
import { withCairn } from "./servers.js";

/** An empty store, and the means to measure it. */
export interface Store {
  /** Absent for a store in this process. */
  url?: string;
  /** A new saver, which remembers nothing, and reaches the store by this URL. */
  open(url?: string): BaseCheckpointSaver;
  /** The bytes that some work adds, once the store has tidied up. */
  growth(work: () => Promise<void>): Promise<number>;
  sent?: { requests: number; bytes: number };
}

type Work = (store: Store) => Promise<void>;

const INSTALLED = "bench/node_modules/.installed";

/** Installs the other savers, and loads them. Tests need no `optimised` SQLite, which takes minutes to compile. */
export async function peers({ optimised = true } = {}) {
  const lockfile = readFileSync("bench/package-lock.json", "utf8");
  const wanted = optimised ? lockfile : `${lockfile}unoptimised`;
  if (!existsSync(INSTALLED) || ![lockfile, wanted].includes(readFileSync(INSTALLED, "utf8"))) {
    const env = { ...process.env, ...(!optimised && { CFLAGS: "-O0", CXXFLAGS: "-O0", JOBS: "max" }) };
    execSync("npm ci --no-audit --no-fund", { cwd: "bench", env, stdio: ["ignore", 2, 2] });
    writeFileSync(INSTALLED, wanted);
  }
  return import(pathToFileURL("bench/peers.mjs").href);
}

export async function cairnStore(server: TestServer): Promise<Store> {
  const { options, sent } = await meteredClient(server);
  return {
    url: server.url,
    sent,
    open: (url = server.url) => new CairnSaver({ ...options, url }),
    growth: async (work) => (await growthOf(server, () => work().then(() => server.sweep()))).total,
  };
}

function growthBy(size: () => number | Promise<number>): Store["growth"] {
  return async (work) => {
    const before = await size();
    await work();
    return (await size()) - before;
  };
}

async function sqlite(work: Work): Promise<void> {
  const { SqliteSaver } = await peers();
  await withFolder(async (folder) => {
    const saver = SqliteSaver.fromConnString(join(folder, "checkpoints.sqlite"));
    const pragma = (name: string): number => saver.db.pragma(name, { simple: true });
    const size = (): number => (pragma("page_count") - pragma("freelist_count")) * pragma("page_size");
    try {
      saver.setup();
      await work({ open: () => new SqliteSaver(saver.db), growth: growthBy(size) });
    } finally {
      saver.db.close();
    }
  });
}

async function postgres(work: Work, { postgresUrl }: Pick<Settings, "postgresUrl">): Promise<void> {
  if (!postgresUrl) return withPostgres((url) => postgres(work, { postgresUrl: url }));
  const { PostgresSaver, pg } = await peers();
  const schema = `cairn_bench_${randomBytes(4).toString("hex")}`;
  const pools = [];
  const open = (connectionString = postgresUrl) => {
    // The delaying proxy cuts its idle connections when it closes.
    pools.push(new pg.Pool({ connectionString }).on("error", () => {}));
    return new PostgresSaver(pools.at(-1), undefined, { schema });
  };
  const size = async (): Promise<number> => {
    const { rows } = await pools[0].query(
      "SELECT sum(pg_total_relation_size(relid)) AS bytes FROM pg_stat_user_tables WHERE schemaname = $1",
      [schema],
    );
    return Number(rows[0].bytes);
  };
  try {
    await open().setup();
    await work({ url: postgresUrl, open, growth: growthBy(size) });
  } finally {
    await pools[0].query(`DROP SCHEMA IF EXISTS ${schema} CASCADE`);
    await Promise.all(pools.map((pool) => pool.end()));
  }
}

export interface Saver {
  title: string;
  /** Whether the graph is rewritten for `DeltaChannel`. */
  delta?: boolean;
  withStore(work: Work, settings: Settings): Promise<void>;
}

export const SAVERS: Record<string, Saver> = {
  cairn: { title: "Cairn", withStore: (work) => withCairn(async (server) => work(await cairnStore(server))) },
  sqlite: { title: "SQLite", withStore: sqlite },
  "sqlite-delta": { title: "SQLite with `DeltaChannel`", delta: true, withStore: sqlite },
  postgres: { title: "Postgres", withStore: postgres },
  "postgres-delta": { title: "Postgres with `DeltaChannel`", delta: true, withStore: postgres },
};
