import { chmodSync, existsSync, lstatSync, readdirSync, statSync, symlinkSync } from "node:fs";
import { join } from "node:path";
import { expect, it } from "vitest";
import { newAgent } from "../agents/agent.js";
import { CLI, newMachine } from "../harness.js";
import { read, tree, write } from "../workspace/files.js";
import { useWorkspaces } from "../workspace/fixture.js";

const setUp = useWorkspaces();
const INIT = ["init", "claude", "--no-check"];

it("adds to existing settings, does the same twice, and leaves them as they were on removal", async () => {
  const { ok, folder } = newMachine();
  const theirs = { type: "command", command: "./notify.sh" };
  const settings = {
    permissions: { allow: ["Read"] },
    hooks: { Stop: [{ hooks: [theirs] }], Future: "?" },
    model: "x",
  };
  const text = `\ufeff${JSON.stringify(settings, null, "\t")}\n`.replaceAll("\n", "\r\n");
  const cwd = write(folder("app"), { ".claude/settings.json": text });
  const before = tree(cwd);
  await ok(INIT, { cwd });
  const installed = tree(cwd);
  const ours = { type: "command", command: `${process.execPath} ${CLI} hook claude`, timeout: 60 };
  expect(JSON.parse(read(cwd, ".claude/settings.json").slice(1))).toMatchObject({
    ...settings,
    hooks: { Stop: [{ hooks: [theirs] }, { hooks: [ours] }], Future: "?", SessionEnd: [{ hooks: [ours] }] },
  });
  expect((await ok(INIT, { cwd })).stdout).toContain("already set up");
  await ok(["init", "claude", "--remove", "--dry-run"], { cwd });
  expect(tree(cwd)).toEqual(installed);
  await ok([...INIT, "--redact"], { cwd });
  expect(JSON.parse(read(cwd, ".claude/settings.json").slice(1)).hooks.Stop).toHaveLength(2);
  await ok(["init", "claude", "--remove"], { cwd });
  expect(tree(cwd)).toEqual(before);
  expect(readdirSync(join(cwd, ".claude"))).toEqual(["settings.json"]);
});

it.each([
  ["local", ["--local"], []],
  ["shared", [], ["--local"]],
])("keeps /checkpoint when only the %s hooks are removed", async (_, first, second) => {
  const { ok, folder } = newMachine();
  const cwd = folder("app");
  await ok([...INIT, ...second], { cwd });
  const before = tree(cwd);
  await ok([...INIT, ...first], { cwd });
  await ok([...INIT, ...first, "--remove"], { cwd });
  expect(tree(cwd)).toEqual(before);
  await ok([...INIT, ...second, "--remove"], { cwd });
  expect(readdirSync(cwd)).toEqual([]);
});

it("writes through a symlink, keeps permissions, and spares a /checkpoint of the user's", async () => {
  const { ok, folder } = newMachine();
  const dotfiles = write(folder("dotfiles"), { "claude.json": '{"env":{}}' });
  chmodSync(join(dotfiles, "claude.json"), 0o600);
  const config = write(folder("config"), { "skills/checkpoint/SKILL.md": "mine" });
  symlinkSync(join(dotfiles, "claude.json"), join(config, "settings.json"));
  const { stderr } = await ok([...INIT, "--user"], { env: { CLAUDE_CONFIG_DIR: config } });
  expect(stderr).toContain("/checkpoint was not added");
  expect(read(config, "skills/checkpoint/SKILL.md")).toBe("mine");
  expect(lstatSync(join(config, "settings.json")).isSymbolicLink()).toBe(true);
  expect(read(dotfiles, "claude.json")).toContain("hook claude");
  expect(statSync(join(dotfiles, "claude.json")).mode & 0o777).toBe(0o600);
});

it.each(['{"hooks":', '{"hooks":{"Stop":{}}}'])("changes nothing when the settings are %s", async (text) => {
  const { run, folder } = newMachine();
  const cwd = write(folder("app"), { ".claude/settings.json": text });
  const before = tree(cwd);
  expect(await run(INIT, { cwd })).toMatchObject({ code: 1, stderr: expect.stringContaining("settings.json") });
  expect(tree(cwd)).toEqual(before);
});

it("installs nothing for a token that cannot save to the session", async () => {
  const { cairn, run, root } = await setUp();
  for (const request of [{ scopes: ["read"] }, { scopes: ["read", "write"], session: "other" }]) {
    const { token } = await cairn.tokens.create(request);
    expect((await run(["init", "claude"], { env: { CAIRN_TOKEN: token } })).code).toBe(4);
  }
  expect(existsSync(join(root, ".claude"))).toBe(false);
});

it("names the program as `cairn` when PATH leads to it", async () => {
  const machine = await setUp();
  const [bin, cwd] = [machine.folder("bin"), machine.folder("app")];
  symlinkSync(CLI, join(bin, "cairn"));
  machine.env.PATH = `${bin}:${machine.env.PATH}`;
  expect((await machine.json(["init", "claude"], { cwd })).command).toBe("cairn hook claude");
  await newAgent(machine, cwd).turn("One");
  expect((await machine.cairn.sessions.latest("run")).name).toBe("turn-1");
});

it.each([
  [["api/src", "web/src"], "both the volume"],
  [["a\tb=src"], "cannot be a volume's name"],
])("refuses the workspaces %j, of which one could not be saved", async (folders, why) => {
  const { run, folder } = newMachine();
  const cwd = folder("app");
  const ran = await run([...INIT, ...folders.flatMap((one) => ["--workspace", one])], { cwd });
  expect(ran).toMatchObject({ code: 64, stderr: expect.stringContaining(why) });
  expect(readdirSync(cwd)).toEqual([]);
});

it("replaces the hooks that it wrote on any machine, and spares a line of the user's that also runs Cairn", async () => {
  const { ok, folder } = newMachine();
  const theirs = ["./lint.sh && cairn hook claude", "cairn hook claude; ./notify.sh", "X=1 cairn hook claude"];
  const ours = ["cairn hook claude --allow-secret '*.pem'", String.raw`/bin/node '/it'\''s here/cli.js' hook claude`];
  const settings = (commands: string[]) => ({ hooks: { Stop: [{ hooks: commands.map((command) => ({ command })) }] } });
  const cwd = write(folder("app"), { ".claude/settings.json": JSON.stringify(settings([...theirs, ...ours])) });
  await ok(INIT, { cwd });
  await ok(["init", "claude", "--remove"], { cwd });
  expect(JSON.parse(read(cwd, ".claude/settings.json"))).toEqual(settings(theirs));
});

it.each([
  [[], "app/.mcp.json", ({ mcpServers }) => mcpServers],
  [["--user"], "home/.claude.json", ({ mcpServers }) => mcpServers],
  [["--local"], "home/.claude.json", ({ projects }) => Object.values(projects)[0].mcpServers],
])("with %j registers the MCP server in %s, and takes only that out again", async (flags, file, serversOf) => {
  const { ok, folder, root } = newMachine();
  const cwd = folder("app");
  const theirs = `${JSON.stringify({ mcpServers: { other: { command: "x" } }, theme: "dark" }, null, 4)}\n`;
  write(root, { [file]: theirs });
  await ok([...INIT, ...flags, "--mcp"], { cwd });
  expect(serversOf(JSON.parse(read(root, file))).cairn.args).toEqual([CLI, "mcp", "--agent", "claude"]);
  await ok([...INIT, ...flags, "--remove"], { cwd });
  expect(read(root, file)).toBe(theirs);
});
