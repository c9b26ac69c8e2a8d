import { createHash } from "node:crypto";
import { createWorker } from "../../src/worker/app.js";
import { seeded } from "../harness/data.js";
import { asInProduction } from "../harness/production.js";

/**
 * Runs many requests to the real Worker at once, on the real D1 and R2, one storage call at a time.
 * The seed decides which call goes next, which fail, what the clock says and every id, so it replays a failure.
 */
export class Scheduler {
  now = Date.UTC(2030, 0, 1);
  /** The chance that a storage call is disturbed. */
  faultRate = 0;
  /** False stops the clock, so that nothing expires during an audit. */
  ticks = true;
  readonly settings = { CAIRN_ADMIN_TOKEN: "admin" };
  readonly counts = { calls: 0, faults: 0, moves: 0 };
  /** A hash of all storage calls in their order. Two runs of one seed must give the same. */
  readonly trace = createHash("sha256");
  readonly random: () => number;
  readonly databases;
  private readonly env;
  /** Each has its own memory. Most requests go to the first, so what the other remembers is often out of date. */
  private readonly isolates;
  private readonly waiting: { run: () => Promise<void>; notBefore: number }[] = [];
  private readonly putAt = new Map();
  private readonly failures: unknown[] = [];
  private running = 0;

  constructor(env, seed: number) {
    this.env = env;
    this.databases = [env.DB, env.DB_2, env.DB_3];
    this.random = seeded(seed);
    const ids = seeded(~seed);
    const platform = {
      now: () => this.now,
      randomBytes: (count) => Uint8Array.from({ length: count }, () => ids() * 256),
      sleep: (milliseconds) => this.sleep(milliseconds),
      log: (line) => {
        const expected =
          /injected|\(10058\)|same data at the same moment|was deleted while|while it was being exported|is being moved|has given it up/;
        if ((line.event === "failure" || line.status >= 500) && !expected.test(line.cause))
          this.fail(new Error(JSON.stringify(line)));
      },
    };
    this.isolates = [createWorker(platform), createWorker(platform)];
  }

  fail(error: unknown) {
    this.failures.push(error);
  }

  /** Runs tasks, and what they defer, to their end. */
  async run(...tasks: (() => Promise<unknown>)[]) {
    for (const task of tasks) this.track(task());
    for (let idle = 0; this.running > 0 || this.waiting.length > 0; ) {
      // Every request runs on until it next needs storage.
      await new Promise((resolve) => setTimeout(resolve, 0));
      if (this.failures.length > 0) break;
      if (this.waiting.length === 0) {
        if (++idle > 5000) throw new Error("A request waits for nothing");
        continue;
      }
      idle = 0;
      this.now = Math.max(this.now + Number(this.ticks), Math.min(...this.waiting.map((turn) => turn.notBefore)));
      const ready = this.waiting.filter((turn) => turn.notBefore <= this.now);
      const next = ready[Math.floor(this.random() * ready.length)];
      this.waiting.splice(this.waiting.indexOf(next), 1);
      await next.run();
    }
    if (this.failures.length > 0) throw this.failures[0];
  }

  async request(token: string, method: string, path: string, body?: unknown, headers = {}) {
    const request = new Request(`http://cairn${path}`, {
      method,
      headers: { authorization: `Bearer ${token}`, ...headers },
      body: body === undefined || body instanceof Uint8Array ? body : JSON.stringify(body),
    });
    const response = await this.isolates[Number(this.random() < 0.2)].fetch(request, ...this.invocation());
    const bytes = Buffer.from(await response.arrayBuffer());
    return { status: response.status, bytes, json: () => JSON.parse(bytes.toString()) };
  }

  sleep(milliseconds: number) {
    return this.turn(async () => undefined, this.now + Math.ceil(milliseconds));
  }

  cron() {
    return this.isolates[0].scheduled({}, ...this.invocation());
  }

  private track(work: Promise<unknown>) {
    this.running++;
    work.catch((error) => this.fail(error)).finally(() => this.running--);
  }

  private turn(work: () => Promise<unknown>, notBefore: number) {
    return new Promise((resolve, reject) => this.waiting.push({ notBefore, run: () => work().then(resolve, reject) }));
  }

  private invocation() {
    let crashed = false;
    // Now and then a request stalls, so that whole deletes and sweeps fit between two of its calls.
    const stall = () => (this.ticks && this.random() < 0.04 ? Math.floor(this.random() * 150) : 0);
    const around = (call, run) =>
      this.turn(async () => {
        this.counts.calls++;
        this.trace.update(call.sql?.join() ?? call.op);
        const fault =
          this.random() < this.faultRate ? ["fail", "lose", "crash"][Math.floor(this.random() * 3)] : undefined;
        this.counts.faults += Number(fault !== undefined);
        crashed ||= fault === "crash";
        if (crashed || fault === "fail") throw new Error("injected");
        const result = await run();
        this.counts.moves += Number(call.names?.includes("note-arrival") ?? false);
        if (fault === "lose") throw new Error("injected");
        // An object's body is read within the turn, or its timing would decide the order of later calls.
        const bytes = call.op === "get" && (await result?.arrayBuffer());
        const text = async () => Buffer.from(bytes).toString();
        return bytes ? { size: result.size, etag: result.etag, arrayBuffer: async () => bytes, text } : result;
      }, this.now + stall());
    const refuse = (message) => this.fail(new Error(message));
    const bindings = asInProduction(
      { ...this.env, ...this.settings },
      { around, refuse, putAt: this.putAt, now: () => this.now },
    );
    return [bindings, { waitUntil: (work) => this.track(work) }];
  }
}
