import { cp, mkdtemp, rm } from "node:fs/promises";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { afterAll, afterEach, beforeAll, expect } from "vitest";
import { type Runtime, startRuntime } from "../../src/cli/server/runtime.js";
import { planShorterWindow } from "../../src/cli/server/shorten-window.mjs";
import { DATABASES_IN_EMPTY_STORE, EMPTY_STORE, TEST_WORKER } from "./build.js";
import { httpClient } from "./client.js";

export const ADMIN_TOKEN = "test-admin-token";

/** Which storage calls to disturb: those that fit, after `skip` of them, `times` times (default once). */
export interface Fault {
  /** fail: it does not happen. lose: it happens, and its reply is lost. pause: it waits until the faults are set again. */
  mode?: "fail" | "lose" | "pause";
  store?: "d1" | "r2";
  op?: string;
  writes?: boolean;
  database?: number;
  /** The name of a guard or of a named statement in its batch. */
  name?: string;
  /** Text in its R2 key. */
  match?: string;
  skip?: number;
  times?: number;
  message?: string;
}

/** The real Worker on real workerd, D1 and R2, behind the wrapper that refuses what production would. */
export class TestServer {
  url = "";
  data = "";
  runtime: Runtime;
  readonly adminToken = ADMIN_TOKEN;
  readonly admin = this.client(ADMIN_TOKEN);
  /** What workerd itself printed. */
  readonly output: string[] = [];
  readonly settings: Record<string, string>;

  /** How many databases the next start binds. */
  databases: number;

  constructor(settings = {}, { databases = 1 } = {}) {
    this.databases = databases;
    this.settings = { CAIRN_ADMIN_TOKEN: ADMIN_TOKEN, CAIRN_GC_GRACE_SECONDS: "0", ...settings };
  }

  /** `options` overrides those of the runtime, such as its `script`. */
  async start(options = {}) {
    const isNew = this.data === "";
    if (isNew) {
      this.data = await mkdtemp(join(tmpdir(), "cairn-test-"));
      await cp(EMPTY_STORE, this.data, { recursive: true });
    }
    const { data, settings } = this;
    const log = (line) => this.output.push(line);
    this.runtime = await startRuntime({
      root: ".",
      script: TEST_WORKER,
      host: "127.0.0.1",
      port: 0,
      data,
      settings,
      log,
      databases: this.databases,
      migrated: isNew && this.databases <= DATABASES_IN_EMPTY_STORE,
      ...options,
    });
    this.url = this.runtime.url;
    return this;
  }

  /** Keeps the data. The port and the clock are new. */
  async restart() {
    await this.runtime.miniflare.dispose();
    await this.start();
  }

  async stop() {
    await this.runtime?.miniflare.dispose();
    await rm(this.data, { recursive: true, force: true });
  }

  client(token?: string) {
    return httpClient(() => this.url, token);
  }

  /** A new owner: its `id`, its `token`, and an HTTP client that uses it. */
  async newOwner(options = {}) {
    const { owner, token } = await this.admin.ok("POST", "/v1/admin/owners", { name: "test", ...options });
    return { ...this.client(token), id: owner.id, owner, token };
  }

  /** Runs the admin's sweep until no work is left, and returns the sums of its counts. */
  async sweep() {
    await this.idle();
    const sums = {};
    for (let run = 0; run < 100; run++) {
      const report = await this.admin.ok("POST", "/v1/admin/sweep");
      for (const [name, count] of Object.entries(report))
        if (typeof count === "number") sums[name] = (sums[name] ?? 0) + count;
      if (!report.more) return sums;
    }
    throw new Error(`The sweep does not finish: ${JSON.stringify((await this.logLines()).slice(-3))}`);
  }

  /** Sets the window as a deploy does, and returns what the deploy would say. */
  async deployWindow(days: number) {
    await this.configure({ CAIRN_RETENTION_DAYS: String(days) });
    const plan = planShorterWindow(days, await this.advance(0));
    const [effect] = await this.sql(plan.measure);
    for (const statement of effect ? plan.apply : []) await this.sql(statement);
    return effect ? plan.describe(effect) : [];
  }

  /** Fires the cron trigger once. */
  cron = () => this.runtime.cron();
  /** Moves the Worker's clock on, and returns its time. */
  advance = (seconds: number) => this.control("advance", { milliseconds: seconds * 1000 });
  /** Stops the Worker's clock, except that each storage call moves it on by so many milliseconds. Undefined ends that. */
  delay = (delays?: { d1: number; r2: number }) => this.control("delay", { delays });
  /** Makes each database take one call at a time, and so many milliseconds of real time for each. */
  queue = (milliseconds: number) => this.control("queue", { milliseconds });
  /** Makes the Worker forget all that it remembers between requests. */
  newIsolate = () => this.control("newIsolate");
  /** Overrides settings until the next restart. */
  configure = (settings: Record<string, string>) => this.control("settings", { settings });
  /** Replaces the faults, and returns how many calls the old ones disturbed. */
  inject = (...faults: Fault[]) => this.control("faults", { faults });
  /** Resolves once a call is held by a "pause" fault. */
  paused = () => this.control("paused");
  /** Resolves once the work that requests deferred has ended. */
  idle = () => this.control("idle");
  /** The D1 and R2 calls since this was last asked. */
  calls = () => this.control("take", { list: "calls" });
  /** The Worker's log since this was last asked. */
  logLines = () => this.control("take", { list: "lines" });
  /** What production would have refused, since this was last asked. */
  violations = () => this.control("take", { list: "violations" });
  sql = (text: string, ...params: unknown[]) => this.control("sql", { text, params });
  sqlIn = (database: number, text: string, ...params: unknown[]) => this.control("sql", { text, params, database });
  /** The rows that a query gives in all databases. */
  sqlInAll = async (text: string) =>
    (await Promise.all(Array.from({ length: this.databases }, (_, index) => this.sqlIn(index + 1, text)))).flat();
  objects = () => this.control("objects");
  getObject = async (key: string) => Buffer.from(await this.control("getObject", { key }), "base64");
  /** Null deletes it. */
  setObject = (key: string, bytes: Buffer | null) =>
    this.control("setObject", { key, base64: bytes?.toString("base64") ?? null });

  private control(name: string, body = {}) {
    return this.client().ok("POST", `/__test/${name}`, body);
  }
}

/** A server for the tests of a file or a suite. A test fails if the Worker did what production would refuse. */
export function useServer(settings = {}, options = {}) {
  const server = new TestServer(settings, options);
  beforeAll(() => server.start().then(() => undefined));
  afterEach(async () => {
    await server.inject();
    expect(await server.violations()).toEqual([]);
  });
  afterAll(() => server.stop());
  return server;
}
