import { Command, interrupt, START, StateGraph } from "@langchain/langgraph";
import { expect, test } from "vitest";
import { CairnSaver } from "../../../src/adapters/langgraph/index.js";
import { tap, useOwners } from "../helpers.js";
import { Log, thread } from "./graphs.js";

const { server, connect } = useOwners();

/** A thread that waits. Its node asks `questions` times, and notes each answer as soon as it has it. */
async function waiting({ questions = 1, nested = false } = {}) {
  const owner = await connect();
  const acted = [];
  const ask = new StateGraph(Log)
    .addNode("ask", () => {
      const answers = Array.from({ length: questions }, () => acted[acted.push(interrupt("?")) - 1]);
      return { log: answers };
    })
    .addEdge(START, "ask");
  const builder = nested ? new StateGraph(Log).addNode("inner", ask.compile()).addEdge(START, "inner") : ask;
  const graphOf = (options = {}) => builder.compile({ checkpointer: new CairnSaver({ ...owner, ...options }) });
  const [{ id }] = (await graphOf().invoke({ log: [] }, thread())).__interrupt__;
  return { graphOf, acted, id };
}

const answer = (graph, resume, options = {}) => graph.invoke(new Command({ resume }), { ...thread(), ...options });

/** A `fetch` whose requests for a lease wait for `ready`. */
const leasingAfter = (ready) =>
  tap(async ({ line }, send) => {
    if (line.endsWith("/lease")) await ready();
    return send();
  }).fetch;

test.each([{}, { nested: true, byId: true }, { durability: "exit" }])(
  "of two answers at once, only one runs: %j",
  async ({ nested, byId, durability }) => {
    const { graphOf, acted, id } = await waiting({ nested });
    const arrived = [];
    const fetch = leasingAfter(() => new Promise((go) => arrived.push(go) >= 2 && arrived.map((each) => each())));
    const results = await Promise.allSettled(
      ["approve", "reject"].map((text) => answer(graphOf({ fetch }), byId ? { [id]: text } : text, { durability })),
    );
    expect(results.flatMap(({ reason }) => reason ?? [])).toMatchObject([{ code: "HEAD_MOVED" }]);
    expect(acted).toEqual([results[0].reason ? "reject" : "approve"]);
    expect((await graphOf().getState(thread())).values.log).toEqual(acted);
  },
);

test.each(["at a breakpoint", "after an edit"])("of two runs that go on %s, only one acts", async (where) => {
  const owner = await connect();
  let paid = 0;
  const pay = () => ({ log: [++paid] });
  const builder = new StateGraph(Log).addSequence({ plan: () => ({}), pay }).addEdge(START, "plan");
  const graphOf = (fetch) =>
    builder.compile({ checkpointer: new CairnSaver({ ...owner, fetch }), interruptBefore: ["pay"] });
  await graphOf().invoke({}, thread());
  if (where === "after an edit") await graphOf().updateState(thread(), { log: ["edit"] });
  const arrived = [];
  const fetch = leasingAfter(() => new Promise((go) => arrived.push(go) >= 2 && arrived.map((each) => each())));
  const results = await Promise.allSettled([1, 2].map(() => graphOf(fetch).invoke(null, thread())));
  expect(results.flatMap(({ reason }) => reason ?? [])).toMatchObject([{ code: "HEAD_MOVED" }]);
  expect(paid).toBe(1);
});

test.each(["async", "exit"])(
  "a run that is rejected or aborted does not keep the next one out, with %s",
  async (durability) => {
    const stop = new AbortController();
    const pay = () => (stop.signal.aborted ? { log: ["paid"] } : new Promise(() => stop.abort()));
    const graph = new StateGraph(Log)
      .addNode("pay", pay)
      .addEdge(START, "pay")
      .compile({ checkpointer: new CairnSaver(await connect()), interruptBefore: ["pay"] });
    const config = { ...thread(), durability };
    await graph.invoke({}, config);
    await expect(graph.invoke(new Command({}), config)).rejects.toThrow("empty Command");
    await expect(graph.invoke(null, { ...config, signal: stop.signal })).rejects.toThrow(/abort/i);
    expect((await graph.invoke(null, config)).log).toEqual(["paid"]);
  },
);

test("a run that stops again in a subgraph does not keep the next one out", async () => {
  const steps = new StateGraph(Log).addSequence({ a: () => ({}), b: () => ({ log: ["b"] }) }).addEdge(START, "a");
  const graph = new StateGraph(Log)
    .addNode("sub", steps.compile({ interruptBefore: ["a", "b"] }))
    .addEdge(START, "sub")
    .compile({ checkpointer: new CairnSaver(await connect()) });
  for (const input of [{}, null]) await graph.invoke(input, thread());
  expect((await graph.invoke(null, thread())).log).toEqual(["b"]);
});

test("a slow answer to the first question is not taken for the second, which can be answered at once", async () => {
  const { graphOf, acted } = await waiting({ questions: 2 });
  let start = () => {};
  const quick = new Promise((resolve) => {
    start = resolve;
  }).then(() => answer(graphOf(), "quick"));
  const slow = graphOf({ fetch: leasingAfter(() => start() ?? quick) });
  await expect(answer(slow, "slow")).rejects.toMatchObject({ code: "HEAD_MOVED" });
  expect((await answer(graphOf(), "second")).log).toEqual(["quick", "second"]);
  expect(acted).not.toContain("slow");
});

test("the lease of a run that died stops answers only until it runs out, and never a resume without one", async () => {
  const { graphOf } = await waiting();
  const saver = graphOf().checkpointer;
  const { id, leaseVersion } = await saver.checkpointOf(thread());
  await saver.cairn.checkpoints.lease(id, { holder: "dead", seconds: 30, version: leaseVersion });
  await expect(answer(graphOf(), "early")).rejects.toThrow("Another run is answering");
  expect((await graphOf().invoke(null, thread())).__interrupt__).toHaveLength(1);
  await server.advance(31);
  expect((await answer(graphOf(), "late")).log).toEqual(["late"]);
});

test("an answer that LangGraph rejects does not keep the next one out", async () => {
  const graph = (await waiting()).graphOf();
  await expect(graph.invoke(new Command({}), thread())).rejects.toThrow("empty Command");
  expect((await answer(graph, "yes")).log).toEqual(["yes"]);
});
