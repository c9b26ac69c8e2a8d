import { mkdirSync, readdirSync, readFileSync, writeFileSync } from "node:fs";
import { dirname, join } from "node:path";
import { parse } from "jsonc-parser";
import { useServer } from "../../harness/server.js";
import { newMachine } from "../harness.js";

const server = useServer();

function setUp(variables = {}) {
  const machine = newMachine({ CAIRN_URL: server.url, ...variables });
  const project = machine.folder("app");
  function write(path: string, text: string) {
    mkdirSync(dirname(join(project, path)), { recursive: true });
    writeFileSync(join(project, path), text);
  }
  const read = (path: string) => readFileSync(join(project, path), "utf8");
  const init = (...args: string[]) => machine.run(["init", ...args, "--no-check"], { cwd: project });
  return { machine, project, write, read, init };
}

const filesIn = (folder: string) =>
  readdirSync(folder, { recursive: true, withFileTypes: true }).flatMap((entry) => (entry.isFile() ? entry.name : []));

it.each([
  ["codex", ["SKILL.md", "config.toml", "hooks.json"]],
  ["gemini", ["checkpoint.toml", "settings.json"]],
  ["opencode", ["cairn.js", "checkpoint.md"]],
])("init %s --remove leaves nothing, in a project or for the user", async (agent, files) => {
  const { machine, project, init } = setUp();
  for (const [folder, ...flags] of [[project], [machine.home, "--user"]]) {
    await init(agent, "--mcp", ...flags);
    expect(filesIn(folder).sort()).toEqual(files);
    await init(agent, "--remove", ...flags);
    expect(filesIn(folder)).toEqual([]);
  }
  expect(readdirSync(project)).toEqual([]);
});

it("Gemini CLI's settings keep their comments", async () => {
  const { write, read, init } = setUp();
  const path = ".gemini/settings.json";
  const own = `{\n\t// Mine.\n\t"ui": {\n\t\t"theme": "Dark" /* for now */\n\t}\n}\n`;
  write(path, own);
  await init("gemini", "--mcp");
  expect(Object.keys(parse(read(path)))).toEqual(["ui", "hooks", "mcpServers"]);
  await init("gemini", "--remove");
  expect(read(path)).toBe(own);
});

it.each(["\n", "\r\n"])("Codex's config.toml keeps what is the user's, with the line end %j", async (lineEnd) => {
  const { write, read, init } = setUp();
  const path = ".codex/config.toml";
  const lines = (...all: string[]) => all.map((line) => line + lineEnd).join("");
  const [before, after] = [lines("# Mine.", 'model = "x"'), lines("", "[features]", "a = true")];
  write(path, before);
  await init("codex", "--mcp");
  write(path, read(path) + after);
  await init("codex", "--mcp");
  expect(read(path).match(/mcp_servers\.cairn/g)).toHaveLength(1);
  const installed = read(path);
  await init("codex", "--remove");
  expect(read(path)).toBe(before + after);

  for (const added of ["startup_timeout_sec = 60", "[mcp_servers.cairn.tools.fork_checkpoint]"]) {
    const extended = installed.replace(after, lines(added));
    write(path, extended);
    await init("codex", "--remove");
    expect(read(path)).toBe(extended);
  }
});

it("a plugin of the user's own with Cairn's name is neither replaced nor removed", async () => {
  const { write, read, init } = setUp();
  write(".opencode/plugins/cairn.js", "// Mine.");
  expect(await init("opencode")).toMatchObject({ code: 1, stderr: expect.stringContaining("a plugin of your own") });
  await init("opencode", "--remove");
  expect(read(".opencode/plugins/cairn.js")).toBe("// Mine.");
});

it("an agent's folder inside the workspace is not saved, and its login is redacted", async () => {
  const { token } = await server.newOwner();
  const { machine, project, write } = setUp({ CAIRN_TOKEN: token, CAIRN_SESSION: "s" });
  const env = { CODEX_HOME: join(project, "c"), GEMINI_CLI_HOME: project, XDG_DATA_HOME: join(project, "data") };
  const logins = ["q8Zk3Lm2xVw71Zp0dT5u", "H4nB7cY1sW9eR2tU6iOa", "m3Xv8Kp5Jd2Qz7Ws1Nb4", "T6yU1oP9aS3dF7gH2jKl"];
  write("c/auth.json", JSON.stringify({ tokens: { refresh_token: logins[0] } }));
  write(".gemini/oauth_creds.json", JSON.stringify({ access_token: logins[1] }));
  const providers = { one: { type: "api", key: logins[2] }, two: { type: "oauth", refresh: logins[3] } };
  write("data/opencode/auth.json", JSON.stringify(providers));
  for (const folder of ["c", ".gemini", "data/opencode", "."]) write(`${folder}/notes.txt`, "notes");
  writeFileSync(join(machine.root, "said.txt"), logins.join(" "));

  await machine.ok(["save", "--workspace", project, "--part", "said=said.txt"], { env });
  expect((await machine.ok(["cat", "latest", "said"])).stdout.match(/\[REDACTED/g)).toHaveLength(logins.length);
  await machine.ok(["restore", "latest", "--workspace", machine.folder("copy")]);
  expect(filesIn(join(machine.root, "copy"))).toEqual(["notes.txt"]);
});
