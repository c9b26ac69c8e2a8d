// The real Worker, with its clock, its settings and its storage calls under a test's control through /__test/.
import { createWorker } from "../../src/worker/app.js";
import { realPlatform } from "../../src/worker/platform/platform.js";
import { asInProduction, bindingName, isPack } from "./production.js";

const state = { offset: 0, settings: {}, faults: [], calls: [], lines: [], violations: [], pending: 0, paused: 0 };
const putAt = new Map();
/** While `delays` is set, real time stands still, and only storage calls and waits move the clock. */
const simulated = { delays: undefined, stoppedAt: undefined };
const now = () => (simulated.stoppedAt ?? Date.now()) + state.offset;
const sleep = realPlatform.sleep;

const platform = {
  ...realPlatform,
  now,
  // A wait moves the clock in full, but takes little real time unless it is for another request.
  async sleep(milliseconds) {
    state.offset += Math.max(0, Math.ceil(milliseconds) - (simulated.delays ? 0 : 50));
    await sleep(Math.min(milliseconds, 50));
  },
  log: (line) => state.lines.push(line),
};
let worker = createWorker(platform);

/** While `milliseconds` is set, each database takes one call at a time, and that long for it. */
const queues = { milliseconds: 0, freeAt: new Map() };

/** Each call sleeps until its own turn has ended, because workerd does not let one request resolve another's promise. */
async function inTurn(database, run) {
  const endsAt = Math.max(Date.now(), queues.freeAt.get(database) ?? 0) + queues.milliseconds;
  queues.freeAt.set(database, endsAt);
  await sleep(endsAt - Date.now());
  return run();
}

function matches(fault, call) {
  const text = call.key ?? "";
  const fits = ["store", "op", "writes", "database"].every(
    (field) => fault[field] === undefined || fault[field] === call[field],
  );
  const hasName = fault.name === undefined || call.names?.includes(fault.name);
  return fits && hasName && text.includes(fault.match ?? "") && fault.fired < fault.times && fault.skip-- <= 0;
}

async function around(call, run) {
  const fault = state.faults.find((candidate) => matches(candidate, call));
  if (fault) fault.fired++;
  const failure = () =>
    new Error(
      fault.message ??
        (call.store === "d1" ? "D1_ERROR: Network connection lost." : "We encountered an internal error. (10001)"),
    );
  if (fault?.mode === "pause") {
    state.paused++;
    while (state.faults.includes(fault)) await sleep(5);
    state.paused--;
  }
  if (fault?.mode === "fail") throw failure();
  const record = { ...call, sql: undefined, statements: call.sql?.length, rowsRead: 0, rowsWritten: 0 };
  state.calls.push(record);
  const startOffset = state.offset;
  const result = await (queues.milliseconds && call.store === "d1" ? inTurn(call.database, run) : run());
  // Calls that overlap share their wait.
  if (simulated.delays) state.offset = Math.max(state.offset, startOffset + simulated.delays[call.store]);
  if (call.op === "get") record.bytes = result?.range?.length ?? result?.size ?? 0;
  for (const [index, { meta, results }] of call.store === "d1" ? result.entries() : []) {
    if (call.sql[index].startsWith("/* find-blocks */"))
      record.blocks = [...(record.blocks ?? []), ...results.map(({ length, key, size }) => ({ length, key, size }))];
    record.rowsRead += meta.rows_read;
    record.rowsWritten += meta.rows_written;
    if (meta.rows_read > (record.heaviest?.rows ?? 100))
      record.heaviest = { rows: meta.rows_read, sql: call.sql[index].slice(0, 300) };
  }
  if (fault?.mode === "lose") throw failure();
  return result;
}

function invoke(env, execution, handler) {
  const refuse = (message) => state.violations.push(message);
  const waitUntil = (work) => {
    state.pending++;
    execution.waitUntil(work.finally(() => state.pending--));
  };
  // Nothing reads these unless a test asks, so they must not grow without end.
  for (const list of [state.calls, state.lines]) if (list.length > 50_000) list.splice(0, 25_000);
  return handler(asInProduction({ ...env, ...state.settings }, { around, refuse, putAt, now }), { waitUntil });
}

const controls = {
  advance({ milliseconds }) {
    state.offset += milliseconds;
    return now();
  },
  delay({ delays }) {
    Object.assign(simulated, { delays, stoppedAt: delays && Date.now() });
  },
  queue: ({ milliseconds }) => void Object.assign(queues, { milliseconds }),
  newIsolate() {
    worker = createWorker(platform);
  },
  settings: ({ settings }) => Object.assign(state.settings, settings),
  faults({ faults }) {
    const fired = state.faults.reduce((sum, fault) => sum + fault.fired, 0);
    state.faults = faults.map((fault) => ({ mode: "fail", times: 1, skip: 0, fired: 0, ...fault }));
    return fired;
  },
  async paused() {
    while (state.paused === 0) await sleep(5);
  },
  async idle() {
    for (let waited = 0; state.pending > 0 && waited < 10_000; waited += 5) await sleep(5);
  },
  take: ({ list }) => state[list].splice(0),
  sql: async ({ text, params, database = 1 }, env) =>
    (
      await env[bindingName(database)]
        .prepare(text)
        .bind(...params)
        .all()
    ).results,
  async objects(_, env) {
    const objects = [];
    for (let page = { truncated: true }; page.truncated; ) {
      page = await env.BUCKET.list({ cursor: page.cursor });
      objects.push(...page.objects.filter(isPack).map(({ key, size }) => ({ key, size })));
    }
    return objects;
  },
  getObject: async ({ key }, env) => Buffer.from(await (await env.BUCKET.get(key)).arrayBuffer()).toString("base64"),
  setObject: ({ key, base64 }, env) =>
    base64 === null ? env.BUCKET.delete(key) : env.BUCKET.put(key, Buffer.from(base64, "base64")),
};

export default {
  async fetch(request, env, execution) {
    const control = /^\/__test\/(\w+)$/.exec(new URL(request.url).pathname)?.[1];
    if (control) return Response.json((await controls[control](await request.json(), env)) ?? null);
    return invoke(env, execution, (bindings, context) => worker.fetch(request, bindings, context));
  },
  scheduled: (controller, env, execution) =>
    invoke(env, execution, (bindings, context) => worker.scheduled(controller, bindings, context)),
};
