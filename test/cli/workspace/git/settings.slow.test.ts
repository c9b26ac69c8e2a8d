// Repositories whose remotes or settings are not the usual ones.
import { rmSync, symlinkSync } from "node:fs";
import { join } from "node:path";
import { describe, expect, it } from "vitest";
import { commit, git, prose, read, repository, tree, write } from "../files.js";
import { useWorkspaces } from "../fixture.js";
import { reportOf } from "./report.js";

const start = useWorkspaces();

describe("a restore elsewhere", () => {
  it("has commits that went only to a push URL, and pushes there", async () => {
    const { clone, folder, save, restore } = await start();
    const { work, remote } = clone();
    const [fork, fresh] = [folder("fork.git"), folder("fresh")];
    git(fork, "clone", "-q", "--bare", remote, ".");
    git(work, "remote", "set-url", "--push", "origin", fork);
    for (const name of ["b.txt", "c.txt"]) {
      commit(work, { [name]: "only in the fork" });
      git(work, "push", "-q");
    }
    await restore((await save(work)).id, fresh);
    expect(reportOf(fresh).log).toBe(reportOf(work).log);
    const later = commit(fresh, { "d.txt": "later" });
    git(fresh, "push", "-q");
    expect(git(fork, "rev-parse", "main")).toBe(later);
  });

  it("has the branches and the HEAD of both remotes, whichever the branch tracks", async () => {
    const { clone, folder, save, restore } = await start();
    const { work, remote } = clone();
    const fork = folder("fork.git");
    git(fork, "clone", "-q", "--bare", remote, ".");
    git(work, "remote", "add", "fork", fork);
    git(work, "remote", "add", "never-fetched", folder("nothing"));
    git(work, "config", "remote.pushDefault", "fork");
    git(work, "checkout", "-qb", "feature");
    commit(work, { "b.txt": "pushed" });
    git(work, "push", "-qu", "fork", "feature");
    git(work, "fetch", "-q", "fork");
    commit(work, { "c.txt": "ahead" });
    const observe = (where: string) => [
      reportOf(where),
      git(where, "branch", "-avv"),
      git(where, "log", "origin"),
      git(where, "config", "remote.pushDefault"),
    ];
    for (const branch of ["feature", "main"]) {
      git(work, "checkout", "-q", branch);
      const { workspaces } = await restore((await save(work)).id, folder(branch));
      expect([observe(folder(branch)), workspaces[0].warnings]).toEqual([observe(work), []]);
    }
    rmSync(fork, { recursive: true });
    expect((await restore("latest", folder("later"))).workspaces[0].warnings).toEqual([
      expect.stringContaining("the remote fork is out of reach"),
    ]);
  });

  it("keeps a symlink that core.symlinks=false made a plain file, also in a clone, until it is undone", async () => {
    const { folder, save, restore, ok } = await start();
    const seed = repository(folder("seed"));
    symlinkSync("readme.md", join(seed, "link"));
    commit(seed, { "b.txt": "b" });
    const [work, fresh, cloned] = [folder("work"), folder("fresh"), folder("cloned")];
    git(work, "clone", "-q", "-c", "core.symlinks=false", "-c", "core.autocrlf=true", seed, ".");
    git(cloned, "clone", "-q", seed, ".");
    const before = [reportOf(cloned), read(cloned, ".git/config")];
    const { id } = await save(work);
    for (const where of [fresh, cloned]) {
      await restore(id, where);
      expect(reportOf(where)).toEqual(reportOf(work));
    }
    await ok(["undo"], { cwd: cloned });
    expect([reportOf(cloned), read(cloned, ".git/config")]).toEqual(before);
  });

  it("has the LFS objects from a custom lfs.storage, where this machine's Git LFS looks for them", async () => {
    const { clone, folder, save, another } = await start();
    const { work } = clone();
    git(work, "lfs", "install", "--local");
    git(work, "config", "lfs.storage", "../../shared-lfs");
    git(work, "lfs", "track", "*.bin");
    for (const seed of [1, 2]) commit(work, { "model.bin": prose(seed, 3000) });
    const objects = Object.keys(tree(folder("shared-lfs/objects")));
    expect(objects).toHaveLength(2);
    const { id } = await save(work);

    const other = another();
    const [fresh, storage] = [other.folder("fresh"), other.folder("storage")];
    write(other.home, { ".gitconfig": `[lfs]\nstorage = ${storage}\n` });
    await other.ok(["restore", id, "-w", fresh]);
    expect(Object.keys(tree(join(storage, "objects")))).toEqual(objects);
  });
});
