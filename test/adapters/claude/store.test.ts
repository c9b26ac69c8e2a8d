import { randomUUID } from "node:crypto";
import { mkdirSync, mkdtempSync, realpathSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import {
  deleteSession,
  forkSession,
  getSessionMessages,
  getSubagentMessages,
  importSessionToStore,
  listSessions,
  renameSession,
} from "@anthropic-ai/claude-agent-sdk";
import { runSessionStoreConformance } from "@anthropic-ai/claude-agent-sdk/testing";
import { describe, expect, onTestFinished, test, vi } from "vitest";
import { CairnSessionStore } from "../../../src/adapters/claude/index.js";
import { Cairn } from "../../../src/client/index.js";
import { flaky, prose, tap, useOwners } from "../helpers.js";

const { connect } = useOwners();
const KEY = { projectKey: "project", sessionId: "one" };
const entry = (uuid, text = "") => ({ type: "user", uuid: String(uuid), text });

/** Each call gives a store that remembers nothing, as in a new process. */
async function processes() {
  const owner = await connect();
  return (options = {}) => new CairnSessionStore({ ...owner, ...options });
}

async function limitedTo(session) {
  const owner = await connect();
  const cairn = new Cairn(owner);
  const { token } = await cairn.tokens.create({ scopes: ["read", "write", "delete"], session });
  return { cairn, options: { ...owner, token } };
}

describe("conformance", () => {
  runSessionStoreConformance(async () => new CairnSessionStore(await connect()), { test });

  test("covers every optional method", () => {
    for (const method of ["listSessions", "listSessionSummaries", "delete", "listSubkeys"]) {
      expect(CairnSessionStore.prototype[method]).toBeTypeOf("function");
    }
  });
});

describe("conformance under one session, with a token limited to it", () => {
  runSessionStoreConformance(
    async () => new CairnSessionStore({ ...(await limitedTo("job")).options, session: "job" }),
    { test },
  );
});

test("a limited token's session is the default, and deleting that session deletes every transcript", async () => {
  const { cairn, options } = await limitedTo("job");
  const store = new CairnSessionStore(options);
  await store.append({ ...KEY, subpath: "subagents/a" }, [entry(1)]);
  await store.append(KEY, [entry(2)]);
  expect(await store.sessionOf(KEY)).toBe("job/claude/project/one");
  expect(await cairn.sessions.delete("job")).toMatchObject({ sessions: 3, checkpoints: 2 });
});

test("a uuid is stored once, within a batch and across processes, and an entry without one every time", async () => {
  const store = await processes();
  const first = store();
  await first.append(KEY, [entry(1), entry(1), { type: "tag" }]);
  await store().append(KEY, [entry(1), entry(2), { type: "tag" }]);
  await first.append(KEY, [entry(2), entry(3)]);
  await first.append(KEY, [entry(3)]);
  expect(await store().load(KEY)).toEqual([entry(1), { type: "tag" }, entry(2), { type: "tag" }, entry(3)]);
});

test("processes that append at once lose nothing, double nothing and keep their own order", async () => {
  const store = await processes();
  const steps = [0, 1, 2, 3];
  await Promise.all(
    ["a", "b", "c", "d"].flatMap((name) => {
      const own = store();
      return steps.map((step) => own.append(KEY, [entry(`shared${step}`), entry(`${name}${step}`)]));
    }),
  );
  const uuids = (await store().load(KEY)).map(({ uuid }) => uuid);
  for (const name of ["shared", "a", "b", "c", "d"]) {
    expect(uuids.filter((uuid) => uuid.startsWith(name))).toEqual(steps.map((step) => `${name}${step}`));
  }
});

test("entries that a store remembers are stored again after another process deleted or restored them away", async () => {
  const store = await processes();
  const first = store();
  await first.append(KEY, [entry(1)]);
  await store().delete(KEY);
  await first.append(KEY, [entry(1)]);
  const { id } = await first.cairn.sessions.latest(await first.sessionOf(KEY));
  await first.append(KEY, [entry(2)]);
  await first.cairn.checkpoints.restore(id);
  await first.append(KEY, [entry(2), entry(3)]);
  expect(await store().load(KEY)).toEqual([entry(1), entry(2), entry(3)]);
});

test("a refused request and a lost answer are retried, and double no entry", async () => {
  const store = await processes();
  await store({ fetch: flaky().fetch }).append(KEY, [{ type: "tag" }]);
  expect(await store().load(KEY)).toEqual([{ type: "tag" }]);
});

test("odd text in entries and keys round-trips, and no two keys share a transcript", async () => {
  const store = await processes();
  const keys = [
    { projectKey: "a/b", sessionId: "c" },
    { projectKey: "a", sessionId: "b/c" },
    { projectKey: "a", sessionId: "b%2Fc" },
    { projectKey: "a", sessionId: "b", subpath: "c" },
    { projectKey: "a", sessionId: "b", subpath: "../新聞/%2F\n\ud83d" },
  ];
  const entries = (index) => [
    { ...entry(1, "\0 \ud83d \u2028 \n 😀"), index },
    JSON.parse('{"type":"x","__proto__":{"a":1}}'),
  ];
  for (const [index, key] of keys.entries()) await store().append(key, entries(index));
  for (const [index, key] of keys.entries()) expect(await store().load(key)).toEqual(entries(index));
  expect((await store().listSessions("a")).map(({ sessionId }) => sessionId).sort()).toEqual(["b%2Fc", "b/c"]);
  expect((await store().listSubkeys(keys[3])).sort()).toEqual([keys[4].subpath, "c"]);
});

test("a batch that is larger than a request's body is appended whole", async () => {
  const store = await processes();
  const first = store();
  const large = entry(2, "long line ".repeat(1_700_000));
  await first.append(KEY, [entry(1)]);
  await store().append(KEY, [large]);
  await first.append(KEY, [entry(2), entry(3)]);
  const loaded = await store().load(KEY);
  expect(loaded.map(({ uuid }) => uuid)).toEqual(["1", "2", "3"]);
  expect(loaded[1].text === large.text).toBe(true);
});

test("a transcript that another tool saved with a cut last line goes on after it", async () => {
  const store = (await processes())();
  const history = `${JSON.stringify(entry(1))}\r\n\n{"type":"us`;
  await store.cairn.session(await store.sessionOf(KEY)).save({ history });
  await store.append(KEY, [entry(1), entry(2)]);
  expect(await store.load(KEY)).toEqual([entry(1), entry(2)]);
});

test("an append is one small request however long the transcript is, and a load is one too", async () => {
  const store = await processes();
  const wire = tap();
  const writer = store({ fetch: wire.fetch });
  const entries = Array.from({ length: 5020 }, (_, index) => entry(index, prose(index, 200)));
  await writer.append(KEY, entries.slice(0, 5000));
  wire.reset();
  for (const one of entries.slice(5000, 5018)) await writer.append(KEY, [one]);
  expect(wire.requests).toHaveLength(18);
  expect(wire.sent() / 18).toBeLessThan(600);

  await store().append(KEY, [entries[5018]]);
  wire.reset();
  await writer.append(KEY, [entries[5019]]);
  expect(wire.received()).toBeLessThan(5000);

  wire.reset();
  expect(await writer.load(KEY)).toEqual(entries);
  expect(wire.requests).toHaveLength(1);
});

test("the Claude Agent SDK imports, reads, renames, forks and deletes a transcript through the store", async () => {
  const dir = realpathSync(mkdtempSync(join(tmpdir(), "cairn-claude-")));
  vi.stubEnv("CLAUDE_CONFIG_DIR", join(dir, "config"));
  onTestFinished(() => {
    vi.unstubAllEnvs();
    rmSync(dir, { recursive: true });
  });
  const sessionId = randomUUID();
  const transcript = (said, more = {}) => {
    const uuids = said.map(() => randomUUID());
    const lines = said.map((content, index) => {
      const role = index % 2 ? "assistant" : "user";
      const link = { uuid: uuids[index], parentUuid: uuids[index - 1] ?? null, sessionId, cwd: dir, ...more };
      return JSON.stringify({ type: role, ...link, timestamp: new Date().toISOString(), message: { role, content } });
    });
    return `${lines.join("\n")}\n`;
  };
  const said = ["Fix the parser", "Done.", "Add a test 😀", "Added."];
  const project = join(dir, "config/projects", dir.replace(/[^A-Za-z0-9]/g, "-"));
  mkdirSync(join(project, sessionId, "subagents"), { recursive: true });
  writeFileSync(join(project, `${sessionId}.jsonl`), transcript(said));
  writeFileSync(
    join(project, sessionId, "subagents/agent-a1.jsonl"),
    transcript(["Look", "Found"], { isSidechain: true }),
  );

  const store = await processes();
  await importSessionToStore(sessionId, store(), { dir, batchSize: 3 });
  await importSessionToStore(sessionId, store(), { dir });
  rmSync(project, { recursive: true });

  const where = () => ({ dir, sessionStore: store() });
  const contents = (messages) => messages.map(({ message }) => message.content);
  expect(contents(await getSessionMessages(sessionId, where()))).toEqual(said);
  expect(contents(await getSubagentMessages(sessionId, "a1", where()))).toEqual(["Look", "Found"]);
  await renameSession(sessionId, "Parser", where());
  expect(await listSessions(where())).toMatchObject([{ sessionId, customTitle: "Parser", firstPrompt: said[0] }]);

  const fork = await forkSession(sessionId, where());
  await deleteSession(sessionId, where());
  expect(contents(await getSessionMessages(fork.sessionId, where()))).toEqual(said);
  expect(await listSessions(where())).toMatchObject([{ sessionId: fork.sessionId }]);
});

test.each([
  ["landed", true],
  ["did not land", false],
])("a batch that its caller repeats after a failure that %s is stored once, even without uuids", async (_, lands) => {
  const open = await processes();
  let failures = 0;
  const wire = tap(async (_request, send) => {
    if (failures-- <= 0) return send();
    if (lands) await send();
    throw new TypeError("fetch failed");
  });
  const store = open({ fetch: wire.fetch, retries: 0 });
  const batch = [{ type: "tag" }];
  await store.append(KEY, [entry(1)]);
  failures = 2;
  await expect(store.append(KEY, batch)).rejects.toMatchObject({ code: "NETWORK_ERROR" });
  await expect(store.append(KEY, batch)).rejects.toMatchObject({ code: "NETWORK_ERROR" });
  await open().append(KEY, [entry(2)]);
  await store.append(KEY, batch);
  const once = lands ? [entry(1), ...batch, entry(2)] : [entry(1), entry(2), ...batch];
  expect(await open().load(KEY)).toEqual(once);
  await store.append(KEY, batch);
  expect(await open().load(KEY)).toEqual([...once, ...batch]);
});

test("finds a conversation from another folder and extends it where it began, but never across tenants", async () => {
  const newStore = await processes();
  const sessionId = randomUUID();
  const key = (projectKey, subpath = undefined) => ({ projectKey, sessionId, subpath });
  await newStore().append(key("-srv-a"), [entry(1)]);
  await newStore().append(key("-srv-a", "subagents/agent-1"), [entry(2)]);
  await newStore().append(key("-srv-b"), [entry(3)]);
  for (const folder of ["-srv-a", "-srv-b", "C--app"])
    expect(await newStore().load(key(folder))).toEqual([entry(1), entry(3)]);
  expect(await newStore().listSubkeys(key("-srv-b"))).toEqual(["subagents/agent-1"]);
  expect(await newStore().load(key("tenant-1"))).toBeNull();
  await newStore().delete(key("-srv-b"));
  await newStore().append(key("tenant-1"), [entry(4)]);
  expect(await newStore().load(key("-srv-a"))).toBeNull();
});
