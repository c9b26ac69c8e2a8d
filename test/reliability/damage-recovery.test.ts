// Once the sweep has found damage, each of our clients sends its parts whole, with no option set.
import { rmSync } from "node:fs";
import { join } from "node:path";
import { CairnSessionStore } from "../../src/adapters/claude/index.js";
import { CairnSaver } from "../../src/adapters/langgraph/index.js";
import { CairnSession } from "../../src/adapters/openai-agents/index.js";
import { Cairn } from "../../src/client/index.js";
import { prose } from "../adapters/helpers.js";
import { chat, conversation, say, texts } from "../adapters/langgraph/graphs.js";
import { startAgent } from "../cli/agents/agent.js";
import { newMachine } from "../cli/harness.js";
import { git, read, repository, write } from "../cli/workspace/files.js";
import { emptyStore } from "../harness/leftovers.js";
import { flipped, statusOf } from "../harness/operations.js";
import { useServer } from "../harness/server.js";

const server = useServer();
let owner = { url: "", token: "" };
beforeEach(async () => {
  await emptyStore(server);
  owner = { url: server.url, token: (await server.newOwner()).token };
});

/** Damages every pack, and lets the sweep find that. */
async function damageEverything() {
  await server.sweep();
  const objects = await server.objects();
  for (const { key } of objects) await server.setObject(key, flipped(await server.getObject(key)));
  await server.sweep();
  expect((await statusOf(server)).damage.logs).toBe(objects.length);
}

test("a handle sends whole a part that changed, and one that it would have kept", async () => {
  const session = new Cairn(owner).session("s");
  const [history, plan] = [prose(1, 5000), { steps: prose(2, 5000) }];
  await session.save({ history, plan });
  await damageEverything();
  await session.save({ history: `${history}more` });
  expect((await new Cairn(owner).session("s").load()).parts).toEqual({ history: `${history}more`, plan });
});

test("a handle without a copy of a kept part reads it if it can, and otherwise names it", async () => {
  const first = await new Cairn(owner).session("s").save({ plan: "kept" });
  await server.sql("UPDATE logs SET damaged = 1, label = NULL");
  const session = new Cairn(owner).session("s", { expectedHead: false });
  const second = await session.save({ step: 1 });
  expect(second.parts.plan).toEqual(first.parts.plan);
  await new Cairn(owner).checkpoints.delete(first.id);
  await damageEverything();
  await expect(session.save({ step: 2 })).rejects.toMatchObject({ code: "BASE_GONE", message: /"plan"/ });
  await session.save({ step: 2, plan: null });
});

test("a fork keeps a part of a damaged log only if that version can be read", async () => {
  const cairn = new Cairn(owner);
  const { id } = await cairn.session("s").save({ plan: prose(1, 5000) });
  await server.sweep();
  await server.sql("UPDATE logs SET damaged = 1");
  await cairn.checkpoints.fork(id, { session: "sound" });
  expect((await cairn.session("sound").load()).parts.plan).toBe(prose(1, 5000));
  await damageEverything();
  await expect(cairn.checkpoints.fork(id, { session: "bad" })).rejects.toMatchObject({ code: "DATA_CORRUPT" });
  await cairn.checkpoints.fork(id, { session: "bad", parts: { plan: null } });
});

test.each([false, true])("LangGraph's saver goes on, with delta channels: %s", async (delta) => {
  const graph = chat(new CairnSaver(owner), { delta });
  const first = prose(1, 5000);
  await say(graph, first);
  await damageEverything();
  await say(graph, "two");
  expect(await texts(chat(new CairnSaver(owner), { delta }))).toEqual(conversation(first, "two"));
});

test("the OpenAI Agents session goes on", async () => {
  const items = [prose(1, 5000), "two"].map((content) => ({ type: "message", role: "user", content }));
  const session = new CairnSession({ ...owner, session: "chat" });
  await session.addItems([items[0]]);
  await damageEverything();
  expect(await session.getItems()).toEqual([items[0]]);
  await session.addItems([items[1]]);
  expect(await new CairnSession({ ...owner, session: "chat" }).getItems()).toEqual(items);
});

test("the Claude store goes on, and fails by name in a process that never had the transcript", async () => {
  const key = { projectKey: "project", sessionId: "one" };
  const entries = [prose(1, 5000), "two", "three"].map((text, n) => ({ type: "user", uuid: String(n), text }));
  const store = new CairnSessionStore(owner);
  for (const entry of entries.slice(0, 2)) await store.append(key, [entry]);
  await damageEverything();
  await expect(new CairnSessionStore(owner).append(key, [entries[2]])).rejects.toMatchObject({ code: "DATA_CORRUPT" });
  await store.append(key, [entries[2]]);
  expect(await new CairnSessionStore(owner).load(key)).toEqual(entries);
  expect(await new CairnSessionStore(owner).listSessionSummaries("project")).toHaveLength(1);
});

function newProject() {
  const machine = newMachine({ CAIRN_URL: owner.url, CAIRN_TOKEN: owner.token, CAIRN_SESSION: "run" });
  const remote = join(machine.root, "remote.git");
  git(machine.root, "clone", "-q", "--bare", repository(machine.folder("seed"), { "a.txt": prose(1, 5000) }), remote);
  git(machine.root, "clone", "-q", remote, "app");
  const app = write(join(machine.root, "app"), { "unpushed.txt": "unpushed" });
  git(app, "add", ".");
  git(app, "commit", "-qm", "Unpushed");
  return { machine, app };
}

test("the CLI saves a workspace whole, with its unpushed commits, and a share of it gives none of those", async () => {
  const { machine, app } = newProject();
  await machine.ok(["save", "--workspace", app]);
  await damageEverything();
  const { id, parts } = await machine.json(["save", "--workspace", app]);
  rmSync(app, { recursive: true });
  await machine.ok(["restore", id, "--workspace", app]);
  expect([read(app, "a.txt"), git(app, "log", "-1", "--format=%s").trim()]).toEqual([prose(1, 5000), "Unpushed"]);

  const { shared } = new Cairn({
    url: owner.url,
    token: (await new Cairn(owner).shares.create({ checkpoint: id })).secret,
  });
  expect(Object.keys(parts)).toContain("workspace.packs");
  expect(Object.keys((await shared.get()).parts)).toEqual(["workspace.tar", "workspace.tar.index"]);
  expect(Buffer.from(await shared.readPart("workspace.tar.index")).toString()).not.toContain(machine.root);
});

test("a hook saves everything whole, and drops a damaged part of which it has no copy", async () => {
  const { machine, app } = newProject();
  const agent = await startAgent(machine, app);
  await agent.turn("First", () => write(agent.companions, { "tool-results/one.txt": "result" }));
  const cairn = new Cairn(owner);
  await machine.ok(["save", "--part", `notes=${join(app, "a.txt")}`], { cwd: app });
  await agent.turn("Second");
  await damageEverything();
  await agent.turn("Third", () => write(app, { "b.txt": "new" }));
  const head = await cairn.sessions.latest("run");
  const parts = await cairn.content.resolve(head);
  expect(head.name).toBe("turn-3");
  expect([...parts.keys()]).toEqual(
    expect.arrayContaining(["workspace.packs", "workspace.tar", "history-files.tar", "turn"]),
  );
  expect(Buffer.from(parts.get("history").bytes).toString()).toBe(read(agent.transcript, ""));
});
