import { existsSync, readFileSync, statSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { expect, it } from "vitest";
import { resolveRef } from "../../../src/cli/base/refs.js";
import { Cairn } from "../../../src/client/index.js";
import { noise } from "../../client/support.js";
import { useServer } from "../../harness/server.js";
import { CLI, newMachine } from "../harness.js";
import { write } from "../workspace/files.js";

const server = useServer();
const HOSTILE = "x\u001b]0;owned\u0007\u009b2J\r";
const CONTROL_CODE = /[^\P{Cc}\n\t]/u;

/** A machine whose session `run` has the checkpoints one, two and three. */
async function setUp() {
  const { token, id } = await server.newOwner();
  const cairn = new Cairn({ url: server.url, token });
  const session = cairn.session("run");
  const saved = [];
  for (const [step, name] of ["one", "two", "three"].entries()) {
    saved.push(await session.save({ state: { step }, log: `${name}\n` }, { name }));
  }
  const machine = newMachine({ CAIRN_URL: server.url, CAIRN_TOKEN: token, CAIRN_SESSION: "run" });
  return { ...machine, cairn, token, owner: id, saved };
}

it("keeps a checked token for its own server, readable only by its user", async () => {
  const { token } = await server.newOwner();
  const { run, ok, json, home } = newMachine();
  const config = join(home, ".config", "cairn", "config.json");
  expect((await run(["login", "--url", server.url], { input: "cairn_wrong" })).code).toBe(4);
  expect(existsSync(config)).toBe(false);
  expect((await ok(["login", "--url", `${server.url}/`], { input: `${token}\r\n` })).stdout).not.toContain(token);
  expect([statSync(config).mode & 0o777, statSync(join(config, "..")).mode & 0o777]).toEqual([0o600, 0o700]);
  expect(await json(["usage"])).toMatchObject({ checkpoints: 0 });
  const other = await run(["usage", "--url", `${server.url}/other`]);
  expect(other).toMatchObject({ code: 4, stderr: expect.stringContaining("There is no token") });
  await ok(["logout"]);
  expect(readFileSync(config, "utf8")).not.toContain(token);
});

it("finds a checkpoint by id, prefix, name, sequence number or latest", async () => {
  const { cairn, saved } = await setUp();
  const again = await cairn.checkpoints.save({ session: "run", name: "one", moveHead: false });
  const find = async (ref: string, session?: string) => (await resolveRef(cairn, ref, session)).id;
  expect(await find(saved[0].id)).toBe(saved[0].id);
  expect(await find(saved[1].id.slice(0, 12), "run")).toBe(saved[1].id);
  expect(await find(saved[1].id, "other")).toBe(saved[1].id);
  await expect(find(saved[1].id.slice(0, 12), "other")).rejects.toMatchObject({ code: "NOT_FOUND" });
  const refs = ["latest", "2", "#1", "two", "one"];
  expect(await Promise.all(refs.map((ref) => find(ref, "run")))).toEqual(
    [2, 1, 0, 1].map((at) => saved[at].id).concat(again.id),
  );
  await expect(find("9", "run")).rejects.toMatchObject({ code: "NOT_FOUND" });
  await expect(find("latest")).rejects.toMatchObject({ hint: expect.stringContaining("--session") });

  // Of the letters that ids start with, one soon comes twice.
  const starts = [];
  while (new Set(starts).size === starts.length) {
    starts.push(...((await cairn.checkpoints.save({ session: "many" })).id.match(/^\D/) ?? []));
  }
  await expect(find(starts.at(-1))).rejects.toThrow("more than one");
});

it("fails with a documented code and a hint, and no stack trace", async () => {
  const { run } = await setUp();
  const missing = await run(["show", "four"]);
  expect(missing).toMatchObject({ code: 3, stdout: "" });
  expect(missing.stderr).toBe('error: There is no checkpoint "four" in session "run"\nhint: See `cairn list`.\n');
  const misspelt = await run(["list", "--limt", "1", "--json"]);
  expect([misspelt.code, JSON.parse(misspelt.stderr).error]).toEqual([
    64,
    { code: "USAGE", message: "unknown option '--limt' (Did you mean --limit?)", hint: "See `cairn list --help`." },
  ]);
});

it("lists, tags, pins and deletes, and a dry run changes nothing", async () => {
  const { cairn, run, ok, json, saved } = await setUp();
  await ok(["tag", "2", "good", "fast", "--notes", "Keep"]);
  await ok(["pin", "two"]);
  expect((await ok(["list", "--tag", "good"])).stdout).toMatch(/^#.*\n2 +\w{12} +two .* pinned, good, fast\n$/);
  expect((await run(["delete", "1", "2"])).code).toBe(5);
  await ok(["delete", "1", "2", "--force", "--dry-run"]);
  await ok(["pin", "two", "--remove", "--dry-run"]);
  expect(await json(["sessions", "delete", "run", "--force", "--dry-run"])).toMatchObject({ checkpoints: 3 });
  expect(await cairn.checkpoints.list({ session: "run" }).toArray()).toMatchObject([
    {},
    { pinned: true, notes: "Keep" },
    {},
  ]);
  expect(await json(["delete", "latest"])).toEqual([{ id: saved[2].id, dryRun: false, head: saved[1].id }]);
});

it("forks with a patch, and draws branches and forks", async () => {
  const { cairn, ok, saved } = await setUp();
  await cairn.checkpoints.save({ session: "run", parent: saved[0].id, name: "other" });
  await ok(["fork", "two", "retry", "--patch", 'state={"mode":"slow"}']);
  expect((await cairn.session("retry").load()).parts).toEqual({ state: { step: 1, mode: "slow" }, log: "two\n" });
  const lines = (await ok(["log"])).stdout.split("\n").map((line) =>
    line
      .replace(/\w{12}|\S+ \S+Z/g, "")
      .replace(/ +/g, " ")
      .trim(),
  );
  expect(lines).toEqual(["* #4 other head", "│ * #3 three", "│ * #2 two forked to retry", "├─╯", "* #1 one", ""]);
});

it("marks the head of the namespace that it draws", async () => {
  const { cairn, ok } = await setUp();
  await cairn.session("run", { namespace: "sub" }).save({ state: 1 }, { name: "inner" });
  expect((await ok(["log", "--namespace", "sub"])).stdout).toMatch(/inner .* head\n$/);
});

it("forks with parts from a file and from standard input, as save reads them", async () => {
  const { cairn, ok, run, root } = await setUp();
  write(root, { "plan.json": '{"next":1}' });
  await ok(["fork", "two", "retry", "--part", "plan=plan.json", "--part", "state=-"], { input: '{"step":9}' });
  expect((await cairn.session("retry").load()).parts).toEqual({ state: { step: 9 }, plan: { next: 1 }, log: "two\n" });
  expect(await run(["fork", "two", "--part", "state=gone.json"])).toMatchObject({
    code: 64,
    stderr: expect.stringContaining("there is no such file"),
  });
});

it("sends no stored text to a terminal as control codes, and exact bytes to a pipe", async () => {
  const { cairn, ok, json, start } = await setUp();
  const bytes = Buffer.from(`${HOSTILE}\xff`, "latin1");
  await cairn.session("run").save({ log: HOSTILE, bytes }, { name: HOSTILE, notes: HOSTILE, tags: [HOSTILE] });
  for (const args of [["show"], ["show", "--json"], ["log"], ["diff"]]) {
    const { stdout } = await ok(args);
    expect(stdout).toContain("\\u001b]0;owned");
    expect(stdout).not.toMatch(CONTROL_CODE);
  }
  expect((await ok(["cat", "latest", "bytes"])).bytes).toEqual(bytes);
  expect((await json(["cat", "latest", "bytes"])).base64).toBe(bytes.toString("base64"));
  const onTerminal = ["-c", "import pty, sys; pty.spawn(sys.argv[1:])", process.execPath, CLI, "cat", "latest", "log"];
  expect((await start("python3", onTerminal).done).stdout).toBe("x\\u001b]0;owned\\u0007\\u009b2J\\r");
});

it("prints a file of a workspace that a later save through the SDK has kept", async () => {
  const { cairn, ok, folder } = await setUp();
  await ok(["save", "--workspace", write(folder("app"), { "a.txt": "kept" })]);
  await cairn.session("run").save({ state: { step: 4 } });
  expect((await ok(["cat", "latest", "a.txt"])).stdout).toBe("kept");
});

it("compares parts and workspace files, and replays a branch", async () => {
  const { ok, json, folder } = await setUp();
  const app = folder("app");
  for (const text of ["old\n", "new\n"]) await ok(["save", "--workspace", write(app, { "a.txt": text })]);
  const { stdout } = await ok(["diff"]);
  expect(stdout).toContain("changed  a.txt");
  expect(stdout).toContain("-old\n+new\n");
  expect(stdout).not.toContain("workspace.tar");
  expect((await ok(["replay", "three"])).stdout).toMatch(/== one.*== two.*\.step: 0 -> 1.*== three.*-two\n\+three/s);
  const steps = await json(["replay", "--from", "4"]);
  expect(steps.map(({ diff }) => diff?.workspaces[0].files[0].path)).toEqual([undefined, "a.txt"]);
});

it("moves a session to another owner through a file, and a checkpoint through a pipe", async () => {
  const { ok, run, json, root } = await setUp();
  const { token } = await server.newOwner();
  const env = { CAIRN_TOKEN: token };
  await ok(["export", "--out", "run.cairn"]);
  expect((await run(["export", "--out", "run.cairn"])).code).toBe(5);
  expect(await json(["import", "run.cairn"], { env })).toMatchObject({
    status: "imported",
    session: "run",
    checkpoints: 3,
  });
  await ok(["import", "-", "--session", "single"], { env, input: (await ok(["export", "two"])).bytes });
  expect((await new Cairn({ url: server.url, token }).session("single").load()).parts.log).toBe("two\n");
  writeFileSync(join(root, "cut.cairn"), readFileSync(join(root, "run.cairn")).subarray(0, -9));
  expect((await run(["import", "cut.cairn", "--session", "cut"], { env })).code).toBe(64);
});

it("makes and revokes tokens and shares", async () => {
  const { ok, json, cairn } = await setUp();
  const made = await ok(["tokens", "create", "--session", "run", "--scopes", "read", "--ttl", "1h"]);
  const limited = new Cairn({ url: server.url, token: made.stdout });
  const { token } = await limited.me();
  expect(token).toMatchObject({ scopes: ["read"], session: "run" });
  await ok(["tokens", "revoke", token.id]);
  await expect(limited.me()).rejects.toMatchObject({ code: "UNAUTHORIZED" });

  const share = await json(["share", "two", "--ttl", "1d"]);
  expect((await new Cairn({ url: server.url, token: share.secret }).shared.get()).name).toBe("two");
  await ok(["share", "revoke", share.id]);
  expect(await cairn.shares.list().toArray()).toEqual([]);
});

it("sets and clears policies, sweeps, and reports damage", async () => {
  const { ok, run, json, env, owner, cairn } = await setUp();
  expect((await run(["admin", "status"])).code).toBe(4);
  env.CAIRN_ADMIN_TOKEN = server.adminToken;
  expect((await json(["admin", "owners", "set", owner, "--quota-bytes", "1GB"])).quota.bytes).toBe(1e9);
  expect((await json(["admin", "owners", "set", owner, "--quota-bytes", "none"])).quota.bytes).toBe(null);
  await ok(["sessions", "set", "run", "--max-count", "1"]);
  expect((await json(["admin", "sweep", "--all"])).more).toBe(false);
  expect((await cairn.sessions.get("run")).checkpointCount).toBe(1);
  expect((await ok(["admin", "status"])).stdout).toMatch(/^last sweep +\d{4}-/);

  await ok(["verify", "--deep"]);
  const { id } = await cairn.session("big").save({ bytes: noise(200_000) });
  for (const { key } of await server.objects()) await server.setObject(key, null);
  expect(await run(["verify", "--deep"])).toMatchObject({ code: 7, stdout: expect.stringContaining(id) });
});

it("lists sessions by status and label, and erases by label", async () => {
  const { cairn, ok, run, json } = await setUp();
  await cairn.sessions.put("broke", { status: "failed", labels: { user: "bo" } });
  await ok(["sessions", "set", "run", "--status", "waiting", "--label", "user=a=b"]);
  expect((await ok(["sessions", "--status", "waiting,failed"])).stdout).toMatch(/broke .* failed .*\nrun .* waiting/);
  expect((await ok(["sessions", "--label", "user=a=b"])).stdout).not.toContain("broke");
  expect((await run(["sessions", "erase"])).stderr).toContain("--label");
  expect(await json(["sessions", "erase", "--label", "user=a=b"])).toMatchObject({ ids: ["run"], checkpoints: 3 });
  expect(await cairn.sessions.list().toArray()).toMatchObject([{ id: "broke" }]);
});
