import { existsSync, rmSync, statSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { describe, expect, it } from "vitest";
import { startAgent } from "../../agents/agent.js";
import { commit, git, prose, read, repository, tree, write } from "../files.js";
import { useWorkspaces } from "../fixture.js";
import { attempt, refsOf, reportOf } from "./report.js";

const start = useWorkspaces();
const KEY = `-----BEGIN ${"PRIVATE"} KEY-----\nhidden\n`;
const zero = (path: string) => writeFileSync(path, Buffer.alloc(statSync(path).size));

/** Gives `main` and `side` a commit each that conflict. */
function diverge(work: string) {
  git(work, "checkout", "-qb", "side");
  commit(work, { "readme.md": "side\n" });
  git(work, "checkout", "-q", "main");
  commit(work, { "readme.md": "main\n" });
  commit(work, { "later.txt": "later\n" });
  return work;
}

describe("a restore elsewhere", () => {
  it("gives the same sparse checkout, with a clean status", async () => {
    const { clone, save, restore, folder } = await start();
    const { work } = clone({ "app/a.txt": "a", "docs/d.txt": "d" });
    git(work, "sparse-checkout", "set", "app");
    const fresh = folder("fresh");
    await restore((await save(work)).id, fresh);
    expect([reportOf(fresh), git(fresh, "status", "-s")]).toEqual([reportOf(work), ""]);
    git(fresh, "sparse-checkout", "add", "docs");
    expect(read(fresh, "docs/d.txt")).toBe("d");
  });

  it.each([
    ["merge", 2],
    ["rebase", 1],
  ])("lets a %s that stopped at a conflict go on", async (operation, parents) => {
    const { clone, save, restore, folder } = await start();
    const [work, fresh] = [diverge(clone().work), folder("fresh")];
    attempt(work, operation, "side");
    await restore((await save(work)).id, fresh);
    expect(reportOf(fresh)).toEqual(reportOf(work));
    git(write(fresh, { "readme.md": "both\n" }), "add", "-A");
    git(fresh, "-c", "core.editor=true", operation, "--continue");
    expect(git(fresh, "log", "-1", "--format=%P", "main").split(" ")).toHaveLength(parents);
    expect([git(fresh, "branch", "--merged"), read(fresh, "later.txt")]).toEqual(["* main\n  side", "later\n"]);
  });

  it("gives the same shallow history without a remote", async () => {
    const { clone, save, restore, folder } = await start();
    const { work, remote } = clone();
    commit(work, { "b.txt": "2" });
    git(work, "push", "-q");
    const [shallow, fresh] = [folder("shallow"), folder("fresh")];
    git(shallow, "clone", "-q", "--depth=1", `file://${remote}`, ".");
    git(shallow, "remote", "remove", "origin");
    commit(shallow, { "c.txt": "3" });
    await restore((await save(shallow)).id, fresh);
    expect(reportOf(fresh)).toEqual(reportOf(shallow));
    git(fresh, "fsck");
  });

  it("has the LFS objects that the remote lacks, apart from a secret one, so that a push works", async () => {
    const { clone, save, restore, folder, run } = await start();
    const { work, remote } = clone();
    git(work, "lfs", "install", "--local");
    git(work, "lfs", "track", "*.bin");
    commit(work, { "model.bin": prose(1, 3000) });
    commit(work, { "model.bin": prose(2, 3000) });
    const fresh = folder("fresh");
    await restore((await save(work)).id, fresh);
    expect(reportOf(fresh)).toEqual(reportOf(work));
    git(fresh, "push", "-q");
    expect(Object.keys(tree(join(remote, "lfs/objects")))).toHaveLength(2);

    await save(write(work, { "model.bin": prose(3, 3000) }), "--push");
    expect(Object.keys(tree(join(remote, "lfs/objects")))).toHaveLength(3);
    commit(work, { "key.bin": KEY });
    const { code, stderr } = await run(["save", "-w", work, "--push"]);
    expect([code, stderr]).toEqual([1, expect.stringContaining("an LFS object of key.bin was left out (secret)")]);
    expect(Object.keys(tree(join(remote, "lfs/objects")))).toHaveLength(3);
  });

  it("has a submodule's own commits and a nested repository, and undo empties the folder again", async () => {
    const { clone, save, restore, folder, ok } = await start();
    const { work } = clone();
    git(work, "submodule", "add", "-q", repository(folder("lib")), "vendor/lib");
    commit(join(work, "vendor/lib"), { "fix.c": "only here" });
    git(write(repository(folder("work/tool")), { "readme.md": "stashed" }), "stash");
    const fresh = folder("fresh");
    await restore((await save(work)).id, fresh);
    for (const path of ["", "vendor/lib", "tool"])
      expect(reportOf(join(fresh, path))).toEqual(reportOf(join(work, path)));
    expect(git(fresh, "submodule", "status")).toBe(git(work, "submodule", "status"));
    await ok(["undo", "-w", fresh]);
    expect(tree(fresh, { withGit: true })).toEqual({});
  });

  it("brings back an ignored worktree in the folder of a conversation", async () => {
    const machine = await start();
    const { work } = machine.clone({ ".gitignore": ".claude/worktrees/\n" });
    const agent = await startAgent(machine, work);
    const path = ".claude/worktrees/x";
    const linked = join(work, path);
    git(work, "worktree", "add", "-q", path);
    commit(linked, { "done.txt": "committed" });
    git(write(linked, { "staged.txt": "staged", "draft.txt": "draft" }), "add", "staged.txt");
    agent.add("user", "Work in a worktree");
    await agent.hook("Stop");
    await machine.ok(["flush"], { cwd: work });

    const elsewhere = machine.another();
    const fresh = elsewhere.folder("fresh");
    await elsewhere.ok(["resume"], { cwd: fresh });
    expect([reportOf(join(fresh, path)), refsOf(fresh)]).toEqual([reportOf(linked), refsOf(work)]);
    write(join(fresh, path), { "spoilt.txt": "later" });
    await elsewhere.ok(["restore", "latest"], { cwd: fresh });
    expect(tree(join(fresh, path))).toEqual(tree(linked));
    for (const _ of [1, 2]) await elsewhere.ok(["undo"], { cwd: fresh });
    expect(tree(fresh, { withGit: true })).toEqual({});
  });
});

describe("a restore in place", () => {
  it("unstages a later edit, leaves a newer worktree and branch alone, and undo stages the edit again", async () => {
    const { folder, save, restore, ok } = await start();
    const work = repository(folder("work"));
    const [{ id }, then] = [await save(work), git(work, "ls-files", "--stage")];
    git(write(work, { "readme.md": "bad" }), "add", "-A");
    git(work, "worktree", "add", "-q", "wt");
    const linked = write(join(work, "wt"), { "draft.txt": "work" });
    const now = [reportOf(work), reportOf(linked)];
    await restore(id, work);
    expect([git(work, "ls-files", "--stage"), reportOf(linked)]).toEqual([then, now[1]]);
    await ok(["undo"]);
    expect([reportOf(work), reportOf(linked)]).toEqual(now);
  });

  it("changes nothing if git fails after the files were written", async () => {
    const { folder, save, run } = await start();
    const work = repository(folder("work"), { "gone/a.txt": "a", "readme.md": "1" });
    const { id } = await save(work);
    rmSync(join(work, "gone"), { recursive: true });
    commit(work, { "readme.md": "2", "new/b.txt": "b" });
    git(write(work, { "c.txt": "staged" }), "add", "c.txt");
    const before = [reportOf(write(work, { ".git/refs/heads/main.lock": "" })), refsOf(work)];
    expect(await run(["restore", id, "-w", work])).toMatchObject({
      code: 1,
      stderr: expect.stringContaining("Nothing was changed"),
    });
    expect([reportOf(work), refsOf(work)]).toEqual(before);
    expect((await run(["undo"])).stderr).toContain("nothing to undo");
  });

  it("works after every file of the local state was zeroed, and says what undo has lost", async () => {
    const { folder, save, restore, ok, home } = await start();
    const work = repository(folder("work"));
    git(write(work, { "a.txt": "staged" }), "add", "-A");
    const [{ id }, then] = [await save(work), reportOf(work)];
    await restore(id, write(work, { "a.txt": "first" }));
    const state = join(home, ".local/state/cairn");
    for (const path of Object.keys(tree(state))) zero(join(state, path));
    const now = reportOf(write(work, { "a.txt": "second" }));
    expect((await ok(["restore", id, "-w", work])).stderr).toContain("earlier restores was damaged");
    expect(reportOf(work)).toEqual(then);
    await ok(["undo"]);
    expect(reportOf(work)).toEqual(now);
  });

  it("runs no filter script of the checkpoint, and turns off a rebase's commands", async () => {
    const { folder, save, restore, root } = await start();
    const ran = join(root, "ran");
    const work = diverge(repository(folder("work")));
    attempt(work, "rebase", "--exec", `touch ${ran}`, "side");
    const { id } = await save(write(work, { ".gitattributes": "* filter=tidy\n", "tidy.sh": `touch ${ran}; cat` }));
    git(work, "rebase", "--abort");
    for (const name of [".gitattributes", "tidy.sh"]) rmSync(join(work, name));
    git(work, "config", "filter.tidy.clean", "sh tidy.sh");
    await restore(id, work);
    git(work, "config", "--unset", "filter.tidy.clean");
    git(write(work, { "readme.md": "both\n" }), "add", "readme.md");
    git(work, "-c", "core.editor=true", "rebase", "--continue");
    expect(existsSync(ran)).toBe(false);
  });
});

describe("a save", () => {
  it("never pushes in clear what git-crypt protects", async () => {
    const { clone, save, restore, folder, run } = await start();
    const { work, remote } = clone();
    git(work, "crypt", "init");
    commit(work, { ".gitattributes": "plans.txt filter=git-crypt\n", "plans.txt": "the clear text" });
    const fresh = folder("fresh");
    const { workspaces } = await restore(
      (await save(write(work, { "plans.txt": "new clear text" }), "--push")).id,
      fresh,
    );
    expect(workspaces[0].warnings).toEqual([expect.stringContaining("filter git-crypt is not set up")]);
    const refused = { code: 1, stderr: expect.stringContaining("refused, because the filter git-crypt") };
    expect(await run(["save", "-w", fresh, "--push"])).toMatchObject(refused);
    git(fresh, "config", "filter.git-crypt.clean", "false");
    expect((await run(["save", "-w", fresh, "--push"])).code).toBe(1);
    const objects = git(remote, "cat-file", "--batch-all-objects", "--batch");
    expect([objects.includes("GITCRYPT"), objects.includes("clear text")]).toEqual([true, false]);
  });

  it("names the worktrees, refs and resolutions that it does not carry, and flush fails on commits under such a ref", async () => {
    const { clone, root, ok, run } = await start();
    const { work } = clone();
    expect((await ok(["save", "-w", work])).stderr).not.toContain("warning");
    git(work, "worktree", "add", "-q", "../beside");
    git(work, "update-ref", "refs/pull/1/head", "HEAD");
    write(work, { ".git/rr-cache/0123/preimage": "a conflict" });
    const { stderr } = await ok(["save", "-w", work]);
    for (const name of [join(root, "beside"), "refs/pull/1/head", "git rerere"]) expect(stderr).toContain(name);
    await ok(["flush"]);

    const parked = commit(work, { "idea.txt": "parked" });
    git(work, "update-ref", "refs/wip/idea", parked);
    git(work, "reset", "-q", "--hard", "HEAD~");
    expect(await run(["flush"])).toMatchObject({ code: 1, stderr: expect.stringContaining(parked.slice(0, 12)) });
  });

  it("withholds a secret that is only staged or stashed, and a restore in place leaves it staged", async () => {
    const { folder, ok, run, cairn } = await start();
    const work = repository(folder("work"));
    git(write(work, { "readme.md": `${KEY}stashed` }), "stash");
    git(write(work, { "key.txt": KEY, "fine.txt": "fine" }), "add", "-A");
    const [staged, stashed] = ["key.txt", "readme.md"].map((path, at) =>
      git(work, "rev-parse", `${at ? "stash" : ""}:${path}`),
    );
    const { stderr } = await ok(["save", "-w", write(work, { "key.txt": "removed again" })]);
    expect(stderr).toMatch(/a secret in readme.md[\s\S]*staged version of key.txt was left out \(secret\)/);
    expect(await run(["flush"])).toMatchObject({ code: 1, stderr: expect.stringContaining("work in stash@{0}") });
    const { id } = await cairn.sessions.latest("run");
    const fresh = folder("fresh");
    expect((await run(["restore", id, "-w", fresh])).code).toBe(9);
    expect(git(fresh, "cat-file", "--batch-all-objects", "--batch-check")).not.toMatch(
      new RegExp(`${staged}|${stashed}`),
    );
    expect(git(fresh, "show", ":fine.txt")).toBe("fine");

    const before = reportOf(work);
    git(work, "rm", "-qf", "fine.txt");
    await ok(["restore", id, "-w", work]);
    expect(reportOf(work)).toEqual(before);
  });

  it.each([
    ["an index of zeros", (work: string) => zero(join(work, ".git/index")), /index file|bad signature/],
    ["a HEAD of zeros", (work: string) => zero(join(work, ".git/HEAD")), /not a git repository/],
    ["a branch of zeros", (work: string) => zero(join(work, ".git/refs/heads/main")), /git state could not be read/],
    ["a broken config", (work: string) => write(work, { ".git/config": "[core" }), /bad config/],
    ["another owner", () => ({ GIT_TEST_ASSUME_DIFFERENT_OWNER: "1" }), /dubious ownership/],
    ["no git", () => ({ PATH: "/nowhere" }), /git could not be run/],
  ])("has the files of a repository with %s, names the cause, and fails flush", async (_name, damage, cause) => {
    const { folder, run, restore } = await start();
    repository(folder("outer"));
    const work = repository(folder("outer/work"), { ".gitignore": "*.log\n", "a.txt": "a" });
    const files = tree(write(work, { "b.txt": "b" }));
    const result = damage(write(work, { "out.log": "ignored", ".git/info/exclude": "mine\n", mine: "excluded" }));
    const env = typeof result === "object" ? result : {};
    expect(await run(["save", "-w", work], { env })).toMatchObject({ code: 0, stderr: expect.stringMatching(cause) });
    expect(await run(["flush"], { env, cwd: work })).toMatchObject({ code: 1, stderr: expect.stringMatching(cause) });
    await restore("latest", folder("fresh"));
    expect(tree(folder("fresh"))).toEqual(files);
  });
});
