import { isDeepStrictEqual } from "node:util";
import { Document } from "@langchain/core/documents";
import { ToolMessage } from "@langchain/core/messages";
import { Annotation, MessagesAnnotation, START, StateGraph, UntrackedValueChannel } from "@langchain/langgraph";
import { expect, test } from "vitest";
import { CairnSessionStore } from "../../src/adapters/claude/index.js";
import { CairnSaver } from "../../src/adapters/langgraph/index.js";
import { CairnSession } from "../../src/adapters/openai-agents/index.js";
import { useOwners } from "./helpers.js";
import { thread } from "./langgraph/graphs.js";

const { connect } = useOwners();
const BUILT_INS = {
  when: new Date(0),
  id: 2n ** 64n,
  score: Number.NaN,
  byName: new Map([["a", new Set([new Date(1)])]]),
  vector: Float32Array.of(0.5),
  file: Buffer.from("hi"),
  error: new TypeError("no"),
  match: Object.assign(["b"], { index: 1 }),
  gaps: [undefined],
  serialised: [
    { lc: 2, type: "undefined" },
    { lc: 1, type: "constructor", id: ["unknown"], kwargs: {} },
  ],
  lookalike: { $cairnValue: "1", $cairn: "Date" },
};

function graphThatReturns(update, owner) {
  return new StateGraph(Annotation.Root({ ...MessagesAnnotation.spec, data: Annotation(), file: Annotation() }))
    .addNode("node", () => update)
    .addEdge(START, "node")
    .compile({ checkpointer: new CairnSaver(owner) });
}

test("a graph's state keeps the built-ins that LangGraph's serialiser loses, also in a message", async () => {
  const owner = await connect();
  const message = new ToolMessage({ content: "done", tool_call_id: "call", artifact: BUILT_INS });
  const document = new Document({ pageContent: "text", metadata: { when: new Date(0) } });
  const update = { data: { ...BUILT_INS, document }, file: BUILT_INS.file, messages: [message] };
  await graphThatReturns(update, owner).invoke({ messages: ["go"] }, thread());
  const { data, file, messages } = (await graphThatReturns({}, owner).getState(thread())).values;
  expect(data).toStrictEqual(update.data);
  expect(messages[1]).toBeInstanceOf(ToolMessage);
  expect(isDeepStrictEqual([messages[1].artifact, file], [BUILT_INS, BUILT_INS.file])).toBe(true);
});

test("a graph whose state holds a function or a cycle fails with the value's path", async () => {
  const owner = await connect();
  const cycle = {};
  cycle.run = cycle;
  for (const [id, data] of Object.entries({ cycle, callback: { run: () => 1 } })) {
    const run = graphThatReturns({ data }, owner).invoke({ messages: ["go"] }, thread(id));
    await expect(run).rejects.toMatchObject({ details: { path: "data.run" } });
  }
});

test.each([
  new (class Cart {
    items = [];
  })(),
  new (class Refusal extends Error {})("no"),
  new (class Registry extends Map {})(),
  new URLSearchParams("a=1"),
  Promise.resolve(),
  { [Symbol("key")]: 1 },
])("a graph whose state holds %o, which would come back as something else, fails with its path", async (value) => {
  const run = graphThatReturns({ data: { value } }, await connect()).invoke({ messages: ["go"] }, thread());
  await expect(run).rejects.toMatchObject({ details: { path: "data.value" } });
});

test("a message that holds an instance of another class fails the run", async () => {
  const messages = [new ToolMessage({ content: "done", tool_call_id: "call", artifact: new Headers({ a: "1" }) })];
  const run = graphThatReturns({ messages }, await connect()).invoke({ messages: ["go"] }, thread());
  await expect(run).rejects.toThrow(/artifact cannot be saved: it is an instance of _?Headers/);
});

test("a run's input may hold anything for an untracked channel, but not for another", async () => {
  const graph = new StateGraph(Annotation.Root({ tools: () => new UntrackedValueChannel(), data: Annotation() }))
    .addNode("node", ({ tools }) => ({ data: tools.run() }))
    .addEdge(START, "node")
    .compile({ checkpointer: new CairnSaver(await connect()) });
  const tools = { run: () => "ran", headers: new Headers() };
  await graph.invoke({ tools }, thread());
  expect((await graph.getState(thread())).values).toEqual({ data: "ran" });
  await expect(graph.invoke({ tools, data: tools }, thread())).rejects.toThrow("data.run");
});

test("an OpenAI item keeps built-ins, and one that holds a function is refused", async () => {
  const options = { ...(await connect()), sessionId: "chat" };
  const items = [BUILT_INS, { $cairn: "Date" }].map((providerData) => ({ role: "user", content: "a", providerData }));
  await new CairnSession(options).addItems(items);
  expect(isDeepStrictEqual(await new CairnSession(options).getItems(), items)).toBe(true);
  await expect(new CairnSession(options).addItems([{ run: () => 1 }])).rejects.toThrow("items[0].run");
});

test("an OpenAI item that another client saved keeps a long id's digits", async () => {
  const session = new CairnSession({ ...(await connect()), sessionId: "chat" });
  const history = '{"id":1234567890123456789}\n';
  await session.cairn.session("chat").save({ history });
  await session.replaceHistoryWithCompaction(await session.getItems());
  expect(await session.getItems()).toEqual([{ id: 1234567890123456789n }]);
});

test("a Claude entry that is not plain JSON is refused", async () => {
  const store = new CairnSessionStore(await connect());
  const append = store.append({ projectKey: "a", sessionId: "b" }, [{ type: "user", seen: new Set([1]) }]);
  await expect(append).rejects.toThrow("entries[0].seen");
});
