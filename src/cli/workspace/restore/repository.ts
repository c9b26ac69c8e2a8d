import { cpSync, renameSync, rmSync } from "node:fs";
import { join } from "node:path";
import { CONVERSION_SETTINGS } from "../../../formats/workspace/git-names.js";
import type { GitState } from "../../../formats/workspace/types.js";
import { hashOf, RESTORE_TEMP_NAME, statIfPresent } from "../../base/disk.js";
import { CliError, hasCode } from "../../base/errors.js";
import { gitFoldersOf } from "../git/layout.js";
import { operationFiles } from "../git/operation.js";
import { BRANCHES } from "../git/refs.js";
import { findCommit, git, tryGit } from "../git/run.js";
import { readHead } from "../git/state.js";
import { isAncestor, keepObjects, readWorktrees, writeRefs } from "./git-refs.js";

/**
 * Whether two states have the same HEAD, index and operation under way. The index notes each file's size on disk, so it is
 * another if the files are converted in another way.
 */
export function isSameCheckout(a: GitState | undefined, b: GitState): boolean {
  const checkoutOf = ({ branch, commit, local }: GitState): string =>
    JSON.stringify([
      branch,
      commit,
      local?.operation,
      { ...local?.index, packs: undefined },
      CONVERSION_SETTINGS.map((key) => new Map(local?.settings).get(key)),
    ]);
  return a?.local?.index !== undefined && checkoutOf(a) === checkoutOf(b);
}

/** Throws if git holds a lock, or is in the middle of an operation that the safety checkpoint does not hold. */
export async function checkCheckoutCanChange(folder: string, { branch }: GitState, present: GitState): Promise<void> {
  const folders = gitFoldersOf(folder);
  if (!present.local?.operation && operationFiles(folders).length > 0) {
    const message =
      "Git is in the middle of a merge, a rebase or the like, which holds a secret or is too large to be saved";
    throw new CliError("CONFLICT", message, "Finish or abort it, then restore again.");
  }
  const lock = ["index.lock", "HEAD.lock"].map((name) => join(folders.own, name)).find(statIfPresent);
  if (lock) throw new CliError("CONFLICT", `Git has locked ${lock}`, "If no git command is running, remove that file.");
  if (branch !== undefined) await git(folder, ["check-ref-format", BRANCHES + branch]);
}

/** Sets HEAD and its branch to `state`. A commit that this would leave unreachable gets a ref under `KEPT_REFS`. */
export async function moveHead(folder: string, state: GitState, warnings: string[]): Promise<void> {
  const { commit } = state;
  const now = await readHead(folder);
  let { branch } = state;
  if (now.branch === branch && now.commit === commit) return;
  const ref = BRANCHES + branch;
  if (branch !== undefined && branch !== now.branch && (await readWorktrees(folder)).branches.has(ref)) {
    warnings.push(
      `the branch ${branch} is checked out in another worktree, so HEAD is ${commit ? "detached" : "left"}`,
    );
    if (!commit) return;
    branch = undefined;
  }

  const tip = branch === undefined ? undefined : await findCommit(folder, ref);
  for (const old of new Set([tip, now.branch === undefined ? now.commit : undefined]))
    if (old && old !== commit && !(commit && (await isAncestor(folder, old, commit)))) await keepObjects(folder, [old]);
  if (branch === undefined)
    await git(folder, ["update-ref", "-m", "cairn restore", "--no-deref", "HEAD", commit ?? ""]);
  else {
    await writeRefs(folder, [[ref, commit ?? ""]]);
    await git(folder, ["symbolic-ref", "-m", "cairn restore", "HEAD", ref]);
    if (tip === undefined) await setUpstream(folder, branch, state);
  }
}

async function setUpstream(folder: string, branch: string, { remote, upstream }: GitState): Promise<void> {
  if (!remote || !upstream || !(await tryGit(folder, ["config", `remote.${remote.name}.url`]))) return;
  await git(folder, ["config", `branch.${branch}.remote`, remote.name]);
  await git(folder, ["config", `branch.${branch}.merge`, `refs/heads/${upstream}`]);
}

/** A hash that changes when a repository is used: by a commit, a stash, staging, a new worktree or a new setting. */
export async function fingerprintOf(folder: string): Promise<string> {
  const commands = ["for-each-ref", "reflog --all", "ls-files --stage", "worktree list", "config --local --list"];
  return hashOf(JSON.stringify(await Promise.all(commands.map((command) => tryGit(folder, command.split(" "))))));
}

/**
 * Moves a repository that was built in a scratch folder into a folder that has none. The last step is a rename, so
 * `.git` appears whole or not at all.
 */
export function installRepository(built: string, folder: string): void {
  try {
    renameSync(join(built, ".git"), join(folder, ".git"));
  } catch (error) {
    if (!hasCode(error, "EXDEV")) throw error;
    const partial = join(folder, RESTORE_TEMP_NAME);
    rmSync(partial, { recursive: true, force: true });
    cpSync(join(built, ".git"), partial, { recursive: true });
    renameSync(partial, join(folder, ".git"));
  }
}
