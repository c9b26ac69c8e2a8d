import { execFile, spawn } from "node:child_process";
import { once } from "node:events";
import { createInterface } from "node:readline";
import { setTimeout as sleep } from "node:timers/promises";
import { fileURLToPath } from "node:url";
import { promisify } from "node:util";
import { expect, onTestFinished, test, vi } from "vitest";
import { useServer } from "../../harness/server.js";
import { clientsOf } from "../support.js";

const server = useServer();

async function whyFresh(session, options) {
  const onFresh = vi.fn();
  expect(await session.load({ ...options, onFresh })).toBeNull();
  return onFresh.mock.calls[0][0];
}

test("load says why it starts afresh, and deletes nothing", async () => {
  const cairn = (await clientsOf(server))();
  const session = cairn.session("run");
  expect(await whyFresh(session)).toMatchObject({ reason: "no_session", head: null });
  await cairn.sessions.put("run");
  expect(await whyFresh(session)).toMatchObject({ reason: "empty", head: null });
  const { id } = await session.save({ state: 1 }, { traceId: "a", stateVersion: 1 });
  expect(await whyFresh(session, { traceId: "b" })).toMatchObject({ reason: "trace_mismatch", head: id });
  expect(await whyFresh(session, { stateVersion: 2 })).toMatchObject({ reason: "version_mismatch", head: id });
  await sleep(5);
  expect(await whyFresh(session, { maxAgeSeconds: 0 })).toMatchObject({ reason: "stale", head: id });
  expect((await session.load({ traceId: "a", stateVersion: 1, maxAgeSeconds: 600 })).parts).toEqual({ state: 1 });
});

test("a failure to load is thrown, never taken for a fresh start", async () => {
  const connect = await clientsOf(server);
  await expect(connect({ token: "wrong" }).session("run").load()).rejects.toMatchObject({ code: "UNAUTHORIZED" });
  await expect(
    connect({ url: `${server.url}/v1` })
      .session("run")
      .load(),
  ).rejects.toMatchObject({ code: "BAD_RESPONSE", status: 404 });
});

test("a fresh start inherits nothing from the rejected head, and passes the same guards next time", async () => {
  const connect = await clientsOf(server);
  await connect().session("run").save({ state: "old", scratch: "old" }, { traceId: "a" });
  const guards = { traceId: "b", stateVersion: 2 };
  const session = connect().session("run");
  expect(await session.load(guards)).toBeNull();
  expect((await session.save({ state: "new" })).parent).toBeNull();
  await session.save({ more: 1 });
  expect((await connect().session("run").load(guards)).parts).toEqual({ state: "new", more: 1 });
});

test("migrate runs once, and the next save stores all that it returned", async () => {
  const connect = await clientsOf(server);
  await connect()
    .session("run")
    .save({ state: { n: 1 }, log: "a b" }, { stateVersion: 1 });
  const migrate = vi.fn(async ({ state, log }) => ({ state: { count: state.n }, words: log.split(" ") }));
  const session = connect().session("run");
  expect((await session.load({ stateVersion: 2, migrate })).parts).toEqual({ state: { count: 1 }, words: ["a", "b"] });
  await session.save({ state: { count: 2 } });
  const again = await connect().session("run").load({ stateVersion: 2, migrate });
  expect(again.parts).toEqual({ state: { count: 2 }, words: ["a", "b"] });
  expect(migrate.mock.calls).toEqual([[{ state: { n: 1 }, log: "a b" }, 1]]);
});

test.each([
  [4, 5, 6],
  ["v1.2", "v1.9", "v1.10"],
])("migrate may decline, and code at %s is never given a state at %s", async (older, stateVersion, newer) => {
  const session = (await clientsOf(server))().session("run");
  await session.save({ state: 1 }, { stateVersion });
  const migrate = vi.fn(() => null);
  expect((await whyFresh(session, { stateVersion: older, migrate })).reason).toBe("version_mismatch");
  expect(migrate).not.toHaveBeenCalled();
  expect((await whyFresh(session, { stateVersion: newer, migrate })).reason).toBe("version_mismatch");
  expect(migrate).toHaveBeenCalledOnce();
});

test("clear removes the session, can be repeated, and leaves the handle usable", async () => {
  const cairn = (await clientsOf(server))();
  const session = cairn.session("run");
  await session.save({ state: "x".repeat(100) });
  await session.clear();
  await session.clear();
  expect(await cairn.sessions.list().toArray()).toEqual([]);
  expect((await session.save({ state: "x".repeat(101) })).sequence).toBe(1);
});

test.each(
  [
    [process.execPath, "loop.mjs"],
    ["python3", "plain_http.py"],
  ].map(([command, example]) => ({ command, example })),
)("$example, killed midway, resumes where it stopped", async ({ command, example }) => {
  const cairn = (await clientsOf(server))();
  const script = [fileURLToPath(new URL(`../../../examples/${example}`, import.meta.url))];
  const env = { ...process.env, CAIRN_URL: server.url, CAIRN_TOKEN: cairn.token, CAIRN_SESSION: "an/example" };

  const first = spawn(command, script, { env: { ...env, STEP_MS: "250" }, stdio: ["ignore", "pipe", "inherit"] });
  onTestFinished(() => void first.kill("SIGKILL"));
  const exited = once(first, "exit");
  for await (const line of createInterface(first.stdout)) if (line === "saved step 3") first.kill("SIGKILL");
  expect(await exited).toEqual([null, "SIGKILL"]);

  const { stdout } = await promisify(execFile)(command, script, { env: { ...env, STEP_MS: "0" } });
  const stopped = Number(/^resuming after step (\d+)/.exec(stdout)?.[1]);
  expect(stopped).toBeGreaterThanOrEqual(3);
  expect(stdout.trim().split(/\r?\n/).slice(1)).toEqual([
    ...Array.from({ length: 19 - stopped }, (_, i) => `saved step ${stopped + 1 + i}`),
    "result: 9 28 14 7 22 11 34 17 52 26 13 40 20 10 5 16 8 4 2 1",
  ]);
  expect(await cairn.sessions.list().toArray()).toEqual([]);
});

test("a token that is limited to a session resumes and clears a sub-session, and no other", async () => {
  const connect = await clientsOf(server);
  await connect().sessions.put("job");
  const limited = async (scopes) =>
    connect({ token: (await connect().tokens.create({ scopes, session: "job" })).token });
  const cairn = await limited(["read", "write", "delete"]);
  const open = (client = cairn) => client.session("job/worker", { parentSession: "job" });
  const session = open();
  const reasons = [];
  expect(await session.load({ onFresh: ({ reason }) => reasons.push(reason) })).toBeNull();
  expect(reasons).toEqual(["no_session"]);
  await session.save({ n: 1 });
  expect((await open().load()).parts).toEqual({ n: 1 });
  await expect(open(await limited(["write"])).load()).rejects.toMatchObject({ code: "FORBIDDEN" });
  await expect(open(await limited(["read"])).clear()).rejects.toMatchObject({ code: "FORBIDDEN" });
  await expect(cairn.session("other").load()).rejects.toMatchObject({ code: "FORBIDDEN" });
  await session.clear();
  await session.clear();
  expect(await open().load()).toBeNull();
});

test("saves go on with the traceId and stateVersion that the handle saved, loaded or restored", async () => {
  const connect = await clientsOf(server);
  const open = () => connect().session("run");
  const stamp = { traceId: "a", stateVersion: 1 };
  const session = open();
  const first = await session.save({ n: 1 }, stamp);
  await session.save({ n: 0 }, { traceId: "aside", moveHead: false });
  await session.save({ n: 2 });
  expect((await open().load(stamp)).parts).toEqual({ n: 2 });

  const editor = open();
  await editor.load();
  expect(await editor.save({ n: 3 })).toMatchObject(stamp);
  await editor.save({ n: 4 }, { stateVersion: 2 });
  await editor.restore(first.id);
  expect(await editor.save({ n: 5 })).toMatchObject(stamp);
  await editor.save({ n: 6 }, { traceId: null });
  expect((await editor.save({ n: 7 })).traceId).toBeNull();
});

test("parts that were not migrated are never saved under the new stateVersion", async () => {
  const connect = await clientsOf(server);
  const old = await connect().session("run").save({ old: 1 }, { stateVersion: 1 });
  const session = connect().session("run");
  await session.load({ stateVersion: 2, migrate: (parts) => ({ current: parts.old }) });
  await session.save({ more: 1 }, { parent: old.id });
  await expect(session.restore(old.id)).rejects.toMatchObject({ code: "VERSION_MISMATCH" });
  expect((await session.load({ stateVersion: 2 })).parts).toEqual({ current: 1, more: 1 });
});

test("a fresh start streams nothing of the rejected head", async () => {
  const session = (await clientsOf(server))().session("run");
  await session.save({ files: "old" }, { traceId: "a" });
  await session.load({ traceId: "b" });
  await expect(session.stream("files")).rejects.toMatchObject({ code: "NOT_FOUND" });
});

test("a guard that is null turns no head away, and an age may be any number", async () => {
  const session = (await clientsOf(server))().session("run");
  await session.save({ n: 1 }, { traceId: "a", stateVersion: 1 });
  for (const maxAgeSeconds of [null, 600.5, Number.POSITIVE_INFINITY]) {
    expect((await session.load({ traceId: null, stateVersion: null, maxAgeSeconds })).parts).toEqual({ n: 1 });
  }
});
