// Restores what git keeps in plain files and settings: an operation under way, patterns, and LFS objects.
import { copyFileSync, mkdirSync, renameSync, rmSync, writeFileSync } from "node:fs";
import { dirname, join } from "node:path";
import { CONVERSION_SETTINGS, OPERATION_NAMES, SPARSE_SETTINGS } from "../../../formats/workspace/git-names.js";
import type { LocalGitState, Operation, StoredBytes } from "../../../formats/workspace/types.js";
import { namesIn, RESTORE_TEMP_NAME, statIfPresent } from "../../base/disk.js";
import { type GitFolders, gitFoldersOf, linkedWorktrees } from "../git/layout.js";
import { lfsFolderOf, lfsObjectPath } from "../git/lfs.js";
import { operationFiles, withoutCommands } from "../git/operation.js";
import { git, tryGit } from "../git/run.js";
import { listConfig, patternFilePath } from "../git/settings.js";
import type { LocalStore } from "../local/store.js";
import type { Rollback } from "./rollback.js";

const SPARSE_PATTERNS = "info/sparse-checkout";

function writeGitFile(path: string, content: string | Buffer): void {
  mkdirSync(dirname(path), { recursive: true });
  writeFileSync(path, content);
}

/**
 * Replaces the operation under way. Unless the operation is this repository's own, the commands in it are disabled.
 * Returns whether there were any.
 */
export function setOperation(
  folders: GitFolders,
  operation: Operation | undefined,
  { isOwn, rollback }: { isOwn: boolean; rollback: Rollback },
): boolean {
  if (!operation && operationFiles(folders).length === 0) return false;
  for (const name of OPERATION_NAMES) {
    rollback.protect(join(folders.own, name));
    rmSync(join(folders.own, name), { recursive: true, force: true });
  }
  let hadCommands = false;
  for (const [name, text] of operation?.files ?? []) {
    const safe = isOwn ? text : withoutCommands(name, text);
    hadCommands ||= safe !== text;
    writeGitFile(join(folders.own, name), Buffer.from(safe, "latin1"));
  }
  return hadCommands;
}

const sparseOf = (local: LocalGitState | undefined): { settings: [string, string][]; patterns?: string } => ({
  settings: local?.settings.filter(([key]) => SPARSE_SETTINGS.includes(key)) ?? [],
  patterns: local?.patterns.find(([name]) => name === SPARSE_PATTERNS)?.[1],
});

export async function setSparseCheckout(
  folder: string,
  local: LocalGitState,
  present: LocalGitState | undefined,
  rollback: Rollback,
): Promise<void> {
  const { settings, patterns } = sparseOf(local);
  if (JSON.stringify({ settings, patterns }) === JSON.stringify(sparseOf(present))) return;
  const folders = gitFoldersOf(folder);
  const path = patternFilePath(folders, SPARSE_PATTERNS);
  for (const changed of [path, join(folders.own, "config.worktree")]) rollback.protect(changed);
  if (patterns === undefined) rmSync(path, { force: true });
  else writeGitFile(path, patterns);
  // In the shared file, the settings would make every worktree of the repository sparse.
  if (namesIn(join(folders.common, "worktrees")).length > 0) await separateWorktreeSettings(folder, rollback);
  for (const key of SPARSE_SETTINGS)
    for (const scope of ["--worktree", "--local"]) await tryGit(folder, ["config", scope, "--unset-all", key]);
  for (const [key, value] of settings) await git(folder, ["config", "--worktree", key, value]);
}

/** Gives each worktree settings of its own. Two that describe the main one must move there, or they would hold for all. */
async function separateWorktreeSettings(folder: string, rollback: Rollback): Promise<void> {
  const ofMain = join(gitFoldersOf(folder).common, "config.worktree");
  rollback.protect(ofMain);
  await git(folder, ["config", "extensions.worktreeConfig", "true"]);
  for (const key of ["core.bare", "core.worktree"]) {
    const value = await tryGit(folder, ["config", "--local", key]);
    if (value === undefined || value === "false") continue;
    await git(folder, ["config", "--file", ofMain, key, value]);
    await git(folder, ["config", "--local", "--unset-all", key]);
  }
}

/** Gives a new repository its other settings and patterns. One that already exists keeps its own. */
export async function setUpRepository(folder: string, { settings, patterns }: LocalGitState): Promise<void> {
  for (const [name, text] of patterns)
    if (name !== SPARSE_PATTERNS) writeGitFile(patternFilePath(gitFoldersOf(folder), name), text);
  for (const [key, value] of settings)
    if (!/^remote\..+\.url$/.test(key) && !SPARSE_SETTINGS.includes(key)) await git(folder, ["config", key, value]);
}

/**
 * Gives an existing repository the settings by which the restored files were checked out. Git would otherwise show them as
 * changed, and commit a symlink as a plain file. If worktrees share the settings, they stay.
 */
export async function setConversions(folder: string, local: LocalGitState, present: LocalGitState): Promise<void> {
  if (linkedWorktrees(gitFoldersOf(folder)).length > 0) return;
  const [wanted, now] = [new Map(local.settings), new Map(present.settings)];
  for (const key of CONVERSION_SETTINGS.filter((key) => wanted.get(key) !== now.get(key))) {
    const value = wanted.get(key);
    await tryGit(folder, ["config", "--unset-all", key]);
    if (value !== undefined) await git(folder, ["config", key, value]);
  }
}

/** Has Git LFS set up its filter and its hooks, if it is installed. Without the hooks, a push would omit its objects. */
export async function setUpLfs(folder: string): Promise<void> {
  const settings = [`core.hooksPath=${join(gitFoldersOf(folder).common, "hooks")}`];
  await tryGit(folder, ["lfs", "install", "--local"], { settings });
}

export async function addLfsObjects(folder: string, lfs: StoredBytes[], store: LocalStore): Promise<void> {
  const lfsFolder = lfsFolderOf(folder, await listConfig(folder));
  for (const { sha256, size } of lfs) {
    const path = lfsObjectPath(lfsFolder, sha256);
    if (statIfPresent(path)?.size === size) continue;
    mkdirSync(dirname(path), { recursive: true });
    copyFileSync(store.pathOf(sha256), join(dirname(path), RESTORE_TEMP_NAME));
    renameSync(join(dirname(path), RESTORE_TEMP_NAME), path);
  }
}
