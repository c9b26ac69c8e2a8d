import { once } from "node:events";
import { appendFileSync, readFileSync, symlinkSync, writeFileSync } from "node:fs";
import { createServer } from "node:net";
import { join } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import { expect, it } from "vitest";
import { newAgent, startAgent } from "../agents/agent.js";
import { CLI } from "../harness.js";
import { prose, read, tree, write } from "../workspace/files.js";
import { useWorkspaces } from "../workspace/fixture.js";

const setUp = useWorkspaces();

async function setUpAgent(...flags: string[]) {
  const machine = await setUp();
  const { cairn } = machine;
  const app = write(machine.folder("app"), { "a.txt": "0" });
  const agent = await startAgent(machine, app, ...flags);
  const saved = (session = "run") => cairn.checkpoints.list({ session, order: "asc" }).toArray();
  const names = async (session?: string) => (await saved(session)).map(({ name }) => name);
  const part = async (id: string, name: string) => Buffer.from(await cairn.checkpoints.readPart(id, name)).toString();
  const status = async () => (await cairn.sessions.get("run")).status;
  return { ...machine, app, agent, saved, names, part, status };
}

it("describes a turn in metadata, and keeps what was said in a part", async () => {
  const { agent, app, saved, part } = await setUpAgent();
  await agent.turn("First");
  await agent.turn("Rename the parser", () => {
    agent.useTool("Edit", { file_path: join(app, "a.txt") });
    agent.useTool("Bash", { command: "make" }, "private: no rule", true);
    agent.useTool("Bash", { command: "touch b.txt" });
    write(app, { "a.txt": "1", "b.txt": "" });
  });
  const [, checkpoint] = await saved();
  const lastMessageId = JSON.parse(read(agent.transcript, "").trim().split("\n").at(-1)).uuid;
  expect(checkpoint).toMatchObject({ name: "turn-2", step: 2, messageId: lastMessageId });
  expect(checkpoint.metadata).toMatchObject({
    agentSessionId: agent.id,
    trigger: "turn",
    lastMessageId,
    tools: { Edit: 1, Bash: 2 },
    filesChanged: ["a.txt", "b.txt"],
    tokens: { input: 40, output: 20, cacheRead: 400, cacheWrite: 0 },
    durationMs: 7000,
    errors: { Bash: 1 },
  });
  expect(JSON.stringify(checkpoint)).not.toMatch(/parser|private/);
  expect(JSON.parse(await part(checkpoint.id, "turn"))).toEqual({
    prompt: "Rename the parser",
    reply: "Done: Rename the parser",
    errors: [{ source: "Bash", message: "private: no rule" }],
  });
});

it("saves at each moment that matters, and not when nothing changed", async () => {
  const { agent, names, status } = await setUpAgent();
  const bash = (command: string, stdout = "") => ({
    tool_name: "Bash",
    tool_input: { command },
    tool_response: { stdout },
  });
  expect((await agent.hook("SessionStart", { source: "startup" })).stdout).toBe("");
  expect(await status()).toBe("running");
  agent.add("user", "Go");
  for (const [event, fields] of [
    ["PreToolUse", bash("ls")],
    ["PreToolUse", bash("rm -rf src")],
    ["PreToolUse", { tool_name: "Agent", tool_input: {} }],
    ["PostToolUse", bash("npm test | tail", "2 failed")],
    ["PostToolUse", bash("npm test", "3 passed")],
    ["PreCompact", { trigger: "auto" }],
    ["StopFailure", { error: "rate_limit" }],
  ]) {
    agent.say("Working");
    await agent.hook(event, fields);
  }
  expect(await status()).toBe("failed");
  await agent.hook("UserPromptSubmit", { prompt: "Again" });
  expect(await status()).toBe("running");
  await agent.turn("Again");
  await agent.hook("SessionEnd", { reason: "other" });
  expect(await status()).toBe("completed");
  expect(await names()).toEqual([
    "turn-1-before-destructive",
    "turn-1-before-subagent",
    null,
    "turn-1-tests-passed",
    "turn-1-before-compaction",
    "turn-1-failure",
    "turn-2",
  ]);
});

it("saves under Claude's own id when no session is set, and leaves a failed run failed", async () => {
  const { agent, cairn, names, env } = await setUpAgent();
  env.CAIRN_SESSION = undefined;
  await agent.hook("StopFailure", { error: "server_error" });
  agent.add("user", "Late");
  await agent.hook("SessionEnd", { reason: "other" });
  expect(await names(agent.id)).toEqual(["turn-0-failure", "turn-1-exit"]);
  expect(await cairn.sessions.get(agent.id)).toMatchObject({ status: "failed", agent: "claude-code" });
});

it("leaves the head resumable when Claude Code is opened and closed without a word", async () => {
  const { agent, app, names, json, ...machine } = await setUpAgent();
  await agent.turn("One");
  await newAgent(machine, app).hook("SessionEnd");
  write(app, { "a.txt": "by hand" });
  await newAgent(machine, app).hook("SessionEnd");
  expect(await names()).toEqual(["turn-1", expect.stringMatching(/^turn-0-exit@/)]);
  expect((await json(["resume", "--dry-run"], { cwd: app })).transcript).toBe(agent.transcript);
});

it("waits for a last message that reaches the disk after Stop", async () => {
  const { agent, saved, part } = await setUpAgent();
  agent.add("user", "Go");
  const stopped = agent.hook("Stop", { last_assistant_message: "Finally" });
  await sleep(1000);
  agent.say("Finally");
  await stopped;
  expect(await part((await saved())[0].id, "history")).toBe(read(agent.transcript, ""));
});

it("saves the exact bytes of a transcript that is broken, or was rewritten", async () => {
  const { agent, cairn, wire } = await setUpAgent();
  agent.say(prose(1, 100_000));
  appendFileSync(agent.transcript, Buffer.from('\0\0\n\xff\xfe\r\n{"type":"user","mess', "latin1"));
  const grown = readFileSync(agent.transcript);
  const edited = Buffer.concat([grown.subarray(0, 50_000), Buffer.from("edit"), grown.subarray(50_000)]);
  for (const bytes of [grown, edited, edited.subarray(0, 70_000)]) {
    writeFileSync(agent.transcript, bytes);
    wire.up = 0;
    await agent.hook("PreCompact");
    const { id } = await cairn.sessions.latest("run");
    expect(bytes.equals(await cairn.checkpoints.readPart(id, "history"))).toBe(true);
    if (bytes !== grown) expect(wire.up).toBeLessThan(5000);
  }
});

it("takes nothing else from Claude Code's folder, even if that lies in the workspace", async () => {
  const machine = await setUp();
  const app = machine.folder("app");
  machine.env.CLAUDE_CONFIG_DIR = write(join(app, "config"), {
    "login.json": "LOGIN",
    "projects/other/x.jsonl": "LOGIN",
  });
  const agent = await startAgent(machine, app);
  write(agent.companions, { "notes.txt": "LOGIN", "tool-results/a.txt": "result" });
  symlinkSync(join(app, "config", "login.json"), join(agent.companions, "tool-results", "link"));
  await agent.turn("Go");
  const { parts } = await machine.cairn.session("run").load();
  expect(Buffer.from(parts["history-files.tar"]).includes("result")).toBe(true);
  for (const name of ["history-files.tar", "workspace.tar"])
    expect(Buffer.from(parts[name]).includes("LOGIN")).toBe(false);
});

it("keeps checkpoints while the server is down, and sends them in order with the next", async () => {
  const { agent, app, wire, run, saved, names, ok, status } = await setUpAgent();
  wire.before = () => 503;
  for (const turn of ["1", "2"]) {
    const { stdout } = await agent.turn(`Task ${turn}`, () => write(app, { "a.txt": turn }));
    expect(JSON.parse(stdout).systemMessage).toMatch(new RegExp(`^Cairn: .* ${turn} checkpoints? kept here`));
  }
  expect(await run(["flush", "--dry-run"])).toMatchObject({
    code: 1,
    stdout: expect.stringContaining("2 checkpoints"),
  });
  expect(await run(["flush"])).toMatchObject({
    code: 6,
    stderr: expect.stringContaining("2 checkpoints still queued"),
  });

  wire.before = undefined;
  expect((await agent.turn("Task 3", () => write(app, { "a.txt": "3" }))).stdout).toBe("");
  expect(await names()).toEqual(["turn-1", "turn-2", "turn-3"]);
  const checkpoints = await saved();
  expect(checkpoints.map(({ parent }) => parent)).toEqual([null, checkpoints[0].id, checkpoints[1].id]);
  expect((await ok(["cat", "turn-2", "a.txt"])).stdout).toBe("2");

  wire.before = () => 503;
  await agent.hook("SessionEnd", { reason: "other" });
  wire.before = undefined;
  await ok(["flush"]);
  expect(await status()).toBe("completed");
});

it("says in one line that the server is out of reach, and flush will not pass that queue over", async () => {
  const { agent, run } = await setUpAgent();
  const gone = createServer().listen(0, "127.0.0.1");
  await once(gone, "listening");
  const url = `http://127.0.0.1:${gone.address().port}`;
  await once(gone.close(), "close");
  expect((await agent.turn("One", undefined, { CAIRN_URL: url })).stderr).toBe(
    `Cairn: ${url} is out of reach. 1 checkpoint kept here, for the next hook or \`cairn flush\`.\n`,
  );
  expect(await run(["flush"])).toMatchObject({ code: 1, stderr: expect.stringContaining(`queued for ${url}`) });
  expect(await run(["flush", "--dry-run"])).toMatchObject({ code: 1, stdout: expect.stringContaining("1 checkpoint") });
});

it("stops waiting for the server when its time is up, and finishes in the background", async () => {
  const { agent, ok, names } = await setUpAgent();
  expect((await agent.turn("One", undefined, { CAIRN_HOOK_WAIT_SECONDS: "0.001" })).stdout).toContain("background");
  await expect.poll(names, { timeout: 60_000 }).toEqual(["turn-1"]);
  await ok(["flush"]);
});

it("by default waits for the server only at the agent's exit, and says later what sending met", async () => {
  const { agent, app, wire, names, status, home, part, saved } = await setUpAgent();
  const byDefault = { CAIRN_HOOK_WAIT_SECONDS: undefined };
  const hasFailed = () => Object.keys(tree(home)).some((path) => path.endsWith("remarks/failure"));
  wire.before = () => 503;
  expect((await agent.turn("One", undefined, byDefault)).stdout).toBe("");
  await expect.poll(hasFailed, { timeout: 60_000 }).toBe(true);

  const release = holdRequests(wire);
  expect((await agent.turn("Two", undefined, byDefault)).stdout).toContain("2 checkpoints kept here");
  expect((await agent.turn("Three", () => write(app, { "a.txt": "3" }), byDefault)).stdout).toBe("");
  write(app, { "a.txt": "changed before the checkpoint was sent" });
  const exit = agent.hook("SessionEnd", {}, byDefault);
  expect(await names().catch(() => [])).toEqual([]);
  release();
  await exit;
  expect([await names(), await status()]).toEqual([["turn-1", "turn-2", "turn-3", "turn-3-exit"], "completed"]);
  expect(await part((await saved())[2].id, "workspace.tar")).not.toContain("changed before");
});

/** Keeps the CLI's requests from the server until the returned function is called. */
function holdRequests(wire) {
  let release: () => void;
  const held = new Promise<void>((resolve) => {
    release = resolve;
  });
  wire.before = () => held;
  return release;
}

it("saves once when a hook is killed between the server's commit and its reply", async () => {
  const { agent, wire, ok, names, cairn } = await setUpAgent();
  await agent.turn("One");
  agent.add("user", "Two");
  const { child, done } = agent.startHook("PreCompact");
  wire.before = (route) => void (route === "POST /v1/checkpoints" && setImmediate(() => child.kill("SIGKILL")));
  expect((await done).code).toBe(null);
  wire.before = undefined;
  await ok(["flush"]);
  expect((await agent.turn("Three")).stdout).toBe("");
  expect(await names()).toEqual(["turn-1", "turn-2-before-compaction", "turn-3"]);
  expect((await cairn.sessions.latest("run")).name).toBe("turn-3");
});

it("loses and doubles nothing when hooks run in parallel", async () => {
  const { agent, app, ok, saved, ...machine } = await setUpAgent();
  const second = newAgent({ ...machine, ok }, app);
  agent.add("user", "Go");
  const task = { tool_name: "Task", tool_input: {} };
  await Promise.all([agent.hook("PreToolUse", task), agent.hook("PreToolUse", task), second.turn("Meanwhile")]);
  await ok(["flush"]);
  const [first, next, ...rest] = await saved();
  expect([next.parent, rest]).toEqual([first.id, []]);
});

it("keeps the head after a save by hand, a step back, and the deletion of its checkpoints", async () => {
  const { agent, app, ok, cairn } = await setUpAgent();
  const turnFollowsHead = async () => {
    const head = (await cairn.sessions.put("run")).head;
    expect((await agent.turn("Go")).stdout).toBe("");
    expect((await cairn.sessions.latest("run")).parent).toBe(head);
  };
  await agent.turn("One");
  await ok(["save", "--workspace", app]);
  await turnFollowsHead();
  await ok(["prev"], { cwd: app });
  await turnFollowsHead();
  await cairn.checkpoints.delete((await cairn.sessions.latest("run")).id);
  await turnFollowsHead();
  await cairn.sessions.delete("run");
  await turnFollowsHead();
});

it("saves the conversation when the files cannot be saved, and flush says so", async () => {
  const { agent, saved, run, ok, folder } = await setUpAgent("--workspace", "data=../data");
  expect((await agent.turn("One")).stdout).toContain('Volume \\"data\\"');
  expect(Object.keys((await saved())[0].parts).sort()).toEqual(["history", "turn"]);
  expect(await run(["flush"])).toMatchObject({ code: 1, stderr: expect.stringContaining("incomplete") });
  folder("data");
  await agent.turn("Two");
  await ok(["flush"]);
});

it("keeps a checkpoint made without a token, and saves it afresh after a discard", async () => {
  const { agent, ok, names } = await setUpAgent();
  expect((await agent.turn("One", undefined, { CAIRN_TOKEN: "" })).stderr).toContain("cairn login");
  expect((await ok(["flush", "--discard"])).stdout).toContain("Discarded 1 checkpoint.");
  await agent.hook("PreCompact");
  expect(await names()).toEqual(["turn-1-before-compaction"]);
});

it("exits with 0 on any input, and never with 2", async () => {
  const { run } = await setUp();
  for (const input of ["", '{"session_id":"../x","hook_event_name":"Stop"}']) {
    expect(await run(["hook", "claude"], { input })).toMatchObject({
      code: 0,
      stdout: "",
      stderr: expect.stringContaining("session_id"),
    });
  }
  expect((await run(["hook", "claude", "--from-a-later-version"])).code).toBe(64);
});

it("creates, lists and restores checkpoints by the commands of /checkpoint", async () => {
  const { agent, app, start, cairn, run } = await setUpAgent();
  await agent.turn("One");
  expect((await run(["checkpoint", "create", "n".repeat(513)], { cwd: app })).code).toBe(64);
  const skill = read(app, ".claude/skills/checkpoint/SKILL.md");
  const slash = async (verb: string, argument = "") => {
    const line = new RegExp(`^- ${verb}: \`(.*)\``, "m").exec(skill)[1].replace(/\[NAME\]|REF/, argument);
    const ran = await start("sh", ["-c", line], { cwd: app, env: { CLAUDE_SESSION_ID: agent.id } }).done;
    expect(ran.code, ran.stderr).toBe(0);
    return ran.stdout;
  };
  expect(await slash("create", "good")).toContain("Saved good (#2");
  await agent.turn("Two", () => write(app, { "a.txt": "spoilt" }));
  expect(await slash("list")).toMatch(/turn-2 .* a\.txt\n.*good/);
  const transcript = read(agent.transcript, "");
  await slash("restore", "good");
  expect([read(app, "a.txt"), read(agent.transcript, "")]).toEqual(["0", transcript]);
  await agent.turn("Three");
  expect((await cairn.sessions.latest("run")).name).toBe("turn-3");
});

it("keeps a command's exit code when nobody reads its output", async () => {
  const { agent, app, start } = await setUpAgent();
  const unread = (...args: string[]) => {
    const { child, done } = start(process.execPath, [CLI, ...args]);
    child.stdout.destroy();
    return done;
  };
  await agent.turn("One", () => write(app, { "a.txt": prose(1, 300_000) }));
  await agent.turn("Two", undefined, { CAIRN_TOKEN: "" });
  expect(await unread("cat", "latest", "a.txt")).toMatchObject({ code: 0, stderr: "" });
  expect((await unread("flush", "--dry-run")).code).toBe(1);
});

it("says once which files it leaves out", async () => {
  const { agent, app } = await setUpAgent("--max-file-size", "100KB");
  const { stdout } = await agent.turn("One", () => write(app, { ".env": "A=1", "data.bin": prose(1, 200_000) }));
  expect(JSON.parse(stdout).systemMessage).toMatch(/data\.bin \(too-large\).*\.env \(secret\)/);
  expect((await agent.turn("Two")).stdout).toBe("");
});

it("keeps a checkpoint when the file of saved tokens is damaged", async () => {
  const { agent, home, ok, names } = await setUpAgent();
  write(home, { ".config/cairn/config.json": "{" });
  expect((await agent.turn("One", undefined, { CAIRN_TOKEN: "" })).stderr).toMatch(/not valid JSON.*1 checkpoint kept/);
  await ok(["flush"]);
  expect(await names()).toEqual(["turn-1"]);
});

it("gives each tool call's checkpoint its result and no more, even if the agent has gone on meanwhile", async () => {
  const { agent, app, wire, ok, saved, part, status } = await setUpAgent();
  const release = holdRequests(wire);
  const byDefault = { CAIRN_HOOK_WAIT_SECONDS: undefined };
  await agent.hook("UserPromptSubmit", {}, byDefault);
  agent.add("user", "Go");
  const histories = [];
  for (const id of ["a", "b"]) {
    agent.add("assistant", [{ type: "tool_use", id, name: "Write", input: {} }]);
    write(app, { "a.txt": id });
    await agent.hook("PostToolUse", { tool_name: "Write", tool_use_id: id }, byDefault);
    agent.add("user", [{ type: "tool_result", tool_use_id: id, content: "ok" }]);
    histories.push(read(agent.transcript, ""));
  }
  agent.say("Half a thought");
  release();
  await expect.poll(() => saved().catch(() => []), { timeout: 60_000 }).toHaveLength(2);
  await ok(["flush"]);

  const checkpoints = await saved();
  expect(checkpoints.map(({ name }) => name)).toEqual([null, null, "turn-1-flush"]);
  expect(await Promise.all(checkpoints.map(({ id }) => part(id, "history")))).toEqual([
    ...histories,
    read(agent.transcript, ""),
  ]);
  expect([(await ok(["cat", "1", "a.txt"])).stdout, await status()]).toEqual(["a", "interrupted"]);
});
