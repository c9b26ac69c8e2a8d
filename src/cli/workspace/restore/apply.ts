import {
  chmodSync,
  constants,
  copyFileSync,
  mkdirSync,
  readdirSync,
  renameSync,
  rmdirSync,
  rmSync,
  symlinkSync,
  unlinkSync,
} from "node:fs";
import { dirname, join } from "node:path";
import type { WorkspaceFile } from "../../../formats/workspace/types.js";
import { foldersAbove, RESTORE_TEMP_NAME, statIfPresent } from "../../base/disk.js";
import { hasCode } from "../../base/errors.js";
import type { LocalStore } from "../local/store.js";
import { type FilePlan, isOnDisk, isPathFree, type KeptFile } from "./plan.js";

/**
 * Carries out a plan, and returns the files that it had to leave as they are. The folder may have changed since the
 * plan was made, so each file is read again just before it is removed or replaced, and is left unless it is still what
 * the safety checkpoint holds. Each file is written by a rename, so a restore that is killed can simply be run again.
 */
export function applyPlan(folder: string, plan: FilePlan, store: LocalStore): KeptFile[] {
  const kept: KeptFile[] = [];
  mkdirSync(folder, { recursive: true });
  for (const file of plan.remove) {
    if (isOnDisk(folder, file)) {
      unlinkSync(join(folder, file.path));
      removeEmptyParents(folder, file.path);
    } else if (!isPathFree(folder, file.path)) kept.push({ path: file.path, reason: "changed" });
  }
  for (const { file, replaces } of plan.write) {
    if ((replaces && isOnDisk(folder, replaces)) || isPathFree(folder, file.path))
      writeByRename(join(folder, file.path), file, store);
    else if (!isOnDisk(folder, file)) kept.push({ path: file.path, reason: "changed" });
  }
  return kept;
}

/** Takes a plan back, however much of it was carried out. It throws if the store has lost an old file. */
export function takeBackPlan(folder: string, { remove, write }: FilePlan, store: LocalStore): void {
  const old: FilePlan["write"] = [
    ...write.flatMap(({ file, replaces }) => (replaces ? { file: replaces, replaces: file } : [])),
    ...remove.map((file) => ({ file })),
  ];
  const intact = old.filter(({ file }) => file.target !== undefined || store.has(file));
  const added = write.flatMap(({ file, replaces }) => (replaces ? [] : file));
  // The new versions go first, because a full disk has no room for the old ones beside them.
  for (const { replaces } of intact)
    if (replaces && isOnDisk(folder, replaces)) unlinkSync(join(folder, replaces.path));
  applyPlan(folder, { remove: added, write: intact, kept: [] }, store);
  if (intact.length < old.length) throw new Error("The local copy of a replaced file is damaged");
}

function writeByRename(path: string, { target, sha256, mode }: WorkspaceFile, store: LocalStore): void {
  if (statIfPresent(path)?.isDirectory()) removeEmptyTree(path);
  mkdirSync(dirname(path), { recursive: true });
  const partial = join(dirname(path), RESTORE_TEMP_NAME);
  if (statIfPresent(partial)) unlinkSync(partial);
  try {
    if (target === undefined) {
      copyFileSync(store.pathOf(sha256), partial, constants.COPYFILE_EXCL | constants.COPYFILE_FICLONE);
      chmodSync(partial, mode);
    } else symlinkSync(target, partial);
    renameSync(partial, path);
  } catch (error) {
    rmSync(partial, { force: true });
    throw error;
  }
}

/** Removes a tree of empty folders. It uses `rmdir`, so it fails rather than remove a file of the user's. */
function removeEmptyTree(path: string): void {
  rmSync(join(path, RESTORE_TEMP_NAME), { force: true });
  for (const entry of readdirSync(path, { withFileTypes: true }))
    if (entry.isDirectory()) removeEmptyTree(join(path, entry.name));
  rmdirSync(path);
}

export function removeEmptyParents(folder: string, path: string): void {
  try {
    for (const above of foldersAbove(path).reverse()) rmdirSync(join(folder, above));
  } catch (error) {
    if (!hasCode(error, "ENOTEMPTY", "EEXIST", "EBUSY", "EACCES", "EPERM")) throw error;
  }
}
