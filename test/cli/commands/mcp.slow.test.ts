import { existsSync } from "node:fs";
import { join } from "node:path";
import { Client } from "@modelcontextprotocol/sdk/client/index.js";
import { StdioClientTransport } from "@modelcontextprotocol/sdk/client/stdio.js";
import { expect, it, onTestFinished } from "vitest";
import { startAgent } from "../agents/agent.js";
import { CLI, type Machine } from "../harness.js";
import { read, write } from "../workspace/files.js";
import { useWorkspaces } from "../workspace/fixture.js";

const setUp = useWorkspaces();

async function connect({ env }: Machine, cwd: string, { command = process.execPath, args = [CLI, "mcp"] } = {}) {
  const client = new Client({ name: "test", version: "1" });
  await client.connect(new StdioClientTransport({ command, args, cwd, env }));
  onTestFinished(() => client.close());
  const attempt = async (name: string, input = {}) => {
    const { isError = false, content } = await client.callTool({ name, arguments: input });
    return { isError, text: content[0].text };
  };
  const call = async (name: string, input = {}) => {
    const { isError, text } = await attempt(name, input);
    expect(isError, text).toBe(false);
    return text;
  };
  return { client, attempt, call };
}

it("checkpoints, compares, restores and forks a folder that has no hooks", async () => {
  const machine = await setUp();
  const app = write(machine.folder("app"), { "a.txt": "good\n" });
  const { client, call, attempt } = await connect(machine, app);
  const hints = (await client.listTools()).tools.map(({ name, annotations: { readOnlyHint, destructiveHint } }) => [
    name,
    readOnlyHint ? "reads" : destructiveHint ? "destroys" : "adds",
  ]);
  expect(Object.fromEntries(hints)).toEqual({
    ...{ list_checkpoints: "reads", show_checkpoint: "reads", diff_checkpoints: "reads" },
    ...{ create_checkpoint: "adds", fork_checkpoint: "adds", restore_checkpoint: "destroys" },
  });
  expect(await call("list_checkpoints")).toBe("There are no checkpoints.");

  expect(await call("create_checkpoint", { name: "good", reason: "Tests pass" })).toMatch(/^Saved good \(#1/);
  write(app, { "a.txt": Array.from({ length: 1500 }, (_, line) => `line ${line}\n`).join("") });
  await call("create_checkpoint", { name: "long" });
  expect(await call("show_checkpoint", { ref: "good" })).toMatch(/notes +Tests pass/);
  const pages = await Promise.all([1, 2].map((page) => call("diff_checkpoints", { from: "good", page })));
  expect(pages[0]).toMatch(/-good\n\+line 0\n.*Page 1 of 2\. Call again with .* page: 2$/s);
  expect(pages.join("\n").match(/^\+line/gm)).toHaveLength(1500);

  write(app, { "unsaved.txt": "mine" });
  await call("restore_checkpoint", { ref: "good", dry_run: true });
  expect(read(app, "unsaved.txt")).toBe("mine");
  const [, safety] = /safety checkpoint (\w+)/.exec(await call("restore_checkpoint", { ref: "good" }));
  expect([read(app, "a.txt"), existsSync(join(app, "unsaved.txt"))]).toEqual(["good\n", false]);
  await call("restore_checkpoint", { ref: safety });
  expect(read(app, "unsaved.txt")).toBe("mine");

  await call("fork_checkpoint", { ref: "good", session: "other" });
  expect((await machine.cairn.sessions.latest("other")).name).toBe("good");
  expect(await attempt("show_checkpoint", { ref: "none" })).toEqual({
    isError: true,
    text: expect.stringContaining('no checkpoint "none"'),
  });
  expect((await attempt("restore_checkpoint", { ref: "good", dryRun: true })).isError).toBe(true);
  expect(read(app, "unsaved.txt")).toBe("mine");
});

it("as `init --mcp` registers it, saves the folder's conversation to its session, and lists a page at a time", async () => {
  const machine = await setUp();
  machine.env.CAIRN_SESSION = undefined;
  const app = write(machine.folder("app"), { "a.txt": "0", ".env": "DB_PASSWORD=kq83Lm2xVw71Zp0d" });
  const agent = await startAgent(machine, app, "--mcp");
  await agent.turn("One");
  for (let count = 0; count < 20; count++) await machine.cairn.checkpoints.save({ session: agent.id, moveHead: false });
  const { call } = await connect(machine, app, JSON.parse(read(app, ".mcp.json")).mcpServers.cairn);

  await call("create_checkpoint", { name: "mine", reason: "Before changing kq83Lm2xVw71Zp0d" });
  const head = await machine.cairn.sessions.latest(agent.id);
  expect(head).toMatchObject({ name: "mine", notes: "Before changing [REDACTED: DB_PASSWORD from .env]" });
  expect(head.parts).toHaveProperty("history");
  expect(await call("list_checkpoints")).toMatch(/\n22 +mine .*before: 3$/s);
  expect(await call("list_checkpoints", { before: 3 })).toMatch(/\n2 .*\n1 +turn-1 +\S+$/);
  write(app, { "a.txt": "spoilt" });
  await call("restore_checkpoint", { ref: "turn-1" });
  expect(read(app, "a.txt")).toBe("0");
});
