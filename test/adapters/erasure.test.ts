import { afterEach, expect, test, vi } from "vitest";
import { CairnSessionStore } from "../../src/adapters/claude/index.js";
import { CairnSaver } from "../../src/adapters/langgraph/index.js";
import { CairnSession } from "../../src/adapters/openai-agents/index.js";
import { Cairn } from "../../src/client/index.js";
import { useOwners } from "./helpers.js";
import { chat, say } from "./langgraph/graphs.js";

const { connect } = useOwners();
const KEY = { projectKey: "project", sessionId: "one" };
const item = (content) => ({ role: "user", content });
afterEach(() => vi.unstubAllEnvs());

/** The text of every part of every checkpoint that the owner has. */
async function readable(cairn) {
  const texts = [];
  for await (const { id, parts } of cairn.checkpoints.list()) {
    for (const name of Object.keys(parts)) texts.push(Buffer.from(await cairn.checkpoints.readPart(id, name)));
  }
  return texts.join("\n");
}

async function pinHead(cairn, session) {
  await cairn.checkpoints.update((await cairn.sessions.latest(session)).id, { pinned: true });
}

async function conversationWithSecrets(owner) {
  const session = new CairnSession({ ...owner, sessionId: "chat" });
  await session.addItems([item("secret"), item("secret, popped")]);
  await pinHead(session.cairn, "chat");
  await session.popItem();
  await session.saveRunState("secret state");
  expect(await readable(session.cairn)).toContain("secret, popped");
  return session;
}

test("clearSession leaves nothing readable, pinned or not, and the session can be used again", async () => {
  const session = await conversationWithSecrets(await connect());
  await session.clearSession();
  expect(await readable(session.cairn)).toBe("");
  await session.addItems([item("anew")]);
  expect([await session.getItems(), await session.loadRunState()]).toEqual([[item("anew")], undefined]);
});

test("clearSession keeps the session's settings, sub-sessions, other namespaces and other parts", async () => {
  const session = await conversationWithSecrets(await connect());
  const { cairn } = session;
  await cairn.sessions.put("chat", { retention: { maxCount: 50 } });
  await cairn.session("chat").save({ notes: "part" });
  await cairn.session("chat", { namespace: "other" }).save({ history: "namespace" });
  await cairn.session("child", { parentSession: "chat" }).save({ history: "child" });
  await session.clearSession();
  expect((await readable(cairn)).split("\n").sort()).toEqual(["child", "namespace", "part"]);
  expect((await cairn.sessions.get("chat")).retention.maxCount).toBe(50);
  expect(await session.getItems()).toEqual([]);
});

test("clearSession fails and changes nothing if the token may not delete", async () => {
  const owner = await connect();
  const session = await conversationWithSecrets(owner);
  const { token } = await session.cairn.tokens.create({ scopes: ["read", "write"] });
  for (const settings of [{}, { agent: "support" }]) {
    await session.cairn.sessions.put("chat", settings);
    const clearing = new CairnSession({ ...owner, token, sessionId: "chat" }).clearSession();
    await expect(clearing).rejects.toMatchObject({ code: "FORBIDDEN" });
    expect(await session.getItems()).toEqual([item("secret")]);
  }
});

test("deleteThread erases a thread that has a pinned checkpoint", async () => {
  const saver = new CairnSaver(await connect());
  await say(chat(saver), "secret");
  await pinHead(saver.cairn, "t");
  await saver.deleteThread("t");
  expect(await readable(saver.cairn)).toBe("");
});

test.each([
  ["monday", "tuesday"],
  ["monday", ""],
  ["", "tuesday"],
])("the Claude store's delete of what CAIRN_SESSION=%s wrote fails under CAIRN_SESSION=%s", async (wrote, deletes) => {
  const owner = await connect();
  const cairn = new Cairn(owner);
  vi.stubEnv("CAIRN_SESSION", wrote);
  const writer = new CairnSessionStore(owner);
  await writer.append(KEY, [{ type: "user", text: "secret" }]);
  const session = await writer.sessionOf(KEY);
  await pinHead(cairn, session);

  vi.stubEnv("CAIRN_SESSION", deletes);
  await expect(new CairnSessionStore(owner).delete(KEY)).rejects.toThrow(`stored as "${session}"`);
  await new CairnSessionStore(owner).delete({ ...KEY, sessionId: "on" });
  await writer.delete(KEY);
  expect(await readable(cairn)).toBe("");
});
