import { existsSync, readFileSync, rmSync, symlinkSync } from "node:fs";
import { join } from "node:path";
import { getSessionMessages, getSubagentMessages } from "@anthropic-ai/claude-agent-sdk";
import { packTar } from "modern-tar";
import { afterEach, expect, it, vi } from "vitest";
import { newAgent, startAgent } from "../agents/agent.js";
import { newMachine } from "../harness.js";
import { commit, git, prose, read, tree, write } from "../workspace/files.js";
import { useWorkspaces } from "../workspace/fixture.js";

const setUp = useWorkspaces();
afterEach(() => vi.unstubAllEnvs());

it("resumes turn 12 of 20 under another path, after the folder and every cache are gone", async () => {
  const { cairn, clone, wire } = await setUp();
  const { token } = await cairn.tokens.create({ scopes: ["read", "write"], session: "run" });
  const sandbox = newMachine({ CAIRN_URL: wire.url, CAIRN_TOKEN: token });
  const { work } = clone({ "readme.md": "hello\n", ".gitignore": "build/\n" });
  const agent = await startAgent(sandbox, work);
  await agent.hook("SessionStart", { source: "startup" });

  let atTwelve: Record<string, unknown>;
  for (let turn = 1; turn <= 20; turn++) {
    const uploadedBefore = wire.up;
    const { stdout, stderr } = await agent.turn(`Task ${turn}`, () => {
      agent.useTool("Write", { file_path: join(work, `src/${turn}.txt`) }, prose(turn, 8000));
      write(work, { [`src/${turn}.txt`]: `turn ${turn}\n`, "build/out": `${turn}` });
      if (turn % 5 === 0) commit(work, { "readme.md": `after ${turn}\n` });
      if (turn === 5) git(work, "push", "-q");
      if (turn === 7) git(work, "checkout", "-qb", "feature");
      if (turn % 4 === 0) {
        const entry = { type: "user", uuid: `s${turn}`, parentUuid: null, isSidechain: true, sessionId: agent.id };
        write(agent.companions, {
          [`subagents/agent-a${turn}.jsonl`]: `${JSON.stringify({ ...entry, message: { role: "user", content: "Look" } })}\n`,
          [`tool-results/${turn}.txt`]: prose(-turn, 3000),
        });
      }
    });
    expect(stdout + stderr).toBe("");
    // The transcript is near 200 KB by then.
    if (turn === 19) expect(wire.up - uploadedBefore).toBeLessThan(14_000);
    if (turn === 12) {
      atTwelve = {
        transcript: readFileSync(agent.transcript),
        companions: Object.keys(tree(agent.companions)).map((path) => [path, read(agent.companions, path)]),
        files: Object.entries(tree(work)).filter(([path]) => !path.startsWith("build/")),
        git: [git(work, "log", "--format=%H"), git(work, "branch", "--show-current"), git(work, "status", "-s")],
      };
    }
  }
  await sandbox.ok(["flush"]);
  expect((await cairn.sessions.get("run")).checkpointCount).toBe(20);
  sandbox.destroy();

  const elsewhere = newMachine({ CAIRN_URL: wire.url, CAIRN_TOKEN: token });
  const config = elsewhere.folder("claude config");
  elsewhere.env.CLAUDE_CONFIG_DIR = config;
  const project = join(elsewhere.root, "新聞 it's_v2.app");
  const resumed = await elsewhere.json(["resume", "turn-12", "--workspace", project]);

  expect(resumed).toMatchObject({ name: "turn-12", step: 12, sequence: 12 });
  expect(readFileSync(resumed.transcript).equals(atTwelve.transcript)).toBe(true);
  const companions = resumed.transcript.replace(/\.jsonl$/, "");
  expect(Object.keys(tree(companions)).map((path) => [path, read(companions, path)])).toEqual(atTwelve.companions);
  expect(Object.entries(tree(project))).toEqual(atTwelve.files);
  expect([
    git(project, "log", "--format=%H"),
    git(project, "branch", "--show-current"),
    git(project, "status", "-s"),
  ]).toEqual(atTwelve.git);

  vi.stubEnv("CLAUDE_CONFIG_DIR", config);
  const messages = await getSessionMessages(agent.id, { dir: project });
  expect(messages).toHaveLength(12 * 4);
  expect(messages.at(-1).message.content).toEqual([{ type: "text", text: "Done: Task 12" }]);
  expect(await getSubagentMessages(agent.id, "a12", { dir: project })).toHaveLength(1);

  const standIn = 'claude() { printf "%s\\n" "$PWD" "$CLAUDE_CONFIG_DIR" "$@"; }';
  const pasted = await elsewhere.start("sh", ["-c", `${standIn}; ${resumed.command}`]).done;
  expect(pasted.stdout.split("\n")).toEqual([project, config, "--resume", agent.id, ""]);

  const uploadedBefore = wire.up;
  await newAgent(elsewhere, project, { id: agent.id, transcript: resumed.transcript }).turn("Another way");
  expect(wire.up - uploadedBefore).toBeLessThan(5000);
  const head = await cairn.sessions.latest("run");
  const ancestors = await cairn.checkpoints.ancestors(head.id).toArray(2);
  expect([head, ...ancestors].map(({ name }) => name)).toEqual(["turn-13", "turn-12-resumed", "turn-12"]);
});

it("puts a replaced sandbox's saves on a side branch, though its successor has saved nothing yet", async () => {
  const { cairn, another, ...old } = await setUp();
  const zombie = await startAgent(old, write(old.folder("app"), { "a.txt": "1" }));
  await zombie.turn("One");
  const successor = another();
  const resumed = await successor.json(["resume"], { cwd: successor.folder("app") });
  const { head } = await cairn.sessions.get("run");

  expect((await zombie.turn("Two")).stdout).toContain("side branch");
  zombie.add("user", "Three");
  await zombie.hook("SessionEnd", { reason: "other" });
  expect(await cairn.sessions.get("run")).toMatchObject({ head, status: "running" });
  const [exit, two] = await cairn.checkpoints.list({ session: "run" }).toArray();
  expect([exit.parent, two.parent]).toEqual([two.id, resumed.id]);

  await newAgent(successor, join(successor.root, "app"), { id: zombie.id }).turn("Mine");
  expect((await cairn.sessions.latest("run")).parent).toBe(head);
});

it("leaves the session to its sandbox when asked only to look", async () => {
  const { cairn, another, ...first } = await setUp();
  const agent = await startAgent(first, first.folder("app"));
  await agent.turn("One");
  const visitor = another();
  const { id } = await visitor.json(["resume", "--keep-head", "--workspace", "copy"]);
  expect((await newAgent(visitor, join(visitor.root, "copy"), { id: agent.id }).turn("Aside")).stdout).toContain(
    "side branch",
  );
  expect((await agent.turn("Two")).stdout).toBe("");
  expect((await cairn.sessions.latest("run")).parent).toBe(id);
});

it("resumes a fork with a limited token, and sends its hooks there", async () => {
  const { cairn, wire } = await setUp();
  const { token } = await cairn.tokens.create({ scopes: ["read", "write"], session: "run" });
  const { json } = newMachine({ CAIRN_URL: wire.url, CAIRN_TOKEN: token });
  await cairn.session("run").save({ history: '{"sessionId":"abc"}\n' });
  await json(["fork", "latest", "run/second try"]);
  const { command } = await json(["resume", "--session", "run/second try"]);
  expect(command).toMatch(/&& CAIRN_SESSION='run\/second try' claude --resume abc$/);
});

it("goes back in place, in a folder of a repository, and keeps the transcript that was there", async () => {
  const machine = await setUp();
  const { work } = machine.clone({ "packages/api/index.js": "0" });
  const project = join(work, "packages", "api");
  const agent = await startAgent(machine, project);
  await agent.turn("One", () => write(project, { "index.js": "1" }));
  const first = read(agent.transcript, "");
  write(project, { "index.js": "unsaved" });
  agent.add("user", "In no checkpoint");
  const longer = read(agent.transcript, "");

  symlinkSync(work, join(machine.root, "link"));
  const { stdout, stderr } = await machine.ok(["resume", "--workspace", "link"]);
  expect(stdout).toContain(`cd ${project} && claude --resume ${agent.id}\n`);
  expect([read(project, "index.js"), read(agent.transcript, "")]).toEqual(["1", first]);
  expect(read(/It is now (.*)/.exec(stderr)[1], "")).toBe(longer);
  await machine.ok(["undo"], { cwd: work });
  expect(read(project, "index.js")).toBe("unsaved");
});

it("resumes a vm0 webhook checkpoint, given its volume's remote", async () => {
  const { cairn, clone, ...machine } = await setUp();
  const { work, remote } = clone();
  const commitId = commit(work, { "made.txt": "by the agent" });
  git(work, "push", "-q", "origin", "HEAD:run-1");
  await cairn.sessions.put("run");
  const sessionHistory = '{"type":"user","message":{"role":"user","content":"hi"}}\n';
  const volumeSnapshots = [{ name: "code", driver: "git", mountPath: "/w", snapshot: { branch: "run-1", commitId } }];
  const json = { runId: "run", sessionId: "abc-123", sessionHistory, volumeSnapshots };
  await cairn.http.json({ method: "POST", path: "/api/webhooks/agent/checkpoints", json });

  const without = await machine.run(["resume", "--workspace", "code"]);
  expect(without).toMatchObject({ code: 64, stderr: expect.stringContaining("--remote") });
  const resumed = await machine.json(["resume", "--workspace", "code", "--remote", `code=${remote}`]);
  const code = join(machine.root, "code");
  expect([git(code, "rev-parse", "HEAD"), read(code, "made.txt")]).toEqual([commitId, "by the agent"]);
  expect(resumed.transcript).toMatch(/-code\/abc-123\.jsonl$/);
  expect(read(resumed.transcript, "")).toBe(sessionHistory);
});

it("writes nothing outside the transcript's folders, whatever the checkpoint says", async () => {
  const { cairn, ...machine } = await setUp();
  const history = '{"sessionId":"from-transcript"}\n';
  await cairn.session("run").save({ history }, { metadata: { agentSessionId: "../../settings" } });
  expect((await machine.json(["resume"])).transcript).toMatch(/\/projects\/[\w-]+\/from-transcript\.jsonl$/);

  rmSync(join(machine.home, ".claude"), { recursive: true });
  const tar = await packTar([{ header: { name: "subagents/../../../../settings.json", size: 2 }, body: "{}" }]);
  await cairn.session("run").save({ "history-files.tar": tar });
  expect(await machine.run(["resume"])).toMatchObject({ code: 7 });
  expect(existsSync(join(machine.home, ".claude"))).toBe(false);
});

it("does not take a folder with other things in it for the workspace", async () => {
  const { cairn, another, ...machine } = await setUp();
  await (await startAgent(machine, machine.folder("app"))).turn("One");
  const other = another();
  const documents = write(other.folder("documents"), { "thesis.txt": "mine" });
  const ran = await other.run(["resume"], { cwd: documents });
  expect(ran).toMatchObject({ code: 64, stderr: expect.stringContaining("--workspace") });
  expect(Object.keys(tree(documents))).toEqual(["thesis.txt"]);
});
