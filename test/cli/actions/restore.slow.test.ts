// What the commands that restore do with no options, to someone who has read no warning.
import { cpSync, existsSync, readdirSync, renameSync, rmSync, symlinkSync } from "node:fs";
import { join } from "node:path";
import { describe, expect, it } from "vitest";
import { newAgent, startAgent } from "../agents/agent.js";
import { commit, git, read, repository, tree, write } from "../workspace/files.js";
import { useWorkspaces } from "../workspace/fixture.js";

const setUp = useWorkspaces();
const headOf = async (cairn) => (await cairn.sessions.latest("run")).id;
const countOf = async (cairn) => (await cairn.sessions.get("run")).checkpointCount;
const failure = (code: number, text: string) => ({ code, stderr: expect.stringContaining(text) });

describe("the home folder", () => {
  it("is restored into only if its path is spelled out, though it was saved and is remembered", async () => {
    const { home, root, save, run, ok } = await setUp();
    const first = await save(write(home, { "a.txt": "1" }), "--part", `history=${home}/a.txt`);
    await save(write(home, { "newer.txt": "mine" }));
    symlinkSync(home, join(root, "link"));
    const refused = await Promise.all(
      [
        ["restore", first.id],
        ["restore", first.id, "-w", "."],
        ["restore", first.id, "-w", "..", "--force"],
        ["restore", first.id, "-w", join(root, "link")],
        ["restore", first.id, "--out", "."],
        ["resume", first.id, "--agent", "claude"],
        ["prev"],
      ].map((args) => run(args, { cwd: home })),
    );
    for (const ran of refused) expect(ran).toMatchObject(failure(64, "your home folder"));
    expect(read(home, "newer.txt")).toBe("mine");

    await ok(["restore", first.id, "-w", home]);
    expect(existsSync(join(home, "newer.txt"))).toBe(false);
    await ok(["undo"], { cwd: home });
    expect(read(home, "newer.txt")).toBe("mine");
  });
});

describe("an unrelated folder", () => {
  it("is neither changed nor uploaded, also if it shares the session or a template, or took a saved folder's path", async () => {
    const { folder, save, run, cairn, root } = await setUp();
    const template = { "license.txt": "same", "config.txt": "same" };
    const work = repository(folder("work"), { ...template, "main.txt": "ours" });
    const { id } = await save(work, "--part", `history=${work}/main.txt`);
    const other = repository(folder("other"), { ...template, "main.txt": "theirs" });
    const sibling = write(folder("sibling"), { "main.txt": "another project" });
    await save(sibling);
    renameSync(work, join(root, "moved"));
    const replaced = write(folder("work"), { "thesis.txt": "mine" });

    const folders = [other, sibling, replaced];
    const before = folders.map((path) => tree(path, { withGit: true }));
    const refused = await Promise.all([
      ...folders.map((path) => run(["restore", id, "-w", path])),
      run(["restore", id], { cwd: other }),
      run(["resume", id, "-w", other, "--agent", "claude"]),
    ]);
    for (const ran of refused) expect(ran).toMatchObject(failure(64, "--force"));
    expect([folders.map((path) => tree(path, { withGit: true })), await countOf(cairn)]).toEqual([before, 2]);
  });

  it("is replaced with --force, and undo gives it back", async () => {
    const { folder, save, ok } = await setUp();
    const work = repository(folder("work"));
    git(work, "branch", "side");
    const { id } = await save(work);
    const other = repository(folder("other"), { "theirs.txt": "1" });
    const state = () => [tree(other), git(other, "branch", "-v")];
    const before = state();
    await ok(["restore", id, "-w", other, "--force"]);
    expect(tree(other)).toEqual(tree(work));
    await ok(["undo"], { cwd: other });
    expect(state()).toEqual(before);
  });

  it("is not a fresh clone, which gets the unpushed branches too, nor an older copy", async () => {
    const { clone, folder, save, another, root } = await setUp();
    const { work, remote } = clone();
    git(work, "checkout", "-qb", "side");
    const side = commit(work, { "side.txt": "s" });
    git(work, "checkout", "-q", "main");
    await save(write(work, { "readme.md": "edited" }));
    const elsewhere = another();
    git(root, "clone", "-q", remote, "fresh");
    await elsewhere.ok(["restore", "latest"], { cwd: join(root, "fresh") });
    expect([tree(join(root, "fresh")), git(join(root, "fresh"), "rev-parse", "side")]).toEqual([tree(work), side]);

    const lone = repository(folder("lone"), { "a.txt": "1" });
    cpSync(lone, folder("copy"), { recursive: true });
    commit(lone, { "a.txt": "2" });
    await elsewhere.ok(["restore", (await save(lone)).id, "-w", folder("copy")]);
    expect(read(folder("copy"), "a.txt")).toBe("2");
  });

  it("keeps on this machine what --out replaces, and undo brings it back and removes what is new", async () => {
    const { cairn, folder, ok } = await setUp();
    await cairn.session("run").save({ id_rsa: "a", notes: "b", history: "c", "new/file": "d" });
    const key = `-----BEGIN ${"PRIVATE"} KEY-----\n`;
    const out = write(folder("out"), { id_rsa: key, notes: key, history: `ghp_${"a1".repeat(18)}` });
    const before = tree(out);
    expect((await ok(["restore", "latest", "--out", out])).stdout).toContain("kept on this machine: id_rsa");
    const after = tree(out);
    expect(read(out, "id_rsa")).toBe("a");
    await ok(["undo"]);
    expect(tree(out)).toEqual(before);
    await ok(["redo"]);
    expect([tree(out), await countOf(cairn)]).toEqual([after, 1]);
  });
});

describe("looking", () => {
  it("moves nothing, even if it steps on or an agent is started there", async () => {
    const { cairn, another, ...machine } = await setUp();
    const app = machine.folder("app");
    const agent = await startAgent(machine, app);
    for (const turn of ["1", "2", "3"]) await agent.turn(turn, () => write(app, { turn }));
    const head = await headOf(cairn);

    const cwd = machine.folder("look");
    expect((await machine.ok(["restore", "turn-1"], { cwd })).stderr).toContain("The head stays at turn-3");
    const second = await machine.json(["next"], { cwd });
    await machine.ok(["restore", "1", "--out", "parts"]);
    await newAgent(machine, cwd).turn("What is this?");
    const aside = await cairn.checkpoints.list({ session: "run" }).first();
    expect([read(cwd, "turn"), aside.parent, await headOf(cairn)]).toEqual(["2", second.id, head]);

    expect(aside.name).toMatch(/^turn-1@/);
    const resumed = await another().run(["resume", "-w", "app"]);
    expect(resumed.stdout).toContain("Resumed turn-3");
    expect(resumed.stderr).toContain(
      `Newer work is on another branch: ${aside.name} (#${aside.sequence}, ${aside.id})`,
    );
  });

  it("ends with a save, which goes on from the checkpoint that was looked at", async () => {
    const { cairn, folder, save, restore } = await setUp();
    const first = await save(write(folder("work"), { turn: "1" }));
    await save(write(folder("work"), { turn: "2" }));
    await restore(first.id, folder("look"));
    const saved = await save(write(folder("look"), { turn: "other" }));
    expect([saved.parent, await headOf(cairn)]).toEqual([first.id, saved.id]);
    await restore(first.id, folder("look"));
    expect(await headOf(cairn)).toBe(first.id);
  });
});

describe("undo", () => {
  it("takes back neither another project's restore nor its later saves", async () => {
    const { cairn, folder, save, ok, run } = await setUp();
    const [a, b] = [folder("a"), folder("b")];
    await save(write(a, { "src/a": "1" }));
    await save(write(a, { "src/a": "2" }));
    await save(write(b, { b: "1" }));
    await ok(["prev"], { cwd: join(a, "src") });
    expect([read(a, "src/a"), read(b, "b")]).toEqual(["1", "1"]);
    expect(await run(["undo"], { cwd: b })).toMatchObject(failure(3, "nothing to undo"));
    const latest = await save(write(b, { b: "2" }));
    await ok(["undo"], { cwd: join(a, "src") });
    expect([read(a, "src/a"), read(b, "b"), await headOf(cairn)]).toEqual(["2", "2", latest.id]);
  });

  it("takes back a resume's folder, transcript, companions and takeover, and redo does it again", async () => {
    const { cairn, another, ...machine } = await setUp();
    const app = repository(machine.folder("app"));
    const agent = await startAgent(machine, app);
    await agent.turn("One", () => write(agent.companions, { "tool-results/1.txt": "result" }));
    const head = await headOf(cairn);

    const visitor = another();
    const { transcript } = await visitor.json(["resume", "-w", "copy"]);
    const state = async () => [tree(join(visitor.home, ".claude")), await headOf(cairn)];
    const resumed = await state();
    await visitor.ok(["undo"]);
    expect([await state(), existsSync(join(visitor.root, "copy"))]).toEqual([[{}, head], false]);
    await visitor.ok(["redo"]);
    expect([await state(), tree(join(visitor.root, "copy"))]).toEqual([resumed, tree(app)]);
    await visitor.ok(["undo"]);
    expect([existsSync(transcript), (await agent.turn("Two")).stdout]).toEqual([false, ""]);

    agent.add("user", "In no checkpoint");
    write(agent.companions, { "tool-results/1.txt": "changed" });
    const before = tree(join(machine.home, ".claude"));
    await machine.ok(["resume", "turn-1"], { cwd: app });
    await machine.ok(["undo"], { cwd: app });
    expect(tree(join(machine.home, ".claude"))).toEqual(before);
    await agent.turn("Three");
    const latest = await cairn.sessions.latest("run");
    expect(Buffer.from(await cairn.checkpoints.readPart(latest.id, "history")).toString()).toBe(
      read(agent.transcript, ""),
    );
  });
});

describe("what is not back", () => {
  it("fails a restore if this folder has lost it, and is only listed if a new folder never had it", async () => {
    const { folder, save, run } = await setUp();
    const work = repository(folder("work"), { ".gitignore": "data/\ncache/\n" });
    const { id } = await save(write(work, { "data/big.csv": "1", "cache/x": "1", ".env": "A=1" }));
    for (const path of ["data", ".env"]) rmSync(join(work, path), { recursive: true });
    const ran = await run(["restore", id], { cwd: work });
    expect(ran).toMatchObject(failure(9, "Not back: .env, data/\n"));
    expect(ran.stdout).toMatch(/^Partly restored/);
    expect(await run(["restore", id, "-w", "fresh"])).toMatchObject({
      code: 0,
      stdout: expect.stringContaining("not back: data/ (never saved: ignored)"),
    });
    const large = await save(write(work, { "large.bin": "x".repeat(2000) }), "--max-file-size", "1KB");
    expect(await run(["restore", large.id, "-w", "second"])).toMatchObject(failure(9, "Not back: large.bin\n"));
  });

  it("stays in later saves: a file until the user has their own, and commits until they are restored", async () => {
    const { clone, folder, save, restore, run, ok } = await setUp();
    const { work, remote } = clone();
    const unpushed = commit(work, { "config.txt": "saved" });
    const { id } = await save(work);
    renameSync(remote, `${remote}.away`);

    const fresh = write(folder("fresh"), { "config.txt": `-----BEGIN ${"PRIVATE"} KEY-----\n` });
    const ran = await run(["restore", id, "-w", fresh]);
    expect(ran).toMatchObject(failure(9, `Not back: the commit ${unpushed.slice(0, 12)} of main, config.txt`));
    const later = await save(write(fresh, { "new.txt": "1" }));
    expect((await ok(["cat", later.id, "config.txt"])).stdout).toBe("saved");

    repository(fresh, { "config.txt": "my own" });
    const resolved = await save(fresh);
    renameSync(`${remote}.away`, remote);
    await restore(later.id, folder("third"));
    expect([git(folder("third"), "rev-parse", "HEAD"), readdirSync(folder("third")).sort()]).toEqual([
      unpushed,
      [".git", "config.txt", "new.txt", "readme.md"],
    ]);
    await restore(resolved.id, folder("fourth"), "--remote", `workspace=${remote}`);
    expect([read(folder("fourth"), "config.txt"), git(folder("fourth"), "rev-parse", "cairn-unrestored/main")]).toEqual(
      ["my own", unpushed],
    );
  });
});
