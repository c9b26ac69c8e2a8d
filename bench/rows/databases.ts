import assert from "node:assert/strict";
import { Cairn } from "../../src/client/index.js";
import type { TestServer } from "../../test/harness/server.js";
import { cloneSession } from "../clones.js";
import { median, millisecondsOf, sum } from "../measures.js";
import { number, type Row, time } from "../report.js";
import { withCairn } from "../servers.js";
import { realText } from "../text.js";

const COUNTS = [1, 4, 16];
/** Cloudflare's "several milliseconds" for a write. */
const CALL_MS = 5;
/** So slow that the databases are the limit, and not the machine that stands in for all of them and for the Worker. */
const SLOW_CALL_MS = 400;
const RUN_MS = 6000;
/** The saves that are under way at once, over all databases. That is enough to keep the queue of each from running dry. */
const AGENTS = 32;
const QUIET_SAVES = 11;

type Agent = { save(): Promise<unknown>; check(): Promise<void> };

/** So many sessions of a new owner, each of which appends 4 KB in a save. Each has saved once, so that its next save is one call. */
async function agentsIn(server: TestServer, database: number, count: number): Promise<Agent[]> {
  const { token } = await server.newOwner({ database });
  const { checkpoints, sessions } = new Cairn({ url: server.url, token });
  const text = realText()(4000);
  const agents = Array.from({ length: count }, (_, index) => {
    const session = `agent-${index}`;
    let saves = 0;
    return {
      save: () => checkpoints.save({ session, parts: { history: { text, append: true } } }).then(() => saves++),
      async check() {
        const { parts } = await sessions.latest(session, { include: ["parts"] });
        assert.equal(parts.history.text, text.repeat(saves));
      },
    };
  });
  for (const agent of agents) await agent.save();
  return agents;
}

/** Has the agents save without a pause for as long as `work` takes. Returns its result, and the saves a second. */
async function whileSaving<Result>(agents: Agent[], work: () => Promise<Result>) {
  let [saves, goesOn] = [0, true];
  const startedAt = performance.now();
  const [result] = await Promise.all([
    work().finally(() => {
      goesOn = false;
    }),
    ...agents.map(async (agent) => {
      for (; goesOn; saves++) await agent.save();
    }),
  ]);
  return { result, rate: (1000 * saves) / (performance.now() - startedAt) };
}

/** The saves a second of one owner in each of the first `count` databases, with each call taking so long. */
async function savesPerSecond(server: TestServer, count: number, callMs: number, runMs: number): Promise<number> {
  const agents: Agent[] = [];
  // One slow database would take longer than the run to answer all the agents.
  const each = callMs === SLOW_CALL_MS ? 2 : AGENTS / count;
  for (let database = 1; database <= count; database++) agents.push(...(await agentsIn(server, database, each)));
  await server.queue(callMs);
  const { rate } = await whileSaving(agents, () => new Promise((done) => setTimeout(done, runMs)));
  await server.queue(0);
  for (const agent of agents) await agent.check();
  await server.calls();
  return rate;
}

/** The time of a quiet owner's save in the first database, while another owner saves in the database `busyIn`, if any. */
async function quietSave(server: TestServer, callMs: number, saves: number, busyIn?: number): Promise<number> {
  const [quiet] = await agentsIn(server, 1, 1);
  const busy = busyIn ? await agentsIn(server, busyIn, 4) : [];
  await server.queue(callMs);
  const { result } = await whileSaving(busy, async () => {
    const times: number[] = [];
    while (times.length < saves) times.push(await millisecondsOf(quiet.save));
    return median(times);
  });
  await server.queue(0);
  await quiet.check();
  return result;
}

async function measure(server: TestServer, scaled: (count: number) => number) {
  const runMs = scaled(RUN_MS);
  // The first run only warms the Worker up.
  await savesPerSecond(server, 16, 0, runMs / 2);
  const unlimited = await savesPerSecond(server, 16, 0, runMs);
  const series = [];
  for (const callMs of [CALL_MS, SLOW_CALL_MS]) {
    const [rates, quiet] = [[] as number[], [] as number[]];
    for (const count of COUNTS) rates.push(await savesPerSecond(server, count, callMs, runMs));
    const saves = scaled(callMs === CALL_MS ? 5 * QUIET_SAVES : QUIET_SAVES);
    for (const busyIn of [undefined, 2, 1]) quiet.push(await quietSave(server, callMs, saves, busyIn));
    series.push({ callMs, rates, quiet });
  }
  return { unlimited, series };
}

export const databases: Row = async function* ({ scaled, times }) {
  if (!times) return;
  const { unlimited, series } = await withCairn((server) => measure(server, scaled), { databases: 16 });
  yield { work: "4 KB saves a second with no wait added, which is this machine's limit", result: number(unlimited) };
  for (const { callMs, rates, quiet } of series) {
    const ofLinear = rates.map((rate, index) => rate / rates[0] / COUNTS[index]).slice(1);
    yield {
      work: `Saves a second with 1, 4 and 16 databases, at ${callMs} ms a call`,
      result: `${rates.map((rate) => number(rate, 1)).join("; ")}: ${ofLinear.map((share) => number(share, 2)).join(" and ")} times linear`,
      target: "0.8 times linear",
      met: ofLinear.every((share) => share >= 0.8),
    };
    const [alone, apart, together] = quiet;
    yield {
      work: `A quiet owner's save, at ${callMs} ms a call`,
      result: `${time(alone)} alone; ${time(apart)} with a busy owner in another database; ${time(together)} with it in the same`,
      target: "In another: 1.2 times",
      met: apart <= 1.2 * alone,
    };
  }
};

const SESSION_LENGTH = 50;

/** Moves an owner of so many sessions, and counts the D1 calls from its freezing to its opening in the other database. */
async function countMove(server: TestServer, sessions: number) {
  const owner = await server.newOwner({ database: 1 });
  for (let step = 0; step < SESSION_LENGTH; step++)
    await owner.save({ session: "model", parts: { history: { text: `step ${step}\n`, append: true } } });
  // The idempotency records and the tails go, as they have from all but a store's newest checkpoints.
  await server.advance(3 * 86_400);
  await server.sweep();
  if (sessions > 1) await cloneSession(server, "model", 1, sessions - 1);
  const read = () =>
    owner.ok("GET", `/v1/sessions/${sessions > 1 ? `clone-${sessions - 1}` : "model"}/latest?include=parts`);
  const before = await read();
  await server.calls();
  await new Cairn({ url: server.url, token: server.adminToken }).admin.owners.move(owner.id, 2);
  const calls = (await server.calls()).filter(({ store }) => store === "d1");
  assert.deepEqual(await read(), before);
  assert.deepEqual(await server.sqlIn(2, "SELECT count(*) AS count FROM checkpoints"), [
    { count: sessions * SESSION_LENGTH },
  ]);
  const [frozen, opened] = ["move-leaving", "note-arrival"].map((name) =>
    calls.findIndex(({ names }) => names.includes(name)),
  );
  const [{ pause }] = await server.sqlIn(2, "SELECT advanced_at - started_at AS pause FROM moves");
  return { pause, calls: opened - frozen, rowsWritten: sum(calls.map((call) => call.rowsWritten)) };
}

export const move: Row = async function* ({ scaled, times }) {
  for (const sessions of [20, 200, 2000].map(scaled)) {
    const checkpoints = sessions * SESSION_LENGTH;
    const { pause, calls, rowsWritten } = await withCairn((server) => countMove(server, sessions), { databases: 2 });
    yield {
      work: `Moving an owner of ${number(checkpoints)} checkpoints`,
      result: `Its writes wait for ${number(calls)} D1 calls${times ? `, which take ${time(pause)}` : ""}. ${number(rowsWritten / checkpoints, 1)} rows are written for each checkpoint`,
    };
  }
};
