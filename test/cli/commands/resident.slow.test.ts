import { randomUUID } from "node:crypto";
import { once } from "node:events";
import { appendFileSync, cpSync, existsSync, readdirSync, rmSync, symlinkSync, writeFileSync } from "node:fs";
import { connect, createServer } from "node:net";
import { dirname, join, resolve } from "node:path";
import { text } from "node:stream/consumers";
import { expect, onTestFinished, test, vi } from "vitest";
import { namesIn } from "../../../src/cli/base/disk.js";
import { takeLock } from "../../../src/cli/base/lock.js";
import { MOST_RESIDENTS } from "../../../src/cli/commands/resident/start.js";
import { newAgent, startAgent } from "../agents/agent.js";
import { CLI } from "../harness.js";
import { read, repository, write } from "../workspace/files.js";
import { useWorkspaces } from "../workspace/fixture.js";

const setUp = useWorkspaces();
const eventually = <Value>(look: () => Value) => expect.poll(look, { timeout: 30_000, interval: 20 });
/** The test agent otherwise has every hook wait for the server. */
const AS_BY_DEFAULT = { CAIRN_HOOK_WAIT_SECONDS: "" };

/** A conversation whose first prompt has started a resident. */
async function setUpResident({ flags = [] as string[] } = {}) {
  const machine = await setUp();
  Object.assign(machine.env, { XDG_STATE_HOME: machine.folder("state") });
  const app = repository(machine.folder("app"), { "a.txt": "0" });
  const agent = await startAgent(machine, app, ...flags);
  const cardsFolder = join(machine.folder("state"), "cairn/residents");
  const cards = () => namesIn(cardsFolder);
  const hook = (event: string, fields = {}, env = {}) => agent.hook(event, fields, { ...AS_BY_DEFAULT, ...env });
  const edit = (text: string, env = {}) => {
    write(app, { "a.txt": text });
    return hook("PostToolUse", { tool_name: "Edit" }, env);
  };
  const cardPath = join(cardsFolder, `claude.${agent.id}`);
  const card = () => JSON.parse(read(cardPath, ""));
  /** Waits until one resident listens, other than `former`. */
  async function resident(former?: number) {
    const isReady = () => card().pid !== former && machine.residents().join() === String(card().pid);
    await eventually(isReady).toBe(true);
    return machine.residents()[0];
  }
  /** The text of `a.txt` in each checkpoint of a session. */
  async function savedTexts(session = "run") {
    await machine.ok(["flush"], { cwd: app });
    const saved = await machine.cairn.checkpoints.list({ session, order: "asc" }).toArray();
    const texts = [];
    for (const { id } of saved) texts.push((await machine.ok(["cat", id, "--file", "a.txt"])).stdout);
    return texts;
  }
  await hook("UserPromptSubmit");
  return { ...machine, app, agent, hook, edit, resident, card, cardPath, cards, cardsFolder, savedTexts };
}

/** Puts a git before the real one, which notes the process that started it. */
function noteParentsOfGit({ env, folder, root }) {
  const script = `#!/bin/sh\necho $PPID >> ${root}/parents\nPATH='${env.PATH}' exec git "$@"\n`;
  writeFileSync(join(folder("bin"), "git"), script, { mode: 0o755 });
  env.PATH = `${folder("bin")}:${env.PATH}`;
  return function takeParents() {
    const parents = new Set(read(root, "parents").trim().split("\n").map(Number));
    rmSync(join(root, "parents"));
    return [...parents];
  };
}

test("the resident does the work of later hooks, with their flags and remarks, and ends with the agent", async () => {
  const context = await setUpResident({ flags: ["--max-file-size", "20KB"] });
  const { app, hook, edit, resident, residents, cards, savedTexts } = context;
  const first = await resident();
  const takeParents = noteParentsOfGit(context);
  await edit("1");
  const pid = await resident(first);
  expect(takeParents()).not.toContain(pid);

  write(app, { "größe.bin": "x".repeat(50_000) });
  const { stdout, stderr } = await edit("2");
  expect(takeParents()).toEqual([pid]);
  expect(stderr).toMatch(/^Cairn: .*skipped größe.bin \(too-large\)\.\n$/);
  expect(JSON.parse(stdout)).toEqual({ systemMessage: stderr.trim() });

  rmSync(join(app, "größe.bin"));
  const output = { tool_name: "Bash", tool_response: { stdout: "ü\u2028\n".repeat(1_000_000) } };
  write(app, { "a.txt": "3" });
  expect(await hook("PostToolUse", output)).toMatchObject({ stdout: "", stderr: "" });
  write(app, { "a.txt": "4" });
  await hook("SessionEnd");
  expect(takeParents()).toEqual([pid]);
  await eventually(residents).toEqual([]);
  expect(cards()).toEqual([]);
  expect(await savedTexts()).toEqual(["1", "2", "3", "4"]);
});

test("a hook with another variable, flag or installation does not go by the resident's", async () => {
  const { root, app, agent, start, edit, resident, savedTexts } = await setUpResident();
  let pid = await resident();
  await edit("1");
  await edit("2", { CAIRN_SESSION: "other" });
  pid = await resident(pid);
  expect([await savedTexts("run"), await savedTexts("other")]).toEqual([["1"], ["2"]]);

  const installed = join(root, "dist");
  cpSync(dirname(CLI), installed, { recursive: true, filter: (path) => /(dist|dist\/cli\.c?js|\.json)$/.test(path) });
  symlinkSync(resolve("node_modules"), join(root, "node_modules"));
  const input = JSON.stringify({ hook_event_name: "UserPromptSubmit", session_id: agent.id, cwd: app });
  const prompt = (...flags: string[]) =>
    start(process.execPath, [join(installed, "cli.js"), "hook", "claude", ...flags], { input }).done;
  await prompt();
  pid = await resident(pid);
  await prompt("--no-redact");
  pid = await resident(pid);
  await prompt("--no-redact");
  expect(await resident()).toBe(pid);
  appendFileSync(join(installed, "cli.cjs"), "\n");
  await prompt("--no-redact");
  expect(await resident(pid)).not.toBe(pid);
});

test("a path in the event is relative to the hook's folder, and not to the resident's", async () => {
  const { folder, ok, json, residents, cards } = await setUpResident();
  const run = async (name: string) => {
    const cwd = repository(folder(name), { [name]: "" });
    const event = { hook_event_name: "PostToolUse", session_id: "moves", transcript_path: "t.jsonl" };
    await ok(["hook", "claude"], { cwd, input: JSON.stringify(event), env: { CAIRN_HOOK_WAIT_SECONDS: "50" } });
  };
  await run("one");
  await eventually(cards).toContain("claude.moves");
  const before = residents();
  await run("two");
  expect(residents()).toEqual(before);
  expect((await json(["show", "latest"])).volumes).toMatchObject([{ mountPath: folder("two") }]);
});

test("a hook saves by itself if its resident is dead, stopped, or dies at work", async () => {
  const { root, edit, resident, savedTexts, ...context } = await setUpResident();
  let pid = await resident();
  process.kill(pid, "SIGKILL");
  await edit("1");

  pid = await resident(pid);
  process.kill(pid, "SIGSTOP");
  await edit("2");
  process.kill(pid, "SIGCONT");

  pid = await resident(pid);
  const script = `#!/bin/sh\nrm ${root}/kill 2>/dev/null && kill -9 $PPID\nPATH='${context.env.PATH}' exec git "$@"\n`;
  writeFileSync(join(context.folder("bin"), "git"), script, { mode: 0o755 });
  context.env.PATH = `${context.folder("bin")}:${context.env.PATH}`;
  await edit("3");
  pid = await resident(pid);
  write(root, { kill: "" });
  expect((await edit("4")).stderr).toBe("");
  await resident(pid);
  expect(await savedTexts()).toEqual(["1", "2", "3", "4"]);
});

test("a hook that waits holds up no other, and its snapshot is dropped when it is killed", async () => {
  const { env, app, agent, edit, resident, residents, savedTexts } = await setUpResident();
  const pid = await resident();
  const state = join(env.XDG_STATE_HOME, "cairn");
  const lockFolder = readdirSync(state, { recursive: true, encoding: "utf8" }).find((path) =>
    /conversations.*lock$/.test(path),
  );
  const lock = await takeLock(join(state, lockFolder), 0);
  write(app, { "a.txt": "before" });
  const { child } = agent.startHook(
    "PreToolUse",
    { tool_name: "Bash", tool_input: { command: "rm x" } },
    AS_BY_DEFAULT,
  );
  await eventually(() => existsSync(`/proc/${pid}/cwd/a.txt`)).toBe(true);
  await agent.hook("PreToolUse", { tool_name: "Bash", tool_input: { command: "ls" } }, AS_BY_DEFAULT);
  expect(residents()).toEqual([pid]);
  child.kill("SIGKILL");
  await eventually(residents).toEqual([]);
  lock.release();
  await edit("after");
  expect(await savedTexts()).toEqual(["after"]);
});

test("a resident answers nobody without its key, and a dead one's address gets no hook's request", async () => {
  const { edit, card, resident, residents, savedTexts } = await setUpResident();
  const pid = await resident();
  const path = `\0${card().address}`;
  const stranger = connect({ path });
  stranger.write(randomUUID());
  expect(await text(stranger)).toBe("");
  expect(residents()).toEqual([pid]);

  process.kill(pid, "SIGKILL");
  await eventually(residents).toEqual([]);
  const reached = vi.fn();
  const successor = createServer(reached);
  onTestFinished(() => void successor.close());
  // The address is freed a moment after the process has left the list.
  await vi.waitFor(() => once(successor.listen({ path }), "listening"), 30_000);
  await edit("1");
  expect(reached).not.toHaveBeenCalled();
  expect(await savedTexts()).toEqual(["1"]);
});

test("a damaged card is replaced", async () => {
  const { edit, cardPath, resident, savedTexts } = await setUpResident();
  let pid = await resident();
  for (const damaged of ["", "\0".repeat(100), "{}"]) {
    writeFileSync(cardPath, damaged);
    expect((await edit(String(damaged.length))).stderr).toBe("");
    pid = await resident(pid);
  }
  expect(await savedTexts()).toEqual(["0", "100", "2"]);
});

test("hooks that run at once are all answered, and save a change once", async () => {
  const { edit, resident, savedTexts } = await setUpResident();
  await resident();
  const ran = await Promise.all(Array.from({ length: 12 }, () => edit("1")));
  expect(ran.map(({ stderr }) => stderr).join("")).toBe("");
  await resident();
  expect(await savedTexts()).toEqual(["1"]);
});

test("a resident ends when it is idle or its card is gone, and none starts if that is turned off", async () => {
  const { hook, resident, residents, cards, cardsFolder } = await setUpResident();
  await resident();
  rmSync(cardsFolder, { recursive: true });
  await eventually(residents).toEqual([]);
  await hook("UserPromptSubmit", {}, { CAIRN_RESIDENT_SECONDS: "0" });
  expect(residents()).toEqual([]);
  await hook("UserPromptSubmit", {}, { CAIRN_RESIDENT_SECONDS: "2" });
  await resident();
  await eventually(residents).toEqual([]);
  expect(cards()).toEqual([]);
});

test("conversations past the limit get no resident, even if they all start at once", async () => {
  const machine = await setUpResident();
  await machine.resident();
  const prompt = () => newAgent(machine, machine.app).hook("UserPromptSubmit");
  const haveAllStarted = () => machine.residents().length === machine.cards().length;
  await Promise.all(Array.from({ length: MOST_RESIDENTS + 3 }, prompt));
  await eventually(() => haveAllStarted() && machine.cards().length <= MOST_RESIDENTS).toBe(true);
  while (machine.cards().length < MOST_RESIDENTS) {
    await prompt();
    await eventually(haveAllStarted).toBe(true);
  }
  await prompt();
  expect(machine.residents()).toHaveLength(MOST_RESIDENTS);
});

test("a resident ends after a hook that stopped waiting for the server, and the checkpoint still arrives", async () => {
  const { wire, hook, app, resident, residents, savedTexts } = await setUpResident();
  const patience = { CAIRN_HOOK_WAIT_SECONDS: "0.2" };
  const first = await resident();
  await hook("UserPromptSubmit", {}, patience);
  await resident(first);
  let release: (value?: undefined) => void;
  const held = new Promise<undefined>((resolve) => (release = resolve));
  wire.before = () => held;
  write(app, { "a.txt": "1" });
  expect((await hook("Stop", {}, patience)).stderr).toContain("The server is slow");
  await eventually(residents).toEqual([]);
  release();
  expect(await savedTexts()).toEqual(["1"]);
});

test("a missing git is reported once, whoever does the work", async () => {
  const { edit, folder, resident } = await setUpResident();
  symlinkSync("/bin/sh", join(folder("bin"), "sh"));
  const withoutGit = { PATH: folder("bin") };
  const first = await resident();
  expect((await edit("1", withoutGit)).stderr).toContain("git could not be run (not found)");
  await resident(first);
  for (const text of ["2", "3"]) expect((await edit(text, withoutGit)).stderr).toBe("");
});

test("beside a resident, help and bad input are answered as without one", async () => {
  const { run, resident } = await setUpResident();
  const pid = await resident();
  expect((await run(["hook", "claude", "--help"])).stdout).toContain("Usage: cairn hook");
  expect(await run(["hook", "claude", "--nonsense"])).toMatchObject({ code: 64 });
  for (const input of ["", "null", "{", '{"session_id":"../../x","hook_event_name":"Stop"}'])
    expect(await run(["hook", "claude"], { input })).toMatchObject({
      code: 0,
      stderr: expect.stringContaining("not a hook's"),
    });
  expect(await resident()).toBe(pid);
});
