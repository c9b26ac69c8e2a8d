import { cpSync, mkdirSync, renameSync, rmSync } from "node:fs";
import { join } from "node:path";
import type { GitState, WorkspaceIndex } from "../../../formats/workspace/types.js";
import { hashOf, RESTORE_TEMP_NAME, statIfPresent } from "../../base/disk.js";
import { CliError, hasCode } from "../../base/errors.js";
import { KEPT_REFS } from "../git/fetch.js";
import { CAIRN_IDENTITY, findCommit, git, tryGit } from "../git/run.js";
import { readHead } from "../git/state.js";
import { isPathFree } from "./plan.js";

/** A branch that was not checked out, and that a restore moved in order to check it out. */
export interface MovedBranch {
  name: string;
  from: string;
  to: string;
}

const UNFINISHED_OPERATIONS: [marker: string, what: string][] = [
  ["MERGE_HEAD", "a merge"],
  ["rebase-merge", "a rebase"],
  ["rebase-apply", "a rebase"],
  ["CHERRY_PICK_HEAD", "a cherry-pick"],
  ["REVERT_HEAD", "a revert"],
];

/**
 * Throws if HEAD cannot be moved now: git holds a lock, or a merge or the like is unfinished. A checkpoint does not
 * hold such an operation, so moving HEAD would lose it.
 */
export async function checkHeadCanMove(folder: string, { branch }: GitState): Promise<void> {
  const gitFolder = await git(folder, ["rev-parse", "--absolute-git-dir"]);
  const [, what] = UNFINISHED_OPERATIONS.find(([marker]) => statIfPresent(join(gitFolder, marker))) ?? [];
  if (what)
    throw new CliError("CONFLICT", `Git is in the middle of ${what}`, "Finish or abort it, then restore again.");
  const lock = ["index.lock", "HEAD.lock"].map((name) => join(gitFolder, name)).find(statIfPresent);
  if (lock) throw new CliError("CONFLICT", `Git has locked ${lock}`, "If no git command is running, remove that file.");
  if (branch !== undefined) await git(folder, ["check-ref-format", `refs/heads/${branch}`]);
}

/**
 * Sets HEAD, its branch and git's index to `state`, without touching any file. A commit that this would leave
 * unreachable gets a ref under `KEPT_REFS`. Returns the branch if it had to move one that was not checked out.
 */
export async function moveHead(folder: string, state: GitState, warnings: string[]): Promise<MovedBranch | undefined> {
  const { commit } = state;
  const now = await readHead(folder);
  let { branch } = state;
  if (now.branch === branch && now.commit === commit) return undefined;
  if (branch !== undefined && branch !== now.branch && (await isCheckedOut(folder, branch))) {
    warnings.push(
      `the branch ${branch} is checked out in another worktree, so HEAD is ${commit ? "detached" : "left"}`,
    );
    if (!commit) return undefined;
    branch = undefined;
  }

  const ref = `refs/heads/${branch}`;
  const tip = branch === undefined ? undefined : await findCommit(folder, ref);
  for (const old of new Set([tip, now.branch === undefined ? now.commit : undefined])) {
    if (!old || (commit && (await tryGit(folder, ["merge-base", "--is-ancestor", old, commit])) !== undefined))
      continue;
    await git(folder, ["update-ref", KEPT_REFS + old, old]);
  }
  // Git's index is set before HEAD. If the process is killed in between, HEAD still differs, so the next run does both
  // again.
  if (now.commit !== commit) {
    await keepStaged(folder, now.commit, warnings);
    await git(folder, ["read-tree", ...(commit ? ["--reset", commit] : ["--empty"])]);
  }
  const update = (args: string[]): Promise<string> => git(folder, ["update-ref", "-m", "cairn restore", ...args]);
  if (branch === undefined) await update(["--no-deref", "HEAD", commit ?? ""]);
  else {
    await update(commit ? [ref, commit] : ["-d", ref]);
    await git(folder, ["symbolic-ref", "-m", "cairn restore", "HEAD", ref]);
    if (tip === undefined) await setUpstream(folder, branch, state);
  }
  return branch !== undefined && branch !== now.branch && tip && commit && tip !== commit
    ? { name: branch, from: tip, to: commit }
    : undefined;
}

/** Puts back a branch that a restore moved, unless it has been used since. */
export async function moveBack(folder: string, { name, from, to }: MovedBranch): Promise<void> {
  if (await isCheckedOut(folder, name)) return;
  await tryGit(folder, ["update-ref", "-m", "cairn undo", `refs/heads/${name}`, from, to]);
}

async function isCheckedOut(folder: string, branch: string): Promise<boolean> {
  return (await git(folder, ["worktree", "list", "--porcelain"])).split("\n").includes(`branch refs/heads/${branch}`);
}

/**
 * Saves what is staged as a commit under `KEPT_REFS`. Checkpoints do not hold git's index, so a staged version of a
 * file may exist nowhere else.
 */
async function keepStaged(folder: string, head: string | undefined, warnings: string[]): Promise<void> {
  if ((await tryGit(folder, ["diff", "--cached", "--quiet", "--no-ext-diff"])) !== undefined) return;
  const tree = await tryGit(folder, ["write-tree"]);
  if (!tree) return;
  const args = [
    "commit-tree",
    "--no-gpg-sign",
    "-m",
    "Staged before cairn restore",
    ...(head ? ["-p", head] : []),
    tree,
  ];
  const commit = await git(folder, args, { env: CAIRN_IDENTITY });
  await git(folder, ["update-ref", KEPT_REFS + commit, commit]);
  warnings.push(`what was staged is kept as the commit ${KEPT_REFS}${commit}`);
}

async function setUpstream(folder: string, branch: string, { remote, upstream }: GitState): Promise<void> {
  if (!remote || !upstream || !(await tryGit(folder, ["config", `remote.${remote.name}.url`]))) return;
  await git(folder, ["config", `branch.${branch}.remote`, remote.name]);
  await git(folder, ["config", `branch.${branch}.merge`, `refs/heads/${upstream}`]);
}

/** Creates the other branches that had unpushed commits, and returns them. One that already exists is left as it is. */
export async function addBranches(folder: string, { unpushed, branch }: GitState): Promise<[string, string][]> {
  const added: [string, string][] = [];
  for (const [name, commit] of unpushed?.branches ?? []) {
    const args = ["update-ref", "-m", "cairn restore", `refs/heads/${name}`, commit, ""];
    if (name !== branch && (await tryGit(folder, args)) !== undefined) added.push([name, commit]);
  }
  return added;
}

/** Removes branches that a restore created, unless they have been used since. */
export async function removeBranches(folder: string, branches: [name: string, commit: string][]): Promise<void> {
  for (const [name, commit] of branches)
    if (!(await isCheckedOut(folder, name))) await tryGit(folder, ["update-ref", "-d", `refs/heads/${name}`, commit]);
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

/**
 * Checks out the tracked files that the checkpoint skipped, and creates the folders of submodules that have no files.
 * Git would otherwise show both as deleted.
 */
export async function checkOutSkippedPaths(folder: string, { skipped }: WorkspaceIndex): Promise<void> {
  const leftOut = new Set(skipped.map(({ path }) => path));
  const missing: string[] = [];
  for (const line of (await git(folder, ["ls-files", "-z", "--stage"])).split("\0")) {
    const path = line.slice(line.indexOf("\t") + 1);
    const isSubmodule = line.startsWith("160000");
    if (!(isSubmodule || leftOut.has(path)) || statIfPresent(join(folder, path)) || !isPathFree(folder, path)) continue;
    if (isSubmodule) mkdirSync(join(folder, path), { recursive: true });
    else missing.push(`${path}\0`);
  }
  if (missing.length > 0)
    await tryGit(folder, ["checkout-index", "--quiet", "-z", "--stdin"], { input: missing.join("") });
  await tryGit(folder, ["update-index", "-q", "--refresh"]);
}
