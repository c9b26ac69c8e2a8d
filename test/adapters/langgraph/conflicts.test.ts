import { Command, interrupt, START, StateGraph } from "@langchain/langgraph";
import { expect, test } from "vitest";
import { CairnSaver } from "../../../src/adapters/langgraph/index.js";
import { all, tap, useOwners } from "../helpers.js";
import { chat, conversation, Log, say, texts, thread } from "./graphs.js";

const { connect } = useOwners();

/** A `fetch` that holds back the first two reads of a thread until both have been answered. */
function bothReadFirst() {
  let reads = 0;
  let release = () => {};
  const bothRead = new Promise((resolve) => {
    release = resolve;
  });
  return tap(async ({ line }, send) => {
    const response = await send();
    if (line.endsWith("/latest") && ++reads === 2) release();
    if (line.endsWith("/latest")) await bothRead;
    return response;
  }).fetch;
}

test.each([
  { savers: 1, before: [] },
  { savers: 2, before: [] },
  { savers: 2, before: ["zero"] },
  { savers: 2, before: ["zero"], durability: "exit" },
  { savers: 2, before: ["zero"], delta: true },
  { savers: 1, before: [], delta: true, durability: "exit" },
])("of two runs at once, one fails by name and the thread has the other's turn: %j", async (given) => {
  const { savers, before, delta, durability } = given;
  const owner = await connect();
  for (const text of before) await say(chat(new CairnSaver(owner), { delta }), text);
  const fetch = bothReadFirst();
  const graphs = Array.from({ length: savers }, () => chat(new CairnSaver({ ...owner, fetch }), { delta }));
  const config = { ...thread(), durability };
  const results = await Promise.allSettled([say(graphs[0], "a", config), say(graphs.at(-1), "b", config)]);
  expect(results.flatMap(({ reason }) => reason ?? [])).toMatchObject([
    { code: "HEAD_MOVED", message: expect.stringContaining('thread "t"') },
  ]);
  const said = await texts(chat(new CairnSaver(owner), { delta }));
  expect(said).toEqual(conversation(...before, results[0].reason ? "b" : "a"));
});

test("the loser of two runs leaves a subgraph that keeps its state as the winner left it", async () => {
  const owner = await connect();
  const graphOf = (options) => {
    const inner = new StateGraph(Log).addNode("note", () => ({})).addEdge(START, "note");
    const remembering = inner.compile({ checkpointer: true });
    return new StateGraph(Log)
      .addNode("outer", async ({ log }) => ({
        log: [(await remembering.invoke({ log: log.slice(-1) })).log.join("+")],
      }))
      .addEdge(START, "outer")
      .compile({ checkpointer: new CairnSaver(options) });
  };
  await graphOf(owner).invoke({ log: ["zero"] }, thread());
  // The winner starts outside the loser's run, of which it would otherwise be a subgraph.
  let startWinner = () => {};
  const winner = new Promise((resolve) => {
    startWinner = resolve;
  }).then(() => graphOf(owner).invoke({ log: ["winner"] }, thread()));
  // The loser reads the thread, and gets its answer only when the winner has ended.
  const { fetch } = tap(async (_request, send) => {
    const response = await send();
    startWinner();
    await winner;
    return response;
  });
  await expect(graphOf({ ...owner, fetch }).invoke({ log: ["loser"] }, thread())).rejects.toThrow("HEAD_MOVED");
  expect((await graphOf(owner).invoke({ log: ["last"] }, thread())).log.at(-1)).toBe("zero+winner+last");
});

test("a delta channel gets the winner's input, even if the loser's was stored first", async () => {
  const owner = await connect();
  await say(chat(new CairnSaver(owner), { delta: true }), "zero");
  const saver = new CairnSaver({ ...owner, fetch: bothReadFirst() });
  const graph = chat(saver, { delta: true });
  const [put, putWrites] = [saver.put.bind(saver), saver.putWrites.bind(saver)];
  let loserWrote = () => {};
  const written = new Promise((resolve) => {
    loserWrote = resolve;
  });
  saver.putWrites = async (config, ...rest) => {
    if (config.configurable.wins) await written;
    await putWrites(config, ...rest).then(loserWrote);
  };
  saver.put = async (config, ...rest) => {
    if (!config.configurable.wins) await winner;
    return put(config, ...rest);
  };
  const winner = say(graph, "winner", thread("t", { wins: true }));
  await expect(say(graph, "loser")).rejects.toMatchObject({ code: "HEAD_MOVED" });
  expect(await texts(chat(new CairnSaver(owner), { delta: true }))).toEqual(conversation("zero", "winner"));
});

test("looking at a run's checkpoint by id does not let that run replace a newer turn", async () => {
  const saver = new CairnSaver(await connect());
  await say(chat(saver), "zero");
  const { config } = await saver.getTuple(thread());
  const reply = async () => {
    await say(chat(saver), "quick");
    await chat(saver).getState(config);
    return "slow";
  };
  // The quick run starts inside a node, so it must be told that it is no subgraph.
  const outside = new Promise((resolve) => {
    saver.start = resolve;
  }).then(reply);
  const slow = chat(saver, { reply: () => saver.start() ?? outside });
  await expect(say(slow, "slow", { ...thread(), durability: "exit" })).rejects.toMatchObject({ code: "HEAD_MOVED" });
  expect(await texts(chat(saver))).toEqual(conversation("zero", "quick"));
});

test("time travel, updateState and an interrupted subgraph work when the cache holds nothing", async () => {
  const checkpointer = new CairnSaver({ ...(await connect()), cacheBytes: 1 });
  const inner = new StateGraph(Log).addNode("ask", () => ({ log: [interrupt("?")] })).addEdge(START, "ask");
  const graph = new StateGraph(Log).addNode("inner", inner.compile()).addEdge(START, "inner").compile({ checkpointer });
  await graph.invoke({ log: [] }, thread());
  expect(await graph.invoke(new Command({ resume: "yes" }), thread())).toEqual({ log: ["yes"] });

  const waiting = (await all(graph.getStateHistory(thread()))).find(({ next }) => next[0] === "inner");
  await graph.invoke(null, waiting.config);
  expect(await graph.invoke(new Command({ resume: "no" }), thread())).toEqual({ log: ["no"] });
  await graph.updateState(thread(), { log: ["latest"] });
  expect((await graph.getState(thread())).values).toEqual({ log: ["no", "latest"] });
  await graph.updateState(waiting.config, { log: ["older"] });
  expect((await graph.getState(thread())).values).toEqual({ log: ["older"] });
});

test("a subgraph that starts after its thread was deleted fails, and saves no checkpoint", async () => {
  const owner = await connect();
  const other = new CairnSaver(owner);
  const inner = new StateGraph(Log).addNode("note", () => ({ log: ["late"] })).addEdge(START, "note");
  const graph = new StateGraph(Log)
    .addNode("outer", async (state) => {
      await other.deleteThread("t");
      return inner.compile().invoke(state);
    })
    .addEdge(START, "outer")
    .compile({ checkpointer: new CairnSaver(owner) });
  const run = graph.invoke({ log: ["secret"] }, { ...thread(), durability: "sync" });
  await expect(run).rejects.toThrow(/thread "t" is gone/);
  expect(await all(other.list(thread()))).toEqual([]);
});
