import { Annotation, Command, interrupt, START, StateGraph } from "@langchain/langgraph";
import { describe, expect, test } from "vitest";
import { CairnSaver } from "../../../src/adapters/langgraph/index.js";
import { all, useOwners } from "../helpers.js";
import { Log, thread } from "./graphs.js";

const { server, connect } = useOwners();
const DAY = 86_400;
const approve = (answer = "yes") => new Command({ resume: answer });

/** A graph whose nodes run one after another. */
function line(state, nodes, options = {}) {
  return new StateGraph(state)
    .addSequence(Object.entries(nodes))
    .addEdge(START, Object.keys(nodes)[0])
    .compile(options);
}

/** A saver, and graphs that note in `done` what they do in the world. Each graph has a new saver, as in a web server. */
async function setUp(options = {}) {
  const owner = { ...(await connect()), ...options };
  const done = [];
  const act = (what) => done.push(what) && { log: [what] };
  const compile = (state, nodes) => line(state, nodes, { checkpointer: new CairnSaver(owner) });
  const Trip = Annotation.Root({ ...Log.spec, plan: Annotation() });
  const refunds = line(Log, { charge: () => act("charge"), refund: () => act(`refund ${interrupt("Refund?")}`) });
  const notebook = line(Log, { note: () => ({}) }, { checkpointer: true });
  const saver = new CairnSaver(owner);
  return {
    saver,
    cairn: saver.cairn,
    done,
    trip: () =>
      compile(Trip, { think: () => ({ plan: { city: "Paris" } }), book: ({ plan }) => act(`book ${plan.city}`) }),
    payment: () => compile(Log, { pay: () => act(`pay ${interrupt("Pay?")}`) }),
    shop: () => compile(Log, { refunds }),
    diary: () =>
      compile(Log, {
        write: async ({ log }) =>
          log.at(-1) === "skip" ? {} : act((await notebook.invoke({ log: log.slice(-1) })).log.join("+")),
      }),
  };
}

const history = (graph, config = thread()) => all(graph.getStateHistory(config));
const before = async (graph, node) => (await history(graph)).find(({ next }) => next[0] === node).config;

describe("a moment that the thread has left", () => {
  test("a fork with a patch runs the step again, on the new value", async () => {
    const { saver, trip, done } = await setUp();
    await trip().invoke({ log: [] }, thread());
    const source = await history(trip());
    const fork = await saver.fork(await before(trip(), "book"), { threadId: "f", patch: { plan: { city: "Rome" } } });
    expect(await trip().invoke(null, fork)).toEqual({ plan: { city: "Rome" }, log: ["book Rome"] });
    expect(done).toEqual(["book Paris", "book Rome"]);
    expect(await history(trip())).toEqual(source);
  });

  test("after a restore the step is next again, and the history is as it was", async () => {
    const { saver, trip } = await setUp();
    await trip().invoke({ log: [] }, thread());
    const source = await history(trip());
    await saver.rewind(await before(trip(), "book"));
    expect((await trip().getState(thread())).next).toEqual(["book"]);
    await trip().updateState(thread(), { plan: { city: "Rome" } });
    expect((await trip().invoke(null, thread())).log).toEqual(["book Rome"]);
    expect((await history(trip())).slice(-source.length)).toEqual(source);
  });

  test.each(["fork", "rewind"])("an approval is asked for again after a %s", async (method) => {
    const { saver, payment, done } = await setUp();
    await payment().invoke({ log: [] }, thread());
    await payment().invoke(approve(), thread());
    const config = await saver[method](await before(payment(), "pay"), { threadId: "f" });
    expect((await payment().invoke(null, config)).__interrupt__).toMatchObject([{ value: "Pay?" }]);
    expect(done).toEqual(["pay yes"]);
    expect(await payment().invoke(approve("no"), config)).toEqual({ log: ["pay no"] });
  });

  test.each(["fork", "rewind"])("a subgraph that keeps its state has that of then after a %s", async (method) => {
    const { saver, diary, done } = await setUp();
    for (const text of ["a", "b", "c"]) await diary().invoke({ log: [text] }, thread());
    const [, second, first] = (await history(diary())).filter(({ next }) => next[0] === "write");
    await diary().invoke(null, await saver[method](second.config, { threadId: "second" }));
    await diary().invoke(null, await saver[method](first.config, { threadId: "first" }));
    expect(done.slice(3)).toEqual(["a+b", "a"]);
  });

  test("a subgraph's checkpoint is forked with its callers, and its restore is refused by name", async () => {
    const { saver, shop, done } = await setUp();
    await shop().invoke({ log: [] }, thread());
    const inner = (await shop().getState(thread(), { subgraphs: true })).tasks[0].state.config;
    await shop().invoke(approve(), thread());
    const fork = await saver.fork(inner, { threadId: "f" });
    expect((await shop().invoke(null, fork)).__interrupt__).toMatchObject([{ value: "Refund?" }]);
    await shop().invoke(approve("no"), fork);
    expect(done).toEqual(["charge", "refund yes", "refund no"]);
    const main = (await saver.checkpointOf(await before(shop(), "refunds"))).id;
    await expect(saver.rewind(inner)).rejects.toMatchObject({ code: "CONFLICT", details: { main } });
  });
});

describe("where a thread stands", () => {
  test("a fork resumes the subgraph that was under way, and so does its source", async () => {
    const { saver, shop, done } = await setUp();
    await shop().invoke({ log: [] }, thread());
    await shop().invoke(approve("in the fork"), await saver.fork(thread(), { threadId: "f" }));
    await shop().invoke(approve("in the source"), thread());
    expect(done).toEqual(["charge", "refund in the fork", "refund in the source"]);
  });

  test("a pin keeps the subgraph when the rest expires, and unpinning lets both go", async () => {
    const { saver, cairn, shop, done } = await setUp();
    await shop().invoke({ log: [] }, thread());
    await saver.pin(thread());
    await cairn.sessions.put("t", { status: "running" });
    const { id } = await saver.checkpointOf(thread());
    await server.advance(31 * DAY);
    await server.sweep();
    expect(await history(shop())).toHaveLength(1);
    await shop().invoke(approve(), thread());
    expect(done).toEqual(["charge", "refund yes"]);

    await cairn.checkpoints.update(id, { pinned: false }, { force: true });
    await server.advance(31 * DAY);
    await server.sweep();
    expect(await all(saver.list(thread()))).toEqual([]);
  });

  test("stepping back and then forward again resumes", async () => {
    const { saver, shop, done } = await setUp();
    await shop().invoke({ log: [] }, thread());
    const [waiting, start] = await history(shop());
    for (const { config } of [start, start, waiting]) await saver.rewind(config);
    await shop().invoke(approve(), thread());
    expect(done).toEqual(["charge", "refund yes"]);
  });

  test("an export of one checkpoint resumes where it is imported", async () => {
    const [source, target] = [await setUp(), await setUp()];
    await source.shop().invoke({ log: [] }, thread());
    await target.cairn.import(await source.cairn.checkpoints.export((await source.saver.checkpointOf(thread())).id));
    await target.shop().invoke(approve(), thread());
    expect(target.done).toEqual(["refund yes"]);
  });
});

describe("retention", () => {
  test("maxCount keeps the call that is under way, and none that has finished", async () => {
    const { saver, cairn, shop, done } = await setUp({ retention: { maxCount: 1 } });
    for (const input of [{ log: [] }, approve(), { log: [] }, approve(), { log: [] }])
      await shop().invoke(input, thread());
    await server.sweep();
    expect((await all(cairn.checkpoints.list({ session: "t" }))).map(({ role }) => role).sort()).toEqual([
      "call",
      "main",
    ]);
    await shop().invoke(approve("last"), thread());
    expect(done.slice(-2)).toEqual(["charge", "refund last"]);
    await server.sweep();
    expect(await all(saver.list(thread()))).toHaveLength(1);
  });

  test("a subgraph that keeps its state lives as long as the thread, and no longer", async () => {
    const { saver, diary, done } = await setUp({ retention: { maxAgeSeconds: 10 * DAY } });
    for (const text of ["a", "skip", "skip", "b"]) {
      await diary().invoke({ log: [text] }, thread());
      await server.advance(6 * DAY);
      await server.sweep();
    }
    expect(done).toEqual(["a", "a+b"]);
    await server.advance(5 * DAY);
    await server.sweep();
    expect(await all(saver.list(thread()))).toEqual([]);
  });

  test("a wrong retention is refused at once", async () => {
    const owner = await connect();
    expect(() => new CairnSaver({ ...owner, retention: { maxCount: 0 } })).toThrow("retention.maxCount");
    expect(() => new CairnSaver({ ...owner, retention: { days: 1 } })).toThrow("days");
  });
});

test("time travel from a checkpoint that does not exist fails by name", async () => {
  const { saver } = await setUp();
  await expect(saver.rewind(thread("t", { checkpoint_id: "x" }))).rejects.toThrow('"t" has no checkpoint x');
  await expect(saver.fork(thread(), {})).rejects.toThrow("threadId");
});
