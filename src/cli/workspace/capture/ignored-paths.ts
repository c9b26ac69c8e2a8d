// A checkpoint names the paths that ignore rules kept out of it, so that a restore can say which of them are gone.
import { opendirSync } from "node:fs";
import { join } from "node:path";
import { foldersAbove, statIfPresent } from "../../base/disk.js";
import { hasCode } from "../../base/errors.js";
import type { LocalStore } from "../local/store.js";
import type { Listing } from "./listing.js";

/** An index names at most this many ignored paths. */
const MOST_IN_INDEX = 200;
const MOST_REMEMBERED = 5000;
const JSON_NAME = "left-out";

/** The ignored paths that an index records: the outermost ones that hold something, those nearest the top first. */
export function ignoredPathsForIndex(folder: string, listing: Listing): string[] | undefined {
  const all = ignoredEntries(listing);
  const paths = [...all]
    .map((path) => ({ path, above: foldersAbove(path.replace(/\/$/, "")) }))
    .filter(({ above }) => !above.some((parent) => all.has(`${parent}/`)))
    .sort((a, b) => a.above.length - b.above.length || (a.path < b.path ? -1 : 1))
    .slice(0, MOST_IN_INDEX)
    .map(({ path }) => path)
    .filter((path) => holdsSomething(folder, path));
  return paths.length > 0 ? paths : undefined;
}

/**
 * Git names a folder that has only ignored files as a whole, unless it also has an empty folder. Here it always is, so
 * that the same files give the same index.
 */
export function ignoredEntries({ ignored = [], folders, index }: Listing): Set<string> {
  const isUnlisted = (above: string): boolean => index !== undefined && !folders.has(`${above}/`);
  return new Set(ignored.map((path) => foldersAbove(path).find(isUnlisted)?.concat("/") ?? path));
}

/** Whether there is a file at a path, or a folder that is not empty. What cannot be looked into counts as present. */
export function holdsSomething(folder: string, path: string): boolean {
  const full = join(folder, path.replace(/\/$/, ""));
  try {
    const stats = statIfPresent(full);
    if (!stats?.isDirectory()) return stats !== undefined;
    const entries = opendirSync(full, { bufferSize: 1 });
    const first = entries.readSync();
    entries.closeSync();
    return first !== null;
  } catch (error) {
    if (hasCode(error, "EACCES", "EPERM")) return true;
    if (hasCode(error, "ENOENT", "ENAMETOOLONG")) return false;
    throw error;
  }
}

/**
 * Remembers that a capture left these paths of the folder out. A restore can then tell a path that this folder has lost
 * from one that it never had, such as `node_modules/` in a new sandbox.
 */
export function rememberLeftOut(store: LocalStore, paths: string[]): void {
  const known = everLeftOut(store);
  if (paths.every((path) => known.has(path))) return;
  store.writeJson(JSON_NAME, [...new Set([...paths, ...known])].slice(0, MOST_REMEMBERED));
}

export const everLeftOut = (store: LocalStore): Set<string> => new Set(store.readJson<string[]>(JSON_NAME));
