import { readdirSync, readFileSync, rmSync, statSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import { describe, expect, it } from "vitest";
import { newAgent, startAgent } from "../agents/agent.js";
import { commit, git, prose, read, repository, write } from "../workspace/files.js";
import { useWorkspaces } from "../workspace/fixture.js";

const setUp = useWorkspaces();
const OFFLINE = { CAIRN_TOKEN: "" };

async function setUpAgent({ inRepository = false } = {}) {
  const machine = await setUp();
  const { cairn } = machine;
  const files = { "a.txt": "0", ".gitignore": "build/\n" };
  const app = inRepository ? machine.clone(files).work : write(machine.folder("app"), files);
  const agent = await startAgent(machine, app);
  const names = async () =>
    (await cairn.checkpoints.list({ session: "run", order: "asc" }).toArray()).map(({ name }) => name);
  const cat = async (name: string, ref = "latest") => (await machine.ok(["cat", ref, name], { cwd: app })).stdout;
  const flush = (env = {}) => machine.run(["flush"], { cwd: app, env });
  const state = join(machine.home, ".local", "state", "cairn");
  return { ...machine, app, agent, names, cat, flush, state };
}

describe("flush", () => {
  it("saves a conversation that was killed in its first turn, and later edits, to the hooks' session", async () => {
    const { agent, app, flush, cat, names, run } = await setUpAgent();
    await agent.hook("SessionStart");
    agent.add("user", "Go");
    expect((await run(["flush", "--dry-run"])).code).toBe(1);
    expect((await flush({ CAIRN_SESSION: undefined })).code).toBe(0);
    write(app, { "a.txt": "by hand", ".env": "A=1", "build/out": "" });
    agent.say("Late");
    const { code, stdout } = await flush({ CAIRN_SESSION: "other" });
    expect([code, stdout]).toEqual([0, expect.stringMatching(/\.env \(secret\)[\s\S]*build\/ \(ignored\)/)]);
    expect([await cat("a.txt"), await cat("history")]).toEqual(["by hand", read(agent.transcript, "")]);
    await flush();
    expect(await names()).toEqual(["turn-1-flush~1", "turn-1-flush"]);
  });

  it("names each file and commit that is not carried", async () => {
    const { agent, app, flush, run } = await setUpAgent({ inRepository: true });
    commit(app, { "unpushed.txt": "carried" });
    await agent.turn("One");
    expect(await flush()).toMatchObject({ code: 0 });
    write(app, { "a.txt": prose(2, 200_000) });
    git(app, "stash");
    repository(write(join(app, "lib"), { "b.txt": "" }));
    git(app, "worktree", "add", "-q", "build/tree");
    write(app, { "big.bin": prose(1, 200_000), "build/tree/big.txt": prose(3, 200_000) });
    git(write(join(app, "lib"), { "staged.bin": prose(4, 200_000) }), "add", "-A");
    const { code, stderr, stdout } = await flush({ CAIRN_MAX_FILE_SIZE: "100KB" });
    expect([code, stdout]).toEqual([1, expect.not.stringContaining("has everything")]);
    for (const name of [
      "big.bin is too large",
      "oversized file a.txt",
      "in lib, the staged version",
      "tree/big.txt is",
    ])
      expect(stderr).toContain(name);
    expect((await run(["flush", "--max-file-size", "1MB"])).stderr).not.toContain("big.bin");
  });

  it("fails on work that is withheld along with a secret, and not on the secret itself", async () => {
    const { clone, ok, run } = await setUp();
    const source = (more: string) => `import "a";\nconnect("Tr0ub4dor&3");\n${more}`;
    const { work } = clone({ "db.js": source(""), ".gitignore": ".env" });
    write(work, { ".env": "PORT=1\nPASSWORD=Tr0ub4dor&3", "env-copy": "PORT=1\nPASSWORD=Tr0ub4dor&3" });
    await ok(["save", "--workspace", work]);
    expect((await ok(["flush"])).stdout).toMatch(/db\.js \(secret\)[\s\S]*env-copy \(secret\)/);
    git(work, "checkout", "-qb", "feature");
    commit(work, { "feature.js": "work" });
    git(work, "checkout", "-q", "main");
    write(work, { "db.js": source("edited"), "new.js": source("") });
    const { code, stderr } = await run(["flush"]);
    expect([code, stderr.match(/\w+\.js is work|branch \w+/g)]).toEqual([
      1,
      ["db.js is work", "new.js is work", "branch feature"],
    ]);
  });

  it("fails on changes in a restored folder, in a worktree, and in a current repository that was never saved", async () => {
    const { clone, ok, run, root, folder } = await setUp();
    const { work, remote } = clone({ "a.txt": "0", ".gitignore": "build/" });
    await ok(["save", "--workspace", write(work, { "build/out": "", ".env": "A=1" })]);
    await ok(["restore", "latest", "--workspace", folder("look")]);
    git(work, "worktree", "add", "-q", "--detach", "../tree");
    const cwd = folder("other");
    git(cwd, "clone", "-q", remote, ".");
    await ok(["flush"], { cwd });
    write(root, { "look/a.txt": "1", "tree/a.txt": "1", "other/a.txt": "1" });
    const { code, stderr } = await run(["flush"], { cwd });
    expect([code, stderr.match(/\w+(?= differs| was never saved, and has changes)/g)]).toEqual([
      1,
      ["look", "other", "tree"],
    ]);
  });

  it("passes on a machine that has only restored, for as long as the server has that checkpoint", async () => {
    const { folder, save, another, cairn } = await setUp();
    const { id } = await save(write(folder("app"), { "a.txt": "0" }));
    const other = another();
    await other.ok(["restore", id, "--workspace", other.folder("app")]);
    await other.ok(["flush"]);
    await cairn.checkpoints.delete(id);
    expect(await other.run(["flush"])).toMatchObject({ code: 1, stderr: expect.stringContaining("app is not safe") });
  });

  it("saves again what was deleted from the server, and fails if that cannot be read either", async () => {
    const { agent, cairn, flush, cat, wire } = await setUpAgent();
    await agent.turn("One");
    const transcript = read(agent.transcript, "");
    rmSync(agent.transcript);
    await cairn.sessions.delete("run");
    expect(await flush()).toMatchObject({ code: 0, stderr: expect.stringContaining("deleted") });
    expect(await cat("history")).toBe(transcript);
    wire.before = (route) => (route.endsWith("/parts/workspace.tar") ? 200 : undefined);
    expect(await flush()).toMatchObject({ code: 1, stderr: expect.stringContaining('"workspace.tar" differs') });
  });

  it("saves a folder and a file that `cairn save` took, and leaves the head to a successor", async () => {
    const { folder, ok, cairn, root } = await setUp();
    const app = write(folder("app"), { "a.txt": "0" });
    await ok(["save", "--workspace", app, "--part", `log=${write(root, { log: "0" })}/log`]);
    write(root, { "app/a.txt": "1", log: "1" });
    await ok(["flush"]);
    for (const name of ["a.txt", "log"]) expect((await ok(["cat", "latest", name])).stdout).toBe("1");
    const head = await cairn.checkpoints.save({ session: "run", replace: true });
    write(app, { "a.txt": "2" });
    expect((await ok(["flush"])).stdout).toContain("side branch");
    expect((await cairn.sessions.latest("run")).id).toBe(head.id);
  });

  it.each([true, false])("fails if hooks queued under another home (repository: %s)", async (inRepository) => {
    const { agent, app, flush, folder } = await setUpAgent({ inRepository });
    expect(await flush()).toMatchObject({ code: 1, stderr: expect.stringContaining("none is known to have run") });
    await agent.turn("One");
    const XDG_STATE_HOME = folder("elsewhere");
    await agent.turn("Two", undefined, { ...OFFLINE, XDG_STATE_HOME, ...(inRepository && { TMPDIR: folder("t") }) });
    expect(await flush()).toMatchObject({ code: 1, stderr: expect.stringContaining(XDG_STATE_HOME) });
    if (inRepository) expect(git(app, "status", "--porcelain", "--ignored")).toBe("?? .claude/");
    await flush({ XDG_STATE_HOME });
    expect((await flush()).code).toBe(0);
  });

  it("fails when it knows of nothing, and uploads no folder that a resume did not fill", async () => {
    const { agent, another, names } = await setUpAgent();
    await agent.turn("One");
    const other = another();
    expect(await other.run(["flush"])).toMatchObject({ code: 1, stdout: "" });
    const cwd = write(other.folder("documents"), { "thesis.txt": "mine" });
    await other.ok(["resume", "--conversation-only"], { cwd });
    await other.ok(["flush"], { cwd });
    expect((await other.run(["cat", "latest", "thesis.txt"])).code).toBe(3);
    expect(await names()).toContain("turn-1-resumed");
  });
});

describe("a folder that `cairn save` took", () => {
  it("keeps its own rules, and is not captured over another machine's newer files", async () => {
    const { folder, ok, run, another } = await setUp();
    const [api, web] = ["api", "web"].map((name) => write(folder(name), { ".env": "A=1", "a.txt": "0" }));
    await ok(["save", "--workspace", `api=${api}`]);
    await ok(["save", "--workspace", `web=${web}`, "--allow-secret", ".env"]);
    write(api, { "a.txt": "1" });
    const { withheld } = JSON.parse((await ok(["flush", "--json"])).stdout);
    expect(withheld).toEqual([`${api}/.env (secret)`]);
    const other = another();
    await other.ok(["save", "--workspace", `api=${write(other.folder("api"), { "new.txt": "new" })}`]);
    expect((await run(["save"])).stderr).toContain('"api" was not captured');
    expect((await ok(["cat", "latest", "new.txt"])).stdout).toBe("new");
  });

  it("fails flush when its record is damaged, until it is saved again", async () => {
    const { folder, ok, run, home } = await setUp();
    const save = () => ok(["save", "--workspace", folder("app")]);
    await save();
    for (const name of readdirSync(home, { recursive: true }).filter((name) => name.includes("saves/")))
      writeFileSync(join(home, name), "");
    expect(await run(["flush"])).toMatchObject({ code: 1, stderr: expect.stringContaining("Run that save again") });
    await save();
    await ok(["flush"]);
  });
});

describe("the queue", () => {
  it("sets aside a checkpoint that is refused, sends the later ones, and tries it again at a flush", async () => {
    const { agent, app, wire, names, cat, flush, cairn } = await setUpAgent();
    await agent.turn("One");
    await agent.turn("Two", () => write(app, { "a.txt": "2", "b.txt": "2" }), OFFLINE);
    let saves = 0;
    wire.before = (route) => (route === "POST /v1/checkpoints" && saves++ < 1 ? 413 : undefined);
    expect((await agent.turn("Three", () => write(app, { "a.txt": "3" }))).stdout).toMatch(/refused .* turn-2/);
    expect(await names()).toEqual(["turn-1", "turn-3"]);
    expect([await cat("b.txt"), await cat("history")]).toEqual(["2", read(agent.transcript, "")]);
    saves = 0;
    expect(await flush()).toMatchObject({ code: 1, stderr: expect.stringContaining("turn-2") });
    expect((await flush()).code).toBe(0);
    expect([await cat("a.txt", "turn-2"), (await cairn.sessions.latest("run")).name]).toEqual(["2", "turn-3"]);
  });

  it("redacts and sends entries that have only the fields of the first release", async () => {
    const { agent, app, state, flush, names, ok, cat } = await setUpAgent();
    await ok(["init", "claude", "--no-redact"], { cwd: app });
    write(app, { ".env": "PASSWORD=Tr0ub4dor&3" });
    write(agent.companions, { "tool-results/a.txt": "Tr0ub4dor&3" });
    for (const prompt of ["One Tr0ub4dor&3", "Two"]) await agent.turn(prompt, undefined, OFFLINE);
    const withoutNewFields = (key: string, value: unknown) =>
      /^(route|entry|uptime|redact|redacted)$/.test(key) ? undefined : value;
    for (const path of readdirSync(state, { recursive: true }).map((name) => join(state, name))) {
      if (path.endsWith("identity.json")) rmSync(path);
      else if (/entries\/|state\.json/.test(path))
        writeFileSync(path, JSON.stringify(JSON.parse(read(path, ""), withoutNewFields)));
    }
    expect((await flush({ CAIRN_SESSION: undefined })).code).toBe(0);
    expect((await names()).slice(0, 2)).toEqual(["turn-1", "turn-2"]);
    for (const part of ["history", "turn", "history-files.tar"])
      expect(await cat(part, "turn-1")).toMatch(/^(?!.*Tr0ub4dor).*REDACTED/s);
  });

  it("keeps a checkpoint for a public host over plain http, and sends it once that is allowed", async () => {
    const { agent, root, wire, names } = await setUpAgent();
    write(root, {
      "loopback.cjs": `const dns = require("dns"), { lookup } = dns; dns.lookup = (_, ...rest) => lookup("127.0.0.1", ...rest);`,
    });
    const env = {
      NODE_OPTIONS: `--require ${root}/loopback.cjs`,
      CAIRN_URL: wire.url.replace("127.0.0.1", "cairn.example.com"),
    };
    expect((await agent.turn("One", undefined, env)).stdout).toMatch(/plain http.*1 checkpoint kept here/);
    await agent.turn("Two", undefined, { ...env, CAIRN_ALLOW_HTTP: "1" });
    expect(await names()).toEqual(["turn-1", "turn-2"]);
  });

  it("keeps every checkpoint through a refusal that concerns them all", async () => {
    const { agent, names, flush } = await setUpAgent();
    for (const prompt of ["One", "Two"]) await agent.turn(prompt, undefined, { CAIRN_TOKEN: "cairn_wrong" });
    expect((await flush()).code).toBe(0);
    expect(await names()).toEqual(["turn-1", "turn-2"]);
  });

  it.each([
    ["empty", () => ""],
    ["zeroed", (bytes: Buffer) => Buffer.alloc(bytes.length)],
    ["cut", (bytes: Buffer) => bytes.subarray(0, bytes.length >> 1)],
  ])("goes on saving when every file of its state is %s", async (_kind, damage) => {
    const { agent, app, state, flush, cat } = await setUpAgent();
    await agent.turn("One");
    await agent.turn("Two", () => write(app, { "b.txt": "two" }), OFFLINE);
    for (const name of readdirSync(state, { recursive: true })) {
      const path = join(state, name);
      if (statSync(path).isFile()) writeFileSync(path, damage(readFileSync(path)));
    }
    expect(await flush()).toMatchObject({ code: 1, stderr: expect.stringContaining("queued checkpoint was damaged") });
    await agent.turn("Three");
    expect([await cat("b.txt"), await cat("history")]).toEqual(["two", read(agent.transcript, "")]);
    expect((await flush()).code).toBe(0);
  });

  it("captures afresh what a damaged copy lost, and says so", async () => {
    const { agent, app, run, state, flush, cat } = await setUpAgent();
    await agent.turn("One", undefined, OFFLINE);
    for (const name of readdirSync(state, { recursive: true }).filter((name) =>
      /(copies|objects)\/|state\.json/.test(name),
    ))
      writeFileSync(join(state, name), Buffer.alloc(statSync(join(state, name)).size));
    expect(await flush()).toMatchObject({ code: 0, stderr: expect.stringContaining("turn-1") });
    expect([await cat("a.txt"), await cat("history")]).toEqual(["0", read(agent.transcript, "")]);
    rmSync(app, { recursive: true });
    expect(await run(["flush"])).toMatchObject({ code: 1, stderr: expect.stringContaining("no longer there") });
  });

  it.each([-1, 1])("gives the head to the later writer when the clock is off by %i hour", async (hours) => {
    const { agent, cairn, root, flush } = await setUpAgent();
    write(root, {
      "clock.cjs": `const Real = Date, now = () => Real.now() + ${hours * 3_600_000};
        globalThis.Date = class extends Real { static now = now; constructor(...given) { super(...(given.length ? given : [now()])); } };`,
    });
    const skewed = { NODE_OPTIONS: `--require ${root}/clock.cjs` };
    if (hours < 0) await cairn.checkpoints.save({ session: "run", name: "other" });
    await agent.turn("One", undefined, { ...skewed, ...OFFLINE });
    // The uptime, by which the entry's age is told, counts in steps of 10 ms.
    await sleep(30);
    if (hours > 0) await cairn.checkpoints.save({ session: "run", name: "other" });
    expect((await flush(skewed)).code).toBe(0);
    expect((await cairn.sessions.latest("run")).name).toBe(hours < 0 ? "turn-1" : "other");
  });
});

describe("a checkpoint", () => {
  it("has no files once --no-workspace is on, so a resume keeps the work", async () => {
    const { agent, app, ok, cairn } = await setUpAgent();
    await agent.turn("One");
    await ok(["init", "claude", "--no-workspace"], { cwd: app });
    await agent.turn("Two", () => write(app, { "a.txt": "new" }));
    const { parts, volumes } = await cairn.sessions.latest("run");
    expect([Object.keys(parts).sort(), volumes]).toEqual([["history", "turn"], []]);
    await ok(["resume"], { cwd: app });
    expect(read(app, "a.txt")).toBe("new");
  });

  it("has nothing of another project in the session", async () => {
    const { agent, cairn, ...machine } = await setUpAgent();
    const other = await startAgent(machine, write(machine.folder("web"), { "w.txt": "" }), "--workspace", "web=.");
    write(agent.companions, { "tool-results/a.txt": "result" });
    await agent.turn("One");
    await other.hook("SessionEnd");
    expect(Object.keys((await cairn.sessions.latest("run")).parts).sort()).toEqual(["web.tar", "web.tar.index"]);
    await agent.turn("Two");
    await machine.ok(["save", "--workspace", "workspace=web"]);
    expect(Object.keys((await cairn.sessions.latest("run")).parts)).not.toContain("history");
  });

  it("has the present files after `cairn save` without --workspace", async () => {
    const { agent, app, ok, cat } = await setUpAgent();
    await agent.turn("One");
    write(app, { "a.txt": "new" });
    await ok(["save", "--part", "note=-"], { input: "note" });
    expect(await cat("a.txt")).toBe("new");
  });
});

describe("a name", () => {
  it("means one checkpoint, and in a later conversation's folder stands for that conversation's", async () => {
    const { agent, app, cat, run, ok, cairn, ...machine } = await setUpAgent();
    const other = await startAgent({ ...machine, ok }, write(machine.folder("web"), { "a.txt": "web" }));
    await agent.turn("One");
    await other.turn("One");
    await other.turn("Two");
    write(app, { "a.txt": "spoilt" });
    await ok(["checkpoint", "restore", "turn-1"], { cwd: app });
    expect([read(app, "a.txt"), await cat("a.txt")]).toEqual(["0", "0"]);
    for (const ref of ["turn-2", "3"])
      expect((await run(["checkpoint", "restore", ref], { cwd: app })).code).not.toBe(0);
    const text = async (ref: string, cwd?: string) => (await ok(["cat", ref, "a.txt"], { cwd })).stdout;
    const web = machine.folder("web");
    expect([await text("turn-1"), await text(`turn-1@${other.id.slice(-6)}`), await text("turn-1", web)]).toEqual([
      "0",
      "web",
      "web",
    ]);
    expect((await run(["delete", "turn-1"], { cwd: web })).code).toBe(3);
    expect((await run(["delete", "latest"], { cwd: app })).code).toBe(64);

    await agent.turn("Two", () => write(app, { "a.txt": "2" }));
    await ok(["prev"], { cwd: app });
    expect(read(app, "a.txt")).toBe("0");

    await newAgent(machine, app).turn("Again", () => write(app, { "a.txt": "second" }));
    expect(await cat("a.txt", "turn-1")).toBe("0");
    write(app, { "a.txt": "spoilt" });
    await ok(["checkpoint", "restore", "turn-1"], { cwd: app });
    expect(read(app, "a.txt")).toBe("second");
    await ok(["checkpoint", "restore", "turn-1", "--claude-session", agent.id]);
    expect(read(app, "a.txt")).toBe("0");
  });

  it("deletes nothing by a short id, or outside the session that was named", async () => {
    const { cairn, run, ok } = await setUp();
    await cairn.sessions.put("run");
    const { id } = await cairn.checkpoints.save({ session: "theirs" });
    for (const ref of [id.slice(0, 8), id.slice(0, 12), id]) expect((await run(["delete", ref])).code).toBe(3);
    expect((await run(["delete", id.slice(0, 8), "--session", "theirs"])).code).not.toBe(0);
    await ok(["delete", id.slice(0, 12), "--session", "theirs"]);
  });
});
