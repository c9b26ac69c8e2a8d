import { afterEach, expect, test, vi } from "vitest";
import { CairnSessionStore } from "../../src/adapters/claude/index.js";
import { CairnSaver } from "../../src/adapters/langgraph/index.js";
import { CairnSession } from "../../src/adapters/openai-agents/index.js";
import { all, useOwners } from "./helpers.js";
import { chat, say, thread } from "./langgraph/graphs.js";

const { connect } = useOwners();
const item = (content) => ({ role: "user", content });
afterEach(() => vi.unstubAllEnvs());

test("each sessionId is a conversation of its own, whatever the default session is", async () => {
  vi.stubEnv("CAIRN_SESSION", "default");
  const owner = await connect();
  await new CairnSession({ ...owner, sessionId: "ada" }).addItems([item("Ada's")]);
  expect(await new CairnSession({ ...owner, sessionId: "bob" }).getItems()).toEqual([]);
  expect(await new CairnSession({ ...owner, session: "ada" }).getItems()).toEqual([item("Ada's")]);
  expect(() => new CairnSession({ sessionId: "ada", session: "bob" })).toThrow("differ");
});

test("with no id and no default session, each CairnSession is a new conversation", async () => {
  const owner = await connect();
  const first = new CairnSession(owner);
  await first.addItems([item("first")]);
  expect(await new CairnSession(owner).getItems()).toEqual([]);
  const again = new CairnSession({ ...owner, sessionId: await first.getSessionId() });
  expect(await again.getItems()).toEqual([item("first")]);
});

test("initialItems start a conversation, and are not added to one that exists", async () => {
  const options = { ...(await connect()), sessionId: "chat", initialItems: [item("start")], logger: console };
  await new CairnSession(options).addItems([item("next")]);
  expect(await new CairnSession(options).getItems()).toEqual([item("start"), item("next")]);
});

test("a history without a thread id is refused, and only an empty config or a search lists every thread", async () => {
  const saver = new CairnSaver(await connect());
  await say(chat(saver), "another user's");
  for (const configurable of [{ thread_id: undefined }, { threadId: "mine" }, undefined]) {
    await expect(all(chat(saver).getStateHistory({ configurable }, { limit: 5 }))).rejects.toThrow("thread_id must be");
  }
  expect(await all(saver.list({}))).toHaveLength(3);
  expect(await all(chat(saver).getStateHistory({}, { filter: { source: "input" } }))).toHaveLength(1);
});

test.each([
  [CairnSession, "sessionId"],
  [CairnSession, "session"],
  [CairnSessionStore, "session"],
  [CairnSaver, "parentSession"],
])("%o refuses a missing %s, an unknown option and plain http", (Adapter, name) => {
  for (const missing of [undefined, null, ""]) expect(() => new Adapter({ [name]: missing })).toThrow(`as its ${name}`);
  expect(() => new Adapter({ conversationId: "a" })).toThrow('no option "conversationId"');
  expect(() => new Adapter("chat-42")).toThrow("takes an object of options");
  const exposed = { url: "http://cairn.example", token: "token" };
  expect(() => new Adapter(exposed)).toThrow("plain http");
  expect(new Adapter({ ...exposed, allowHttp: true }).cairn.url).toBe(exposed.url);
});

test.each([
  ["ends in /v1", ({ url }) => ({ url: `${url}/v1` })],
  [
    "is another site's",
    () => ({ fetch: async () => Response.json({ error: { code: "NOT_FOUND" } }, { status: 404 }) }),
  ],
])("a url that %s passes neither for an empty conversation nor for an erased one", async (_, wrong) => {
  const owner = await connect();
  const options = { ...owner, ...wrong(owner) };
  const [saver, store] = [new CairnSaver(options), new CairnSessionStore({ ...options, session: "root" })];
  const session = new CairnSession({ ...options, sessionId: "chat" });
  const key = { projectKey: "project", sessionId: "chat" };
  const results = await Promise.allSettled([
    chat(saver).getState(thread()),
    all(chat(saver).getStateHistory(thread())),
    saver.deleteThread("t"),
    store.load(key),
    store.listSessions("project"),
    store.delete(key),
    session.getItems(),
    session.addItems([item("lost")]),
    session.clearSession(),
  ]);
  expect(results.map(({ reason }) => reason?.code ?? reason)).toEqual(results.map(() => "BAD_RESPONSE"));
});
