import { createRequire } from "node:module";
import { setTimeout as sleep } from "node:timers/promises";
import { Command, END, entrypoint, interrupt, RunControl, Send, START, StateGraph, task } from "@langchain/langgraph";
import { CairnSaver } from "../../../src/adapters/langgraph/index.js";
import { tap, useOwners } from "../helpers.js";
import { Log, thread } from "./graphs.js";

const DAY = 86_400;
const DURABILITIES = ["async", "sync", "exit"];
const { server, connect } = useOwners();

const says = (text) => () => ({ log: [text] });
const asks = (question) => () => ({ log: [interrupt(question)] });
const resume = (answer) => new Command({ resume: answer });
const line = (nodes, options = {}) =>
  new StateGraph(Log).addSequence(nodes).addEdge(START, Object.keys(nodes)[0]).compile(options);

async function setUp(options = {}) {
  const owner = await connect();
  const checkpointer = new CairnSaver({ ...owner, ...options });
  const { sessions } = checkpointer.cairn;
  return { owner, checkpointer, sessions, status: async (id = "t") => (await sessions.get(id)).status };
}

test.for(DURABILITIES)("a thread waits, fails and completes, with the durability %s", async (durability) => {
  const { checkpointer, status } = await setUp();
  let isDown = true;
  const pay = () => {
    if (isDown) throw new Error("The bank is down");
    return { log: ["paid"] };
  };
  const twice = () => ({ log: [interrupt("sure?"), interrupt("really?")] });
  const graph = line({ plan: says("plan"), sub: line({ twice }), pay }, { checkpointer });
  const config = { ...thread(), durability };
  await graph.invoke({}, config);
  expect(await status()).toBe("waiting");
  await graph.invoke(resume("yes"), config);
  expect(await status()).toBe("waiting");
  await expect(graph.invoke(resume("yes"), config)).rejects.toThrow("The bank is down");
  expect(await status()).toBe("failed");
  isDown = false;
  await graph.invoke(null, config);
  expect(await status()).toBe("completed");
  await graph.invoke(resume("clicked twice"), config);
  expect(await status()).toBe("completed");
});

test("an answered thread leaves the inbox while its node runs, unless another task still waits", async () => {
  const { checkpointer, status } = await setUp();
  const slow = async () => {
    interrupt("go?");
    await expect.poll(status, { timeout: 60_000 }).toBe("running");
  };
  const single = line({ slow }, { checkpointer });
  await single.invoke({}, thread());
  await single.invoke(resume("yes"), thread());

  const fanOut = new StateGraph(Log)
    .addNode("ask", ({ n }) => ({ log: [interrupt(n)] }))
    .addConditionalEdges(START, () => [1, 2].map((n) => new Send("ask", { n })))
    .compile({ checkpointer });
  const { __interrupt__: questions } = await fanOut.invoke({}, thread("fan"));
  await fanOut.invoke(resume({ [questions[0].id]: "yes" }), thread("fan"));
  expect(await status("fan")).toBe("waiting");
  await fanOut.invoke(resume({ [questions[1].id]: "no" }), thread("fan"));
  expect(await status("fan")).toBe("completed");
});

test("a second question does not overtake a slow answer", async () => {
  let isSlow = false;
  const wire = tap(async ({ body }, send) => {
    if (isSlow && body.includes('"status":"running"')) await sleep(1200);
    return send();
  });
  const { checkpointer, status } = await setUp({ fetch: wire.fetch });
  const twice = async () => ({ log: [interrupt("sure?"), await sleep(20), interrupt("really?")] });
  const graph = line({ twice }, { checkpointer });
  await graph.invoke({}, thread());
  isSlow = true;
  await graph.invoke(resume("yes"), thread());
  expect(await status()).toBe("waiting");
});

test("a checkpoint is completed exactly when LangGraph has nothing next", async () => {
  const sent = new Map();
  const wire = tap(({ line, body }, send) => {
    const save = line === "POST /v1/checkpoints" && JSON.parse(body);
    if (save) sent.set(save.key, save.status);
    return send();
  });
  const { checkpointer } = await setUp({ fetch: wire.fetch });
  const joins = new StateGraph(Log)
    .addNode("a", says("a"))
    .addNode("b", () => new Command({ goto: [new Send("sent", {}), END] }), { ends: ["sent"] })
    .addNode("sent", says("sent"))
    .addNode("never", says("never"))
    .addNode("both", says("both"))
    .addNode("stuck", says("stuck"))
    .addNode("late", says("late"), { defer: true })
    .addConditionalEdges(START, () => ["a", "b"], ["a", "b", "never"])
    .addEdge(["a", "sent"], "both")
    .addEdge(["a", "never"], "stuck")
    .addEdge(["a", "b"], "late")
    .compile({ checkpointer });
  expect((await joins.invoke({}, thread())).log.sort()).toEqual(["a", "both", "late", "sent"]);
  for await (const { config, next } of joins.getStateHistory(thread()))
    expect(sent.get(config.configurable.checkpoint_id), next.join()).toBe(next.length > 0 ? "running" : "completed");
});

test("a workflow of the functional API, and a graph that stops before a node, wait too", async () => {
  const { checkpointer, status } = await setUp({ waitsBefore: ["pay"] });
  const draft = task("draft", () => "draft");
  const workflow = entrypoint({ name: "review", checkpointer }, async () => interrupt(await draft()));
  await workflow.invoke("go", thread("flow"));
  expect(await status("flow")).toBe("waiting");
  await workflow.invoke(resume("yes"), thread("flow"));
  expect(await status("flow")).toBe("completed");

  const graph = line({ plan: says("plan"), pay: says("paid") }, { checkpointer, interruptBefore: ["pay"] });
  await graph.invoke({}, thread());
  await graph.updateState(thread(), { log: ["edited"] });
  expect(await status()).toBe("waiting");
  await graph.invoke(null, thread());
  expect(await status()).toBe("completed");
});

test.for(DURABILITIES)("a thread waits at a breakpoint, in a subgraph too, with %s", async (durability) => {
  const { checkpointer, status } = await setUp();
  const sub = line({ a: says("a"), b: says("b") }, { interruptBefore: ["b"] });
  const graph = line({ plan: says("plan"), sub, pay: says("paid") }, { checkpointer, interruptAfter: ["plan"] });
  const config = { ...thread(), durability };
  for (const input of [{}, null]) {
    await graph.invoke(input, config);
    // The mark then comes just after the run, and a read waits for it.
    if (durability === "sync") await graph.getState(config);
    expect(await status()).toBe("waiting");
    await server.advance(40 * DAY);
  }
  expect((await graph.invoke(null, config)).log.slice(-3)).toEqual(["a", "b", "paid"]);
  expect(await status()).toBe("completed");

  await line({ sub }, { checkpointer }).invoke({}, { ...thread("inner"), durability });
  await expect.poll(() => status("inner"), { timeout: 60_000 }).toBe("waiting");
});

test.for(DURABILITIES)(
  "an answer that leads a subgraph to a breakpoint leaves it waiting, with %s",
  async (durability) => {
    const { checkpointer, status } = await setUp();
    const graph = line(
      { sub: line({ ask: asks("?"), pay: says("paid") }, { interruptBefore: ["pay"] }) },
      { checkpointer },
    );
    for (const input of [{}, resume("yes")]) await graph.invoke(input, { ...thread(), durability });
    await graph.getState(thread());
    expect(await status()).toBe("waiting");
  },
);

test("a step that is under way does not wait, even if LangGraph has another copy of the checkpoint package", async () => {
  const required = createRequire(import.meta.url)("@langchain/langgraph");
  const { requests, fetch } = tap();
  const { checkpointer } = await setUp({ fetch });
  const State = required.Annotation.Root({ count: required.Annotation() });
  const put = vi.spyOn(checkpointer, "put");
  const outlastsSave = async () => {
    await vi.waitFor(() => expect(put).toHaveResolvedTimes(2), { timeout: 60_000 });
    return { count: 1 };
  };
  const graph = new required.StateGraph(State).addSequence({ outlastsSave }).addEdge(START, "outlastsSave");
  // The ids of two copies are in no order within one millisecond.
  vi.useFakeTimers({ toFake: ["Date"] });
  onTestFinished(() => vi.useRealTimers());
  await graph.compile({ checkpointer }).invoke({ count: 0 }, thread());
  expect(requests.filter(({ body }) => body.includes("waiting"))).toEqual([]);
});

test("a run that is drained or meets its recursion limit does not wait", async () => {
  const { checkpointer, status } = await setUp();
  const control = new RunControl();
  const graph = line({ a: says("a"), drain: (_, run) => run.control.requestDrain(), c: says("c") }, { checkpointer });
  await expect(graph.invoke({}, { ...thread("drained"), control })).rejects.toThrow("shutdown");
  await expect(graph.invoke({}, { ...thread("limit"), recursionLimit: 1 })).rejects.toThrow("Recursion limit");
  expect([control.drainRequested, await status("drained"), await status("limit")]).toEqual([
    true,
    "running",
    "running",
  ]);
});

test("a thread that waits in a subgraph is approved after a year, and repeats nothing", async () => {
  const { owner, checkpointer } = await setUp();
  const charge = vi.fn(says("charged"));
  const build = (checkpointer) => line({ sub: line({ charge, refund: asks("refund?") }) }, { checkpointer });
  await build(checkpointer).invoke({}, thread());
  await server.advance(365 * DAY);
  await server.sweep();
  expect(await build(new CairnSaver(owner)).invoke(resume("yes"), thread())).toEqual({ log: ["charged", "yes"] });
  expect(charge).toHaveBeenCalledOnce();
});

test("a subgraph's own memory outlasts a long wait and a second question", async () => {
  const { checkpointer } = await setUp();
  let memory = [];
  const remembers = line({ note: says("noted") }, { checkpointer: true });
  const visit = async () => {
    memory = (await remembers.invoke({})).log;
  };
  const graph = new StateGraph(Log)
    .addNode("visit", visit)
    .addNode("first", asks("sure?"))
    .addNode("second", asks("really?"))
    .addEdge(START, "visit")
    .addConditionalEdges("visit", ({ log }) => (log.length > 0 ? END : "first"))
    .addEdge("first", "second")
    .addEdge("second", "visit")
    .compile({ checkpointer });
  await graph.invoke({}, thread());
  for (const _question of [1, 2]) {
    await server.advance(40 * DAY);
    await graph.invoke(resume("yes"), thread());
  }
  expect(memory).toEqual(["noted", "noted"]);
});

test.for(DURABILITIES)("answering an expired thread fails by name and stores nothing, with %s", async (durability) => {
  const { token } = await server.newOwner({ retention: { ceilingSeconds: 60 * DAY } });
  const { checkpointer, sessions } = await setUp({ token });
  const graph = line({ ask: asks("ok?") }, { checkpointer });
  await graph.invoke({}, thread());
  const { config: byId } = await graph.getState(thread());
  await server.advance(60 * DAY);
  for (const config of [thread(), byId, thread("unknown")]) {
    await expect(graph.invoke(resume("yes"), { ...config, durability })).rejects.toMatchObject({
      code: "NOT_FOUND",
      details: { reason: "resume" },
    });
  }
  const withUpdate = new Command({ resume: "yes", update: { log: ["edit"] } });
  await expect(graph.invoke(withUpdate, { ...thread(), durability })).rejects.toThrow("nothing to resume");
  expect(await sessions.list().toArray()).toMatchObject([{ id: "t", head: null }]);
  expect(await graph.invoke({ log: ["again"] }, { ...thread(), durability })).toMatchObject({ log: ["again"] });
});

test("an answer to a missing thread does not run the node that it goes to", async () => {
  const { checkpointer } = await setUp();
  const pay = vi.fn(says("paid"));
  const answer = new Command({ resume: "yes", goto: "pay" });
  await expect(line({ pay }, { checkpointer }).invoke(answer, thread())).rejects.toThrow("nothing to resume");
  expect(pay).not.toHaveBeenCalled();
});

test("chosen keys of a run label its thread, and an approver's do not replace them", async () => {
  const { checkpointer, sessions } = await setUp({ labels: ["user_id", "team"] });
  const graph = line({ ask: asks("ok?") }, { checkpointer });
  await graph.invoke({}, { ...thread("t", { user_id: 42, api_key: "secret" }), metadata: { team: "sales" } });
  await graph.invoke(resume("yes"), thread("t", { user_id: "boss" }));
  await graph.invoke({}, thread("anonymous"));
  const found = await sessions.list({ labels: { user_id: 42 } }).toArray();
  expect(found.map(({ id, labels }) => [id, labels])).toEqual([["t", { user_id: "42", team: "sales" }]]);
  await expect(graph.invoke({}, thread("bad", { user_id: { id: 1 } }))).rejects.toThrow("user_id is a label");
  await expect(sessions.erase({ labels: { team: "sales", user_id: undefined } })).rejects.toThrow("labels.user_id");
  expect(() => new CairnSaver({ labels: "user_id" })).toThrow("labels must be an array");
});
