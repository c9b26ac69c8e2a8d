// Whether `cairn flush` is exact about git's state: in folders that it does not capture, and with remotes that have changed.
import { once } from "node:events";
import { chmodSync, rmSync } from "node:fs";
import { createServer } from "node:net";
import { join } from "node:path";
import { describe, expect, it, onTestFinished } from "vitest";
import { startAgent } from "../agents/agent.js";
import { commit, git, repository, tree, write } from "../workspace/files.js";
import { useWorkspaces } from "../workspace/fixture.js";
import { refsOf, reportOf } from "../workspace/git/report.js";

const start = useWorkspaces();

/** Gives a clone the URL of a server that hangs up. After `connect`, git takes `remote` in its place. */
async function asServer(work: string, remote: string, home: string) {
  const server = createServer((socket) => socket.destroy()).listen(0, "127.0.0.1");
  onTestFinished(() => void server.close());
  await once(server, "listening");
  const url = `git://127.0.0.1:${server.address().port}/remote.git`;
  git(work, "remote", "set-url", "origin", url);
  const settings = { ".gitconfig": `[url "${remote}"]\ninsteadOf = ${url}\n` };
  return {
    push: (...args: string[]) => git(work, "-c", `url.${remote}.insteadOf=${url}`, "push", "-q", ...args),
    connect: () => write(home, settings),
  };
}

/** Has the remote forget all but what its refs reach. */
const prune = (remote: string) => git(remote, "gc", "-q", "--prune=now");

describe("a repository that was never saved", () => {
  async function setUp() {
    const machine = await start();
    await machine.save(write(machine.folder("notes"), { "a.txt": "0" }));
    const seed = repository(machine.folder("seed"));
    git(seed, "submodule", "add", "-q", repository(machine.folder("library")), "lib");
    git(seed, "commit", "-qm", "Add a submodule");
    git(seed, "tag", "-am", "A release", "v1");
    const [remote, work] = [machine.folder("remote.git"), machine.folder("work")];
    git(remote, "clone", "-q", "--bare", seed, ".");
    git(work, "clone", "-q", "--recurse-submodules", remote, ".");
    return { ...machine, remote, work, flush: () => machine.run(["flush"], { cwd: work }) };
  }

  it("fails flush with each kind of work that leaves its status clean", async () => {
    const { work, flush, root } = await setUp();
    expect((await flush()).code).toBe(0);
    const lib = join(work, "lib");
    git(lib, "checkout", "-qb", "fix");
    const ofLib = commit(lib, { "fix.c": "only here" });
    git(lib, "checkout", "-q", "-");
    const own = commit(work, { "b.txt": "unpushed" });
    git(write(work, { "b.txt": "stashed" }), "stash");
    git(work, "tag", "mine", "HEAD~");
    git(work, "notes", "add", "-m", "A note");
    git(work, "update-index", "--assume-unchanged", "readme.md");
    git(work, "worktree", "add", "-q", "--detach", "../beside");
    git(join(root, "beside"), "bisect", "start");
    expect(git(write(work, { "readme.md": "hidden" }), "status", "-s")).toBe("");
    const { code, stderr } = await flush();
    expect(code).toBe(1);
    for (const name of [
      "has changes",
      `1 commit, such as ${own.slice(0, 12)}`,
      `1 commit, such as ${ofLib.slice(0, 12)}, that no remote or checkpoint holds (in lib)`,
      "1 tag, such as refs/tags/mine",
      "notes",
      "stash@{0}",
      "beside was never saved, and has a merge, rebase or other operation",
    ])
      expect(stderr).toContain(name);
  });

  it("passes with work in a worktree inside it that is saved by itself", async () => {
    const { work, flush, save } = await setUp();
    write(work, { ".git/info/exclude": ".claude/worktrees\n" });
    git(work, "worktree", "add", "-q", ".claude/worktrees/try");
    const inside = write(join(work, ".claude/worktrees/try"), { "a.txt": "apart" });
    expect((await flush()).stderr).toContain("changes (in .claude/worktrees/try)");
    await save(inside);
    expect(await flush()).toMatchObject({ code: 0 });
  });

  it("passes without its server only while all that it holds came from there", async () => {
    const { work, remote, home, flush } = await setUp();
    const server = await asServer(work, remote, home);
    expect(await flush()).toMatchObject({ code: 0, stdout: expect.stringContaining("origin did not answer") });
    commit(work, { "b.txt": "pushed" });
    git(work, "tag", "v2");
    server.push("origin", "main", "v2");
    git(work, "pack-refs", "--all");
    expect(await flush()).toMatchObject({ code: 1, stderr: expect.stringMatching(/1 commit.*2 tags/) });
    server.connect();
    expect((await flush()).code).toBe(0);
  });

  it("tells the tags of a single-branch clone from its own without its server, also after git gc", async () => {
    const { remote, home, folder, run } = await setUp();
    const cwd = folder("single");
    git(cwd, "clone", "-q", "--single-branch", remote, ".");
    await asServer(cwd, remote, home);
    expect(await run(["flush"], { cwd })).toMatchObject({ code: 0 });
    git(cwd, "tag", "mine", "HEAD~");
    git(cwd, "gc", "-q");
    expect(await run(["flush"], { cwd })).toMatchObject({ code: 1, stderr: expect.stringContaining("refs/tags/mine") });
  });

  it("passes with a tag that the remote has moved, or that a CI's checkout made of the remote's", async () => {
    const { work, remote, folder, run, flush } = await setUp();
    const cwd = folder("ci");
    git(cwd, "init", "-q");
    git(cwd, "remote", "add", "origin", `file://${remote}`);
    git(cwd, "fetch", "-q", "--no-tags", "--depth=1", "origin", `+${git(work, "rev-parse", "HEAD")}:refs/tags/v1`);
    git(cwd, "checkout", "-q", "v1");
    expect(await run(["flush"], { cwd })).toMatchObject({ code: 0 });
    git(remote, "tag", "-f", "v1", "main~");
    expect(await flush()).toMatchObject({ code: 0 });
    git(work, "tag", "-fam", "Made here", "v1");
    expect(await flush()).toMatchObject({ code: 1, stderr: expect.stringContaining("refs/tags/v1") });
  });

  it("fails flush with a tag of its own, if only a part of it was saved", async () => {
    const { clone, save, run, ok } = await start();
    const { work } = clone({ "app/a.txt": "a" });
    await save(join(work, "app"));
    await ok(["flush"]);
    git(work, "tag", "mine");
    expect(await run(["flush"])).toMatchObject({ code: 1, stderr: expect.stringContaining("refs/tags/mine") });
  });
});

describe("a folder that was only restored", () => {
  it("fails flush for as long as any of its git state or a file's mode differs", async () => {
    const { clone, save, another } = await start();
    const { work, remote } = clone();
    repository(write(join(work, "tool"), { "a.txt": "a" }));
    const { id } = await save(work);
    git(remote, "tag", "newer");
    const { ok, run, folder } = another();
    const fresh = folder("fresh");
    await ok(["restore", id, "-w", fresh]);
    for (const [change, back] of [
      ["tag v1", "tag -d v1"],
      ["-C tool branch idea", "-C tool branch -d idea"],
      ["sparse-checkout set --no-cone /*", "config --unset extensions.worktreeConfig"],
      ["bisect start", "bisect reset"],
    ]) {
      git(fresh, ...change.split(" "));
      expect((await run(["flush"])).stderr, change).toContain("fresh differs");
      git(fresh, ...back.split(" "));
      rmSync(join(fresh, ".git/info/sparse-checkout"), { force: true });
      await ok(["flush"]);
    }
    chmodSync(join(fresh, "readme.md"), 0o755);
    expect((await run(["flush"])).stderr).toContain("fresh differs");
  });

  it("passes with what a clone had before, also after an undo, and fails with work in a worktree beside it", async () => {
    const { clone, save, another } = await start();
    const { work, remote } = clone();
    git(work, "branch", "-m", "feature");
    const ids = [(await save(work)).id, (await save(write(work, { "b.txt": "b" }))).id];
    const { ok, run, folder } = another();
    const cwd = folder("fresh");
    git(cwd, "clone", "-q", remote, ".");
    for (const id of ids) await ok(["restore", id, "-w", cwd]);
    await ok(["undo"], { cwd });
    await ok(["flush"], { cwd });
    git(cwd, "worktree", "add", "-q", "--detach", "../beside");
    write(folder("beside"), { "draft.txt": "draft" });
    expect((await run(["flush"])).stderr).toContain("beside was never saved, and has changes");
  });
});

describe("commits that count as pushed", () => {
  async function setUp() {
    const machine = await start();
    const { work, remote } = machine.clone();
    const other = machine.folder("other");
    git(other, "clone", "-q", remote, ".");
    const carriesCommits = async () => "workspace.packs" in (await machine.cairn.sessions.latest("run")).parts;
    async function expectRestorable(folder = work) {
      const fresh = machine.folder("fresh");
      await machine.restore("latest", fresh);
      expect([reportOf(fresh).log, refsOf(fresh)]).toEqual([reportOf(folder).log, refsOf(folder)]);
    }
    return { ...machine, work, remote, other, carriesCommits, expectRestorable };
  }

  it("stay with a remote whose branch has only gained commits, and the repository is not changed", async () => {
    const { work, remote, other, home, save, json, carriesCommits } = await setUp();
    commit(other, { "theirs.txt": "never fetched" });
    git(other, "push", "-q");
    (await asServer(work, remote, home)).connect();
    await save(work);
    const before = tree(work, { withGit: true });
    expect(await json(["flush"])).toMatchObject({ sent: [], trusted: [] });
    expect([await carriesCommits(), tree(work, { withGit: true })]).toEqual([false, before]);
  });

  it("are carried for a conversation once a force-push that was never fetched has dropped them", async () => {
    const { work, remote, other, ok, run, expectRestorable, ...machine } = await setUp();
    commit(work, { "mine.txt": "pushed" });
    git(work, "push", "-q");
    await (await startAgent({ ...machine, ok }, work)).turn("One");
    commit(other, { "theirs.txt": "never fetched" });
    git(other, "push", "-qf");
    prune(remote);
    expect((await run(["flush", "--dry-run"])).code).toBe(1);
    expect((await ok(["flush"])).stdout).toContain("which is taken to outlast this machine");
    await expectRestorable();
  });

  it("are carried if only a tag has them, or they are the end of a shallow clone", async () => {
    const { remote, other, folder, save, ok, expectRestorable } = await setUp();
    commit(other, { "b.txt": "dropped later" });
    git(other, "push", "-q");
    const shallow = folder("shallow");
    git(shallow, "clone", "-q", "--depth=1", `file://${remote}`, ".");
    git(shallow, "tag", "parked", commit(shallow, { "c.txt": "under a tag" }));
    git(shallow, "push", "-q");
    git(shallow, "reset", "-q", "--hard", "HEAD~");
    await save(shallow);
    git(other, "commit", "-q", "--amend", "-m", "Rewritten");
    git(other, "push", "-qf");
    prune(remote);
    await ok(["flush"]);
    await expectRestorable(shallow);
  });

  it.each(["an older stash entry", "a merge under way"])("are carried if only %s needs them", async (what) => {
    const { work, remote, save, ok, expectRestorable } = await setUp();
    git(work, "checkout", "-qb", "feature");
    commit(work, { "b.txt": "squashed later" });
    git(work, "push", "-q", "origin", "feature");
    if (what === "an older stash entry") git(write(work, { "b.txt": "stashed" }), "stash");
    git(work, "checkout", "-q", "main");
    commit(work, { "c.txt": "unpushed" });
    git(write(work, { "c.txt": "stashed" }), "stash");
    if (what === "a merge under way") git(work, "merge", "-q", "--no-commit", "feature");
    for (const where of [work, remote]) git(where, "branch", "-qD", "feature");
    prune(remote);
    await save(work);
    await ok(["flush"]);
    await expectRestorable();
  });

  it("are carried if the remote's folder is gone", async () => {
    const { work, remote, save, json, expectRestorable } = await setUp();
    await save(work);
    rmSync(remote, { recursive: true });
    expect((await json(["flush"])).trusted).toEqual([]);
    await expectRestorable();
  });

  it("fail flush in a folder that was only restored, once the remote has dropped them", async () => {
    const { work, remote, save, another } = await setUp();
    await save(work);
    const { ok, run, folder } = another();
    await ok(["restore", "latest", "-w", folder("look")]);
    git(remote, "update-ref", "-d", "refs/heads/main");
    expect(await run(["flush"])).toMatchObject({ code: 1, stderr: expect.stringContaining("does not confirm") });
  });

  it("are trusted aloud to a silent server if they came from it, and carried if they were pushed from here", async () => {
    const { work, remote, home, save, ok, carriesCommits, expectRestorable } = await setUp();
    const server = await asServer(work, remote, home);
    await save(work);
    expect((await ok(["flush"])).stdout).toMatch(/Taken on trust:\n.*origin did not answer/);
    expect(await carriesCommits()).toBe(false);
    const cloned = git(work, "rev-parse", "HEAD");
    commit(work, { "b.txt": "pushed" });
    server.push();
    git(work, "checkout", "-qb", "feature");
    commit(work, { "c.txt": "pushed to a new branch" });
    server.push("origin", "feature");
    await ok(["flush"]);
    git(remote, "branch", "-qD", "feature");
    git(remote, "update-ref", "refs/heads/main", cloned);
    prune(remote);
    server.connect();
    await expectRestorable();
  });

  it("fail flush if the remote has dropped them and a secret keeps them from being carried", async () => {
    const { work, remote, save, ok, run } = await setUp();
    commit(work, { "db.js": 'import "work";\nconnect("Tr0ub4dor&3");\n', ".gitignore": ".env" });
    write(work, { ".env": "PASSWORD=Tr0ub4dor&3" });
    git(work, "push", "-q");
    await save(work);
    expect((await ok(["flush"])).stdout).toContain("db.js (secret)");
    git(remote, "update-ref", "refs/heads/main", "main~");
    expect(await run(["flush"])).toMatchObject({ code: 1, stderr: expect.stringContaining("db.js is work") });
  });
});
