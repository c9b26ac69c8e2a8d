import { readdirSync, readlinkSync } from "node:fs";
import { join } from "node:path";
import { compareWorkspaces } from "../../../formats/workspace/compare.js";
import type { WorkspaceEntry, WorkspaceFile, WorkspaceIndex } from "../../../formats/workspace/types.js";
import { foldersAbove, hashOfFile, RESTORE_TEMP_NAME, statIfPresent } from "../../base/disk.js";
import { hasCode } from "../../base/errors.js";
import { isIgnoreFile } from "../capture/formerly-ignored.js";
import { isIgnored, parsePatterns } from "../capture/ignore-rules.js";
import type { LocalStore } from "../local/store.js";

export interface KeptFile {
  path: string;
  /**
   * Why the restore left the path as it is.
   * - `not-held`: the file there is ignored, secret or too large, so the safety checkpoint cannot hold it.
   * - `changed`: the file changed during the restore.
   * - `not-covered`: the checkpoint ignored or skipped this path, so it does not say that the file should go.
   */
  reason: "not-held" | "changed" | "not-covered";
}

/** What a restore will do to a folder's files. It removes or replaces only files that the safety capture holds. */
export interface FilePlan {
  remove: WorkspaceFile[];
  write: { file: WorkspaceFile; replaces?: WorkspaceFile }[];
  kept: KeptFile[];
}

/**
 * Plans the changes that turn the `present` files into those of `target`. `tracked` says which of the present files git
 * tracks. The store must already have the target's `.gitignore` files.
 */
export async function planFiles(
  folder: string,
  present: WorkspaceFile[],
  tracked: Map<string, boolean>,
  target: WorkspaceIndex,
  store: LocalStore,
): Promise<FilePlan> {
  const plan: FilePlan = { remove: [], write: [], kept: [] };
  const changes = compareWorkspaces(present, target.files);
  const removed = changes.flatMap(({ before, after }) => (before && !after ? [before] : []));
  const leftOut = removed.length > 0 ? await leftOutOf(target, tracked, store) : () => false;
  const needed = new Set(target.files.flatMap(({ path }) => foldersAbove(path)));
  for (const file of removed) {
    if (!needed.has(file.path) && leftOut(file.path)) plan.kept.push({ path: file.path, reason: "not-covered" });
    else plan.remove.push(file);
  }

  const removing = new Set(plan.remove.map(({ path }) => path));
  for (const { path, before, after } of changes) {
    if (!after) continue;
    if (before || isPathFree(folder, path, removing)) plan.write.push({ file: after, replaces: before });
    else if (!isOnDisk(folder, after)) plan.kept.push({ path, reason: "not-held" });
  }
  return plan;
}

/**
 * Returns a test for whether the checkpoint ignored or skipped a path. If so, the path's absence from the checkpoint
 * does not mean that there was no such file.
 */
async function leftOutOf(
  target: WorkspaceIndex,
  tracked: Map<string, boolean>,
  store: LocalStore,
): Promise<(path: string) => boolean> {
  const skipped = new Set(target.skipped.map(({ path }) => path));
  const rules = await Promise.all(
    ignoreFilesOf(target)
      .sort((a, b) => a.path.length - b.path.length)
      .map(async ({ path, sha256 }) => ({
        base: path.slice(0, -".gitignore".length),
        patterns: await parsePatterns(store.read(sha256).toString()),
      })),
  );
  // The rules above a nested repository do not apply inside it.
  const rulesFor = (path: string): typeof rules => {
    const top = target.nested?.findLast((nested) => path.startsWith(`${nested.path}/`))?.path;
    return top ? rules.filter(({ base }) => base.startsWith(`${top}/`)) : rules;
  };
  // Ignore rules do not cover a tracked file, unless git could not say what it tracks when the checkpoint was saved.
  const ignoredThen = new Set(target.git?.local?.index ? [] : target.ignored);
  const wasPassedOver = (path: string): boolean =>
    ignoredThen.has(path) || foldersAbove(path).some((above) => ignoredThen.has(`${above}/`));
  return (path) =>
    skipped.has(path) ||
    foldersAbove(path).some((above) => skipped.has(`${above}/`)) ||
    ((!tracked.get(path) || wasPassedOver(path)) && isIgnored(rulesFor(path), path));
}

export function ignoreFilesOf({ files }: WorkspaceIndex): WorkspaceFile[] {
  return files.filter(({ path, target }) => target === undefined && isIgnoreFile(path));
}

/**
 * Whether a file can be written at `path` without destroying anything, once the files in `removing` have been removed.
 */
export function isPathFree(folder: string, path: string, removing: ReadonlySet<string> = new Set()): boolean {
  for (const above of foldersAbove(path)) {
    const stats = statIfPresent(join(folder, above));
    if (!stats?.isDirectory()) return !stats || removing.has(above);
  }
  const empties = (path: string): boolean => {
    const stats = statIfPresent(join(folder, path));
    if (!stats?.isDirectory()) return !stats || removing.has(path) || path.endsWith(`/${RESTORE_TEMP_NAME}`);
    // A name that is not UTF-8 is decoded with U+FFFD and then cannot be looked up. It counts as a file that is in the
    // way.
    return readdirSync(join(folder, path)).every(
      (name) => !name.includes("\ufffd") && name !== ".git" && empties(`${path}/${name}`),
    );
  };
  return empties(path);
}

/**
 * Whether the file at an entry's path has exactly the entry's content, with no symlink above it. It reads the whole
 * file.
 */
export function isOnDisk(folder: string, { path, size, sha256, target }: WorkspaceEntry): boolean {
  if (!foldersAbove(path).every((above) => statIfPresent(join(folder, above))?.isDirectory())) return false;
  const full = join(folder, path);
  const stats = statIfPresent(full);
  if (target !== undefined) return stats?.isSymbolicLink() === true && readlinkSync(full) === target;
  try {
    return stats?.isFile() === true && stats.size === size && hashOfFile(full, size) === sha256;
  } catch (error) {
    if (hasCode(error, "EACCES", "EPERM")) return false;
    throw error;
  }
}
