import { Annotation, Command, interrupt, Send, START, StateGraph } from "@langchain/langgraph";
import { describe, expect, test } from "vitest";
import { CairnSaver } from "../../../src/adapters/langgraph/index.js";
import { all, prose, tap, useOwners } from "../helpers.js";
import { chat, conversation, Log, say, texts, textsOf, thread } from "./graphs.js";

const { connect } = useOwners();

/** Each call gives a saver that remembers nothing, as in a new process. */
async function processes() {
  const owner = await connect();
  return (options = {}) => new CairnSaver({ ...owner, ...options });
}

describe.each(["async", "sync", "exit"])("with durability %s", (durability) => {
  const config = { ...thread(), durability };

  test("a run that crashed goes on without repeating the tasks that had finished", async () => {
    const saver = await processes();
    const ran = [];
    const node = (name) => async () => {
      ran.push(name);
      if (name === "bad" && !ran.includes("mended")) {
        await new Promise((resolve) => setTimeout(resolve, 20));
        throw new Error("crash");
      }
      return { log: [name] };
    };
    const graph = new StateGraph(Log)
      .addNode({ first: node("first"), good: node("good"), bad: node("bad") })
      .addEdge(START, "first")
      .addEdge("first", "good")
      .addEdge("first", "bad");
    await expect(graph.compile({ checkpointer: saver() }).invoke({ log: [] }, config)).rejects.toThrow("crash");
    ran.push("mended");
    expect(await graph.compile({ checkpointer: saver() }).invoke(null, config)).toEqual({
      log: ["first", "bad", "good"],
    });
    expect(ran.sort()).toEqual(["bad", "bad", "first", "good", "mended"]);
  });

  test("a subgraph that asks twice is resumed twice", async () => {
    const saver = await processes();
    let prepared = 0;
    const inner = new StateGraph(Log)
      .addNode("prepare", () => ({ log: [`prepared ${++prepared}`] }))
      .addNode("ask", () => ({ log: [interrupt("name?"), interrupt("age?")] }))
      .addEdge(START, "prepare")
      .addEdge("prepare", "ask")
      .compile();
    const graph = () =>
      new StateGraph(Log).addNode("inner", inner).addEdge(START, "inner").compile({ checkpointer: saver() });
    expect((await graph().invoke({ log: [] }, config)).__interrupt__[0].value).toBe("name?");
    const { tasks } = await graph().getState(config, { subgraphs: true });
    expect(tasks[0].state.values).toEqual({ log: ["prepared 1"] });
    expect((await graph().invoke(new Command({ resume: "Ada" }), config)).__interrupt__[0].value).toBe("age?");
    expect(await graph().invoke(new Command({ resume: 36 }), config)).toEqual({ log: ["prepared 1", "Ada", 36] });
  });
});

test("a fan-out that is interrupted keeps each result once, in the order sent", async () => {
  const saver = await processes();
  const jobs = [...Array(12).keys()];
  let runs = 0;
  const work = async ({ job }) => {
    await new Promise((resolve) => setTimeout(resolve, 12 - job));
    if (job === 5) interrupt("go on?");
    runs++;
    return { log: [job] };
  };
  const graph = new StateGraph(Log)
    .addNode("work", work)
    .addConditionalEdges(START, () => jobs.map((job) => new Send("work", { job })));
  await graph.compile({ checkpointer: saver() }).invoke({ log: [] }, thread());
  expect(await graph.compile({ checkpointer: saver() }).invoke(new Command({ resume: true }), thread())).toEqual({
    log: jobs,
  });
  expect(runs).toBe(12);
});

test("updateState on an old checkpoint branches, and both branches keep their own messages", async () => {
  const saver = await processes();
  const graph = chat(saver());
  await say(graph, "one");
  const fork = (await graph.getState(thread())).config;
  await say(graph, "two");
  const left = (await graph.getState(thread())).config;
  await say(graph, "three", await graph.updateState(fork, { messages: ["edit"] }));

  expect(await texts(chat(saver()), left)).toEqual(conversation("one", "two"));
  expect(await texts(chat(saver()))).toEqual([...conversation("one"), "edit", ...conversation("three")]);
  const updates = await all(chat(saver()).getStateHistory(thread(), { filter: { source: "update" } }));
  expect(updates.map(({ parentConfig }) => parentConfig)).toEqual([fork]);
});

test("a fork of the session is a thread of its own, with its patched state and its pending interrupt", async () => {
  const saver = await processes();
  const graph = () =>
    new StateGraph(Annotation.Root({ plan: Annotation(), done: Annotation() }))
      .addNode("act", ({ plan }) => ({ done: `${interrupt("sure?")} ${plan.city}` }))
      .addEdge(START, "act")
      .compile({ checkpointer: saver() });
  await graph().invoke({ plan: { city: "Oslo" } }, thread());
  const { cairn } = saver();
  await cairn.checkpoints.fork((await cairn.sessions.latest("t")).id, {
    session: "f",
    patch: { plan: { city: "Rome" } },
  });
  await saver().deleteThread("t");

  expect((await graph().getState(thread("f"))).tasks[0].interrupts[0].value).toBe("sure?");
  expect((await graph().invoke(new Command({ resume: "visit" }), thread("f"))).done).toBe("visit Rome");
});

test("restoring a checkpoint of the session winds the thread back, also for a saver that was further on", async () => {
  const saver = (await processes())();
  await say(chat(saver), "one");
  const { id } = await saver.cairn.sessions.latest("t");
  await say(chat(saver), "two");
  await saver.cairn.checkpoints.restore(id);
  await say(chat(saver), "three");
  expect(await texts(chat(saver))).toEqual(conversation("one", "three"));
});

test("with parentSession, a token that is limited to that session runs and deletes new threads", async () => {
  const saver = await processes();
  const { cairn } = saver();
  await cairn.sessions.put("job");
  const { token } = await cairn.tokens.create({ scopes: ["read", "write", "delete"], session: "job" });
  const limited = saver({ token, parentSession: "job" });
  expect(await all(limited.list(thread()))).toEqual([]);
  await say(chat(limited), "one");
  expect((await cairn.sessions.get("job/t")).parentSession).toBe("job");
  expect(await texts(chat(saver({ parentSession: "job" })))).toEqual(await texts(chat(limited)));
  await limited.deleteThread("t");
  expect(await texts(chat(limited))).toEqual([]);

  await say(chat(saver({ parentSession: "job" })), "under the thread's own name");
  expect(await texts(chat(saver({ token, parentSession: "job" })))).toContain("under the thread's own name");
});

test("a limited token's subgraph reads a new thread while the root's first save is making it", async () => {
  const saver = await processes();
  const { cairn } = saver();
  await cairn.sessions.put("job");
  const { token } = await cairn.tokens.create({ scopes: ["read", "write"], session: "job" });
  // The root's save lands between the refusal of the read and its arrival.
  const { fetch } = tap(async ({ line }, send) => {
    const response = await send();
    if (line.endsWith("/latest") && response.status === 403)
      await say(chat(saver({ token, parentSession: "job" })), "one");
    return response;
  });
  const subgraph = { configurable: { thread_id: "t", checkpoint_ns: "inner" } };
  expect(await saver({ token, parentSession: "job", fetch }).getTuple(subgraph)).toBeUndefined();
  expect((await cairn.sessions.get("job/t")).parentSession).toBe("job");
});

describe.each([
  ["plain messages", undefined],
  ["a DeltaChannel", 5],
])("the cost of %s", (_, snapshotFrequency) => {
  test("is four requests a turn, and bytes for what changed", async () => {
    const saver = await processes();
    const wire = tap();
    const reply = (text) => prose(Number.parseInt(text, 10) + 1000, 3600);
    const graph = () => chat(saver({ fetch: wire.fetch }), { snapshotFrequency, reply });
    const warm = graph();
    const turn = async (on, n) => {
      wire.reset();
      await say(on, `${n} ${prose(n, 400)}`);
      expect(wire.requests).toHaveLength(4);
      expect(wire.sent()).toBeLessThan(12_000);
    };
    for (let n = 0; n < 6; n++) await turn(warm, n);
    expect(wire.received()).toBeLessThan(10_000);
    await turn(graph(), 6);

    wire.reset();
    const history = await all(graph().getStateHistory(thread()));
    expect(history.map((state) => textsOf(state).length).slice(0, 4)).toEqual([14, 13, 12, 12]);
    expect(history).toHaveLength(21);
    expect(wire.requests).toHaveLength(1);
  });
});
