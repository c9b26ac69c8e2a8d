import { cpSync, rmSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { describe, expect, it } from "vitest";
import { commit, git, read, repository, tree, write } from "../files.js";
import { useWorkspaces } from "../fixture.js";
import { refsOf, reportOf } from "./report.js";

const start = useWorkspaces();

describe("a restore elsewhere", () => {
  it("has the files of a copy whose core.worktree names the original, and one that core.ignorecase hides", async () => {
    const { folder, save, restore } = await start();
    const [original, copy, fresh] = [repository(folder("original")), folder("copy"), folder("fresh")];
    git(original, "config", "core.worktree", original);
    git(original, "config", "core.ignorecase", "true");
    cpSync(original, copy, { recursive: true });
    await restore((await save(write(copy, { "new.txt": "new", "README.md": "another" }))).id, fresh);
    expect(tree(fresh)).toEqual(tree(copy));
  });

  it("has a repository that was begun in a tracked folder, and the ignored worktree of a nested one", async () => {
    const { folder, save, restore } = await start();
    const [work, fresh] = [repository(folder("work"), { "app/a.txt": "a" }), folder("fresh")];
    repository(join(work, "app"));
    git(repository(folder("work/tool"), { ".gitignore": "trees/\n" }), "worktree", "add", "-q", "trees/x");
    write(work, { "tool/trees/x/draft.txt": "draft" });
    await restore((await save(work)).id, fresh);
    for (const path of ["", "app", "tool/trees/x"])
      expect(reportOf(join(fresh, path))).toEqual(reportOf(join(work, path)));
  });

  it("has the worktrees of a bare repository beside them, which is not saved as files", async () => {
    const { folder, save, restore } = await start();
    const [work, fresh] = [folder("work"), folder("fresh")];
    git(work, "clone", "-q", "--bare", repository(folder("seed")), ".bare");
    git(write(work, { ".git": "gitdir: ./.bare\n" }), "worktree", "add", "-q", "main");
    commit(join(work, "main"), { "b.txt": "b" });
    await restore((await save(join(work, "main"))).id, folder("alone"));
    expect(reportOf(folder("alone"))).toEqual(reportOf(join(work, "main")));

    git(join(work, "main"), "sparse-checkout", "set", "app");
    await restore((await save(work)).id, fresh);
    expect(Object.keys(tree(fresh))).toEqual(["main/b.txt", "main/readme.md"]);
    expect(reportOf(join(fresh, "main"))).toEqual(reportOf(join(work, "main")));
  });

  it("has a shallow clone of a template that was given a new, empty remote", async () => {
    const { folder, save, restore } = await start();
    const [template, work, fresh] = [repository(folder("template")), folder("work"), folder("fresh")];
    commit(template, { "b.txt": "2" });
    git(work, "clone", "-q", "--depth=1", `file://${template}`, ".");
    git(folder("empty.git"), "init", "-q", "--bare");
    git(work, "remote", "remove", "origin");
    git(work, "remote", "add", "origin", folder("empty.git"));
    commit(work, { "c.txt": "3" });
    await restore((await save(work)).id, fresh);
    expect(reportOf(fresh)).toEqual(reportOf(work));
  });

  it("has the commits that a graft hides", async () => {
    const { folder, ok, restore } = await start();
    const [work, fresh] = [repository(folder("work")), folder("fresh")];
    write(work, { ".git/info/grafts": `${commit(work, { "b.txt": "2" })}\n` });
    expect((await ok(["save", "-w", work])).stderr).toContain("info/grafts");
    await restore("latest", fresh);
    expect(git(fresh, "rev-list", "--count", "HEAD")).toBe("2");
  });

  it("fetches a branch that the remote has deleted, and fails once the remote has lost its commit", async () => {
    const { clone, folder, save, restore, run } = await start();
    const { work, remote } = clone();
    git(work, "checkout", "-qb", "merged");
    commit(work, { "b.txt": "b" });
    git(work, "push", "-q", "origin", "merged");
    git(work, "checkout", "-q", "main");
    const { id } = await save(work);
    git(remote, "branch", "-qD", "merged");
    await restore(id, folder("fresh"));
    expect(refsOf(folder("fresh"))).toBe(refsOf(work));
    git(remote, "gc", "-q", "--prune=now");
    expect((await run(["restore", id, "-w", folder("later")])).code).toBe(9);
  });
});

describe("a restore in place", () => {
  it("keeps the tracked, ignored files that a save without git's index passed over", async () => {
    const { folder, save, restore } = await start();
    const work = repository(folder("work"), { "dist/tracked.js": "built" });
    commit(work, { ".gitignore": "dist/\n" });
    const { id } = await save(write(work, { ".git/index": "damaged".repeat(20) }));
    rmSync(join(work, ".git/index"));
    git(work, "reset", "-q");
    await restore(id, work);
    expect(read(work, "dist/tracked.js")).toBe("built");
  });
});

describe("--push", () => {
  it("neither deletes what a sparse checkout lacks nor publishes edits that git is told to disregard", async () => {
    const { clone, save } = await start();
    const { work } = clone({ "app/local.ini": "shared", "docs/d.txt": "d" });
    git(work, "sparse-checkout", "set", "app");
    git(work, "update-index", "--assume-unchanged", "app/local.ini");
    const { volumes } = await save(write(work, { "app/local.ini": "mine" }), "--push");
    expect(volumes[0].snapshot.commitId).toBe(git(work, "rev-parse", "HEAD"));
  });
});

describe("flush", () => {
  it("names each piece of work that git passes over in silence, and passes once it is given up", async () => {
    const { folder, ok, run } = await start();
    const work = repository(folder("work"));
    for (const name of ["used", "unused"]) git(work, "submodule", "add", "-q", repository(folder(name)), `lib/${name}`);
    git(work, "commit", "-qm", "Add submodules");
    const own = commit(join(work, "lib/used"), { "fix.c": "only here" });
    git(work, "submodule", "deinit", "-f", "--all");
    for (const text of ["first", "second"]) git(write(work, { "readme.md": text }), "stash");
    const log = ".git/logs/refs/stash";
    write(work, { ".git/refs/heads/side": "", [log]: read(work, log).replace(/^.{90}/, "\0".repeat(90)) });
    write(repository(folder("work/tool")), { ".git/HEAD": "" });
    await ok(["save", "-w", work]);
    const { code, stderr } = await run(["flush"]);
    expect(code).toBe(1);
    for (const name of [own.slice(0, 12), "refs/heads/side", "an entry of the stash", "in tool, the git state"])
      expect(stderr).toContain(name);

    for (const path of [".git/modules/lib/used", ".git/refs/heads/side", "tool/.git"])
      rmSync(join(work, path), { recursive: true });
    git(work, "stash", "clear");
    await ok(["flush"]);
  });

  it("names each file whose LFS object is cut", async () => {
    const { folder, ok, run } = await start();
    const work = repository(folder("work"));
    git(work, "lfs", "install", "--local");
    git(work, "lfs", "track", "*.bin");
    commit(work, { "model.bin": "weights" });
    const objects = join(work, ".git/lfs/objects");
    for (const path of Object.keys(tree(objects))) write(objects, { [path]: "wei" });
    await ok(["save", "-w", work]);
    const stderr = expect.stringContaining("an LFS object of model.bin could not be read");
    expect(await run(["flush"])).toMatchObject({ code: 1, stderr });
  });

  it("fails on a stash or a staged version in a folder that was only restored", async () => {
    const { folder, save, another } = await start();
    const { id } = await save(repository(folder("work")));
    const { ok, run, folder: elsewhere } = another();
    const fresh = elsewhere("fresh");
    await ok(["restore", id, "-w", fresh]);
    await ok(["flush"]);
    git(write(fresh, { "readme.md": "stashed" }), "stash");
    expect((await run(["flush"])).code).toBe(1);
    git(fresh, "stash", "pop");
    git(fresh, "add", "-A");
    writeFileSync(join(fresh, "readme.md"), "hello\n");
    expect((await run(["flush"])).code).toBe(1);
  });
});
