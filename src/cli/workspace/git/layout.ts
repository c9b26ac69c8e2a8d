// Where a repository keeps its state on disk, and whether that has changed. Nothing here starts git, so a hook that
// finds the state as it was pays only for a few `stat` calls.

import { readdirSync, readFileSync } from "node:fs";
import { dirname, join, resolve } from "node:path";
import { hashOf, isOldEnoughToCache, namesIn, pathWithin, realPath, statIfPresent } from "../../base/disk.js";
import { hasCode } from "../../base/errors.js";
import type { LocalStore } from "../local/store.js";

export interface GitFolders {
  /** Holds what belongs to one worktree: HEAD, the index and an operation under way. */
  own: string;
  /** Holds what all worktrees share: objects, refs and settings. It is `own`, except in a linked worktree. */
  common: string;
}

/** In a linked worktree or a submodule, `.git` is a file that names the git folder. */
export function gitFoldersOf(folder: string): GitFolders {
  const entry = realPath(join(folder, ".git"));
  const named = readText(entry)?.replace("gitdir:", "").trim();
  const own = named ? realPath(resolve(folder, named)) : entry;
  return { own, common: realPath(resolve(own, readText(join(own, "commondir"))?.trim() ?? ".")) };
}

/** A file's text, or undefined if there is no such file or it may not be read. */
export function readText(path: string): string | undefined {
  try {
    return statIfPresent(path)?.isFile() ? readFileSync(path, "utf8") : undefined;
  } catch (error) {
    if (hasCode(error, "EACCES", "EPERM")) return undefined;
    throw error;
  }
}

/** The oldest commits of a shallow clone, whose parents it lacks. */
export const readShallow = ({ common }: GitFolders): string[] =>
  readText(join(common, "shallow"))?.split("\n").filter(Boolean) ?? [];

/** The folders of the repository's linked worktrees, as real paths. */
export function linkedWorktrees({ common }: GitFolders): string[] {
  const worktrees = join(common, "worktrees");
  return namesIn(worktrees).flatMap((name) => {
    const entry = readText(join(worktrees, name, "gitdir"))?.trim();
    const top = entry && realPath(dirname(resolve(worktrees, name, entry)));
    return top && statIfPresent(join(top, ".git")) ? [top] : [];
  });
}

/** The repository's linked worktrees that lie inside `folder`, as relative paths that end in `/`. */
export function worktreesWithin(folder: string): string[] {
  return linkedWorktrees(gitFoldersOf(folder)).flatMap((top) => {
    const path = pathWithin(folder, top);
    return path ? `${path}/` : [];
  });
}

/** The files at or under `name` in `folder`, relative to that folder. */
export function filesUnder(folder: string, name: string): string[] {
  const stats = statIfPresent(join(folder, name));
  if (!stats?.isDirectory()) return stats?.isFile() ? [name] : [];
  return readdirSync(join(folder, name)).flatMap((inner) => filesUnder(folder, `${name}/${inner}`));
}

/** Returns what `read` returned last time, unless `inputs` or one of `files` has changed since. */
export async function cachedByFiles<Value>(
  store: LocalStore,
  name: string,
  { files, inputs }: { files: string[]; inputs: unknown },
  read: () => Promise<Value>,
): Promise<Value> {
  const startedAt = Date.now();
  const stats = files.map(statIfPresent);
  const versions = stats.map((file) => file && [file.ino, file.size, file.mtimeMs, file.ctimeMs]);
  const key = hashOf(JSON.stringify([inputs, files, versions]));
  const known = store.readJson<{ key: string; value: Value }>(name);
  if (known?.key === key) return known.value;
  const value = await read();
  if (stats.every((file) => !file || isOldEnoughToCache(file, startedAt))) store.writeJson(name, { key, value });
  return value;
}
