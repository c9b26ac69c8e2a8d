// After `git submodule deinit` or `git rm`, a submodule's repository stays under `.git/modules` with no checkout.
// No checkpoint holds it, so commits that only it has would go with the machine.
import { join, relative } from "node:path";
import { hashOf, namesIn, statIfPresent } from "../../base/disk.js";
import type { LocalStore } from "../local/store.js";
import { fetchedObjects } from "./fetched.js";
import { cachedByFiles, filesUnder, gitFoldersOf, readShallow } from "./layout.js";
import { type NotCarried, unreadable } from "./not-carried.js";
import { GitError, git } from "./run.js";

/** Names those that hold work. `checkouts` are the folders of all the repositories that are captured. */
export async function workInDormantSubmodules(checkouts: string[], store: LocalStore): Promise<NotCarried[]> {
  const inUse = new Set(checkouts.map((folder) => gitFoldersOf(folder).own));
  const all = new Set([...inUse].flatMap((own) => repositoriesUnder(join(own, "modules"))));
  const found: NotCarried[] = [];
  for (const repository of [...all].filter((repository) => !inUse.has(repository))) {
    const names = ["HEAD", "refs", "packed-refs"].flatMap((name) => filesUnder(repository, name));
    const sources = { files: names.map((name) => join(repository, name)), inputs: [] };
    const cacheName = `git-dormant-${hashOf(repository).slice(0, 16)}`;
    found.push(...(await cachedByFiles(store, cacheName, sources, () => describeWork(repository, store.folder))));
  }
  return found;
}

/** A submodule's name can have slashes, and it can have submodules of its own. */
function repositoriesUnder(folder: string): string[] {
  if (!statIfPresent(folder)?.isDirectory()) return [];
  if (statIfPresent(join(folder, "HEAD"))) return [folder, ...repositoriesUnder(join(folder, "modules"))];
  return namesIn(folder).flatMap((name) => repositoriesUnder(join(folder, name)));
}

async function describeWork(repository: string, workspace: string): Promise<NotCarried[]> {
  const what = `the submodule in ${relative(workspace, repository)}`;
  const folders = { own: repository, common: repository };
  const fetched = [...fetchedObjects(folders), ...readShallow(folders)];
  const args = ["rev-list", "-1", "--ignore-missing", "--stdin", "--all", "--not", "--remotes"];
  try {
    const commit = await git(repository, args, {
      input: fetched.map((id) => `^${id}\n`).join(""),
      env: { GIT_DIR: repository, GIT_WORK_TREE: repository },
    });
    const message = `${what} is not checked out, so its unpushed commits, such as ${commit.slice(0, 12)}, were left out`;
    return commit ? [{ message, lost: true }] : [];
  } catch (error) {
    if (error instanceof GitError) return [unreadable(what, error.reason)];
    throw error;
  }
}
