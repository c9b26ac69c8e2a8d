import { HumanMessage } from "@langchain/core/messages";
import { Command, interrupt, START, StateGraph } from "@langchain/langgraph";
import { SHAPES } from "../../../bench/shapes.js";
import { CairnSaver } from "../../../src/adapters/langgraph/index.js";
import { Cairn } from "../../../src/client/index.js";
import { prose, tap, useOwners } from "../helpers.js";
import { chat, Log, put, say, texts, thread } from "./graphs.js";

const { server, connect } = useOwners();

test("a thread with a subgraph goes on whole and cheaply while retention removes what it copied from", async () => {
  const [options, wire] = [await connect(), tap()];
  await new Cairn(options).sessions.put("t", { retention: { maxCount: 1 } });
  const said = [];
  const next = (length) => said[said.push(prose(said.length, length)) - 1];
  const checkpointer = new CairnSaver({ ...options, fetch: wire.fetch });
  const graph = SHAPES.subgraph.compile({ checkpointer, say: next, delta: false });
  for (let turn = 0; turn < 3; turn++) {
    wire.reset();
    await graph.invoke({ messages: [new HumanMessage(next(10_000))] }, thread());
    await server.sweep();
  }
  expect(wire.sent()).toBeLessThan(2 * 13_600);
  expect(await texts(chat(new CairnSaver(options)))).toEqual(said);
});

test("a slow node's turn is four requests too, and a fork's first turn sends only its own text", async () => {
  const [options, wire] = [await connect(), tap()];
  const saver = new CairnSaver({ ...options, fetch: wire.fetch });
  const isIdle = () => wire.requests.filter(({ received }) => received > 0).length === 3;
  await say(chat(saver, { reply: () => vi.waitUntil(isIdle, 20_000).then(() => prose(1, 30_000)) }), "one");
  expect(wire.requests).toHaveLength(4);
  expect(wire.sent()).toBeLessThan(36_000);

  await saver.cairn.checkpoints.fork((await saver.cairn.sessions.latest("t")).id, { session: "fork" });
  wire.reset();
  await say(chat(saver), "two", thread("fork"));
  expect(wire.sent()).toBeLessThan(6000);
  expect(await texts(chat(saver), thread("fork"))).toEqual(["one", prose(1, 30_000), "two", "re two"]);
});

test("a subgraph that a new saver resumes hands its earlier work to its caller without sending it again", async () => {
  const [options, wire] = [await connect(), tap()];
  const draft = prose(1, 30_000);
  const writer = new StateGraph(Log)
    .addNode("draft", () => ({ log: [draft] }))
    .addNode("review", () => void interrupt("Send it?"))
    .addEdge(START, "draft")
    .addEdge("draft", "review")
    .compile();
  const builder = new StateGraph(Log).addNode("writer", writer).addEdge(START, "writer");
  const newGraph = () => builder.compile({ checkpointer: new CairnSaver({ ...options, fetch: wire.fetch }) });
  await newGraph().invoke({ log: [] }, thread());
  wire.reset();
  await newGraph().invoke(new Command({ resume: "yes" }), thread());
  expect(wire.sent()).toBeLessThan(10_000);
  expect((await newGraph().getState(thread())).values.log).toEqual([draft]);
});

test("writes and a checkpoint that travel together each succeed or fail by themselves", async () => {
  const saver = new CairnSaver(await connect());
  const first = await put(saver, thread());
  const outcomes = await Promise.allSettled([
    saver.putWrites(first, [["a", 1]], "good"),
    saver.putWrites(first, [["a", 2]], "too long a name".repeat(100)),
    put(saver, thread("t", { checkpoint_id: "missing" })),
  ]);
  expect(outcomes.map(({ status }) => status)).toEqual(["fulfilled", "rejected", "rejected"]);
  const second = await Promise.allSettled([saver.putWrites(first, [["a", 2]], "x".repeat(600)), put(saver, first)]);
  expect(second.map(({ status }) => status)).toEqual(["rejected", "fulfilled"]);
  expect((await saver.getTuple(first)).pendingWrites).toEqual([["good", "a", 1]]);
});
