import {
  Annotation,
  Command,
  DeltaChannel,
  interrupt,
  MemorySaver,
  Overwrite,
  START,
  StateGraph,
} from "@langchain/langgraph";
import fc from "fast-check";
import { expect, test } from "vitest";
import { CairnSaver } from "../../../src/adapters/langgraph/index.js";
import { all, tap, useOwners } from "../helpers.js";
import { chat, conversation, put, say, texts, thread } from "./graphs.js";

const { server, connect } = useOwners();
const DAY = 86_400;
const SAID = [..."abcd"];

async function fourTurns(snapshotFrequency, options = {}, durability = "async") {
  const owner = await connect();
  const saver = new CairnSaver({ ...owner, ...options });
  for (const text of SAID) await say(chat(saver, { snapshotFrequency }), text, { ...thread(), durability });
  return { cairn: saver.cairn, owner, graph: () => chat(new CairnSaver(owner), { snapshotFrequency }) };
}

async function keepOnlyHead(cairn) {
  await cairn.sessions.put("t", { retention: { maxCount: 1 } });
  await server.sweep();
  expect((await cairn.sessions.get("t")).checkpointCount).toBe(1);
}

test.each([
  ["before its first snapshot", 100, {}, "async"],
  ["between snapshots", 3, {}, "async"],
  ["that saves only at exit", 3, {}, "exit"],
  ["whose saver remembers nothing", 3, { cacheBytes: 0 }, "async"],
  ["whose saver keeps forgetting", 3, { cacheBytes: 6000 }, "async"],
])("a DeltaChannel %s loses no message when retention takes all its ancestors", async (_, ...how) => {
  const { cairn, graph } = await fourTurns(...how);
  await keepOnlyHead(cairn);
  expect(await texts(graph())).toEqual(conversation(...SAID));
  await say(graph(), "next");
  expect(await texts(graph())).toEqual(conversation(...SAID, "next"));
});

test("a DeltaChannel loses no message when a checkpoint in the middle is deleted, or the early ones expire", async () => {
  const { cairn, graph } = await fourTurns(100);
  await cairn.checkpoints.delete((await cairn.checkpoints.list({ session: "t", sequence: 5 }).first()).id);
  expect(await texts(graph())).toEqual(conversation(...SAID));
  await server.advance(20 * DAY);
  await say(graph(), "next");
  await server.advance(20 * DAY);
  await server.sweep();
  expect((await cairn.sessions.get("t")).checkpointCount).toBe(3);
  expect(await texts(graph())).toEqual(conversation(...SAID, "next"));
});

test("a DeltaChannel loses no message in a fork that outlives its source, nor in a __copy__ there", async () => {
  const { cairn, graph } = await fourTurns(3);
  await cairn.checkpoints.fork((await cairn.sessions.latest("t")).id, { session: "f" });
  await cairn.sessions.delete("t");
  await graph().updateState(thread("f"), undefined, "__copy__");
  expect(await texts(graph(), thread("f"))).toEqual(conversation(...SAID));
  await say(graph(), "next", thread("f"));
  expect(await texts(graph(), thread("f"))).toEqual(conversation(...SAID, "next"));
});

test("a DeltaChannel loses no message when one checkpoint is exported to another owner", async () => {
  const { cairn } = await fourTurns(3);
  const other = new CairnSaver(await connect());
  await other.cairn.import(await cairn.checkpoints.export((await cairn.sessions.latest("t")).id));
  const graph = chat(other, { snapshotFrequency: 3 });
  await say(graph, "next");
  expect(await texts(graph)).toEqual(conversation(...SAID, "next"));
});

test("a thread can change to a DeltaChannel and back", async () => {
  const { cairn, owner } = await fourTurns(undefined);
  await say(chat(new CairnSaver(owner), { snapshotFrequency: 100 }), "delta");
  await keepOnlyHead(cairn);
  await say(chat(new CairnSaver(owner)), "plain");
  expect(await texts(chat(new CairnSaver(owner)))).toEqual(conversation(...SAID, "delta", "plain"));
});

test("getDeltaChannelHistory is one request in a new process", async () => {
  const { owner } = await fourTurns(100);
  const wire = tap();
  const saver = new CairnSaver({ ...owner, fetch: wire.fetch });
  const { messages } = await saver.getDeltaChannelHistory({ config: thread(), channels: ["messages"] });
  expect(messages.writes).toHaveLength(8);
  expect(wire.requests).toHaveLength(1);
});

test("a channel that no checkpoint marked is found in one page of ancestors", async () => {
  const wire = tap();
  const saver = new CairnSaver({ ...(await connect()), fetch: wire.fetch });
  let config = await put(saver, thread(), { list: ["seed"] });
  for (const text of SAID) {
    await saver.putWrites(config, [["list", text]], "task");
    config = await put(saver, config);
  }
  wire.reset();
  const { list } = await saver.getDeltaChannelHistory({ config, channels: ["list"] });
  expect(list).toEqual({ seed: ["seed"], writes: SAID.map((text) => ["task", "list", text]) });
  expect(wire.requests).toHaveLength(1);
});

test("random runs, edits, copies and time travel give the same history as LangGraph's MemorySaver", async () => {
  const list = (snapshotFrequency) => () =>
    new DeltaChannel((state, writes) => state.concat(...writes), { snapshotFrequency });
  const builder = new StateGraph(Annotation.Root({ often: list(3), seldom: list(100), plain: Annotation() }))
    .addNode("a", ({ plain }) => ({ often: [`a${plain}`], seldom: [`a${plain}`] }))
    .addNode("b", ({ plain }) => ({ seldom: [plain % 3 === 0 ? interrupt("?") : `b${plain}`] }))
    .addEdge(START, "a")
    .addEdge(START, "b");
  const actions = {
    run: (graph, config, n) => graph.invoke({ plain: n, seldom: [n] }, config),
    resume: (graph, config, n) => graph.invoke(new Command({ resume: `r${n}` }), config),
    replay: (graph, config) => graph.invoke(null, config),
    edit: (graph, config, n) => graph.updateState(config, { often: [`e${n}`], seldom: [`e${n}`] }, "a"),
    overwrite: (graph, config, n) => graph.updateState(config, { seldom: new Overwrite([n]) }, "a"),
    copy: (graph, config) => graph.updateState(config, undefined, "__copy__"),
  };
  const step = fc.record({
    action: fc.constantFrom("run", ...Object.keys(actions)),
    back: fc.option(fc.nat(5), { freq: 2 }),
    durability: fc.constantFrom("async", "exit"),
    restart: fc.boolean(),
  });
  const play = async (steps, saver) => {
    let graph = builder.compile({ checkpointer: saver() });
    await actions.run(graph, thread(), 1);
    const seen = [];
    for (const [index, { action, back, durability, restart }] of steps.entries()) {
      if (restart) graph = builder.compile({ checkpointer: saver() });
      const from =
        back === null ? thread() : (await all(graph.getStateHistory(thread(), { limit: back + 1 }))).at(-1).config;
      await actions[action](graph, { ...from, durability }, index + 2);
      const { values, next } = await builder.compile({ checkpointer: saver() }).getState(thread());
      seen.push({ values, next });
    }
    return seen;
  };
  const same = fc.asyncProperty(fc.array(step, { minLength: 8, maxLength: 8 }), async (steps) => {
    const owner = await connect();
    const memory = new MemorySaver();
    expect(await play(steps, () => new CairnSaver(owner))).toEqual(await play(steps, () => memory));
  });
  await fc.assert(same, { seed: 1, numRuns: 2, endOnFailure: true });
});

test("a slow read of a checkpoint does not hide the writes that were added to it meanwhile", async () => {
  const owner = await connect();
  let meanwhile = async () => {};
  const wire = tap(async ({ line }, send) => {
    const response = await send();
    if (line.endsWith("/latest")) await meanwhile();
    return response;
  });
  const saver = new CairnSaver({ ...owner, fetch: wire.fetch, onConflict: "branch" });
  const metadata = { source: "loop", step: 1, parents: {}, counters_since_delta_snapshot: { log: [1, 1] } };
  const parent = await put(saver, thread());
  meanwhile = async () => {
    await saver.putWrites(parent, [["log", "kept"]], "task");
    // Saving a child makes the saver forget its parent, as a full cache would.
    await put(saver, parent, {}, { metadata });
  };
  await saver.getTuple(thread());
  const config = await put(saver, parent, {}, { metadata });
  const { log } = await new CairnSaver(owner).getDeltaChannelHistory({ config, channels: ["log"] });
  expect(log.writes).toEqual([["task", "log", "kept"]]);
});
