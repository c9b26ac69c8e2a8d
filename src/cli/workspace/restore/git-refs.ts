// Restores branches, tags and the stash. A commit that this would leave unreachable first gets a ref under `KEPT_REFS`.
import { WORKTREE_REFS } from "../../../formats/workspace/git-names.js";
import type { GitState, LocalGitState } from "../../../formats/workspace/types.js";
import { KEPT_REFS } from "../git/fetch.js";
import { BRANCHES, listRefs, listStash, presentObjects } from "../git/refs.js";
import { git, tryGit } from "../git/run.js";

/** A ref that a restore created, moved or removed. An id is empty where there was no ref. */
export type ChangedRef = [name: string, from: string, to: string];

export const readRefs = async (folder: string): Promise<Map<string, string>> =>
  new Map((await listRefs(folder)).map(({ name, object }) => [name, object]));

export function compareRefs(before: Map<string, string>, after: Map<string, string>): ChangedRef[] {
  return [...new Set([...before.keys(), ...after.keys()])]
    .map((name): ChangedRef => [name, before.get(name) ?? "", after.get(name) ?? ""])
    .filter(([, from, to]) => from !== to);
}

/** Sets refs, or with an empty id removes them. Removals go first, since `a` cannot be made while `a/b` exists. */
export async function writeRefs(folder: string, refs: [name: string, object: string][]): Promise<void> {
  const removals = refs.flatMap(([name, object]) => (object ? [] : `delete ${name}\n`));
  const updates = refs.flatMap(([name, object]) => (object ? `update ${name} ${object}\n` : []));
  for (const lines of [removals, updates])
    if (lines.length > 0)
      await git(folder, ["update-ref", "-m", "cairn restore", "--stdin"], { input: lines.join("") });
}

export const keepObjects = (folder: string, ids: string[]): Promise<void> =>
  writeRefs(
    folder,
    [...new Set(ids)].map((id) => [KEPT_REFS + id, id]),
  );

/** The full names of the branches that the repository's worktrees have checked out, and how many worktrees it has. */
export async function readWorktrees(folder: string): Promise<{ branches: Set<string>; count: number }> {
  const text = await git(folder, ["worktree", "list", "--porcelain"]);
  return { branches: new Set(text.match(/(?<=^branch ).+/gm)), count: text.match(/^worktree /gm)?.length ?? 1 };
}

export const isAncestor = async (folder: string, old: string, commit: string): Promise<boolean> =>
  (await tryGit(folder, ["merge-base", "--is-ancestor", old, commit])) !== undefined;

/** Of two refs such as `a` and `a/b`, git can have only one. */
const clashingRefs = (refs: Map<string, string>, name: string): string[] =>
  [...refs.keys()].filter((other) => other.startsWith(`${name}/`) || name.startsWith(`${other}/`));

/**
 * Gives the refs of `state` their recorded values, apart from branches that are checked out. Newer branches and tags
 * stay, and so does a branch that has only gained commits since, because those may be someone else's work.
 */
export async function setRefs(folder: string, state: GitState, warnings: string[]): Promise<void> {
  const recorded = state.local?.refs ?? [];
  // A branch whose newest commits were withheld goes to its newest one that was carried.
  const carried = (state.unpushed?.branches ?? []).map(([name, commit]): [string, string] => [BRANCHES + name, commit]);
  const present = await presentObjects(
    folder,
    [...carried, ...recorded].map(([, object]) => object),
  );
  const wanted = new Map([...carried, ...recorded].filter(([, object]) => present.has(object)));
  const [now, worktrees] = await Promise.all([readRefs(folder), readWorktrees(folder)]);
  const isOfOperation = (name: string): boolean => WORKTREE_REFS.some((prefix) => name.startsWith(prefix));
  const rebased = state.local?.operation?.files.find(([name]) => name.endsWith("/head-name"))?.[1].trim();

  const updates = [...now.keys()]
    .filter((name) => isOfOperation(name) && !wanted.has(name))
    .map((name): [string, string] => [name, ""]);
  const replaced: string[] = [];
  const left = recorded.flatMap(([name]) => (wanted.has(name) || now.has(name) ? [] : name));
  for (const [name, object] of wanted) {
    const old = now.get(name);
    if (old === object || (old && (worktrees.branches.has(name) || !state.local))) continue;
    if (!old && clashingRefs(now, name).length > 0) {
      left.push(name);
      continue;
    }
    if (old && name.startsWith(BRANCHES) && name !== rebased && (await isAncestor(folder, object, old))) continue;
    if (old && !isOfOperation(name) && !(name.startsWith(BRANCHES) && (await isAncestor(folder, old, object)))) {
      replaced.push(old);
      warnings.push(`${name} was moved, and what it held is kept as ${KEPT_REFS}${old}`);
    }
    updates.push([name, object]);
  }
  await keepObjects(folder, replaced);
  await writeRefs(folder, updates);
  if (left.length > 0) warnings.push(`these refs could not be restored: ${left.slice(0, 10).join(", ")}`);
}

/** For `undo`: puts back the refs that a restore changed, unless they are checked out or have been used since. */
export async function takeBackRefs(folder: string, changes: ChangedRef[]): Promise<void> {
  if (changes.length === 0) return;
  const [now, { branches }] = await Promise.all([readRefs(folder), readWorktrees(folder)]);
  const present = await presentObjects(
    folder,
    changes.flatMap(([, from]) => from || []),
  );
  const unused = changes.filter(
    ([name, from, to]) => (now.get(name) ?? "") === to && !branches.has(name) && (!from || present.has(from)),
  );
  await writeRefs(
    folder,
    unused.map(([name, from]) => [name, from]),
  );
}

/**
 * Makes the stash what was recorded. All worktrees share one stash, so if there are several, an entry that the
 * checkpoint lacks may be another agent's, and stays, below the recorded ones. `isExact` removes it all the same.
 */
export async function setStash(folder: string, recorded: LocalGitState["stash"], isExact: boolean): Promise<void> {
  const now = await listStash(folder);
  const present = await presentObjects(
    folder,
    recorded.map(([commit]) => commit),
  );
  const others = now.filter(([commit]) => !present.has(commit));
  const keepsOthers = others.length > 0 && !isExact && (await readWorktrees(folder)).count > 1;
  const wanted = [...recorded.filter(([commit]) => present.has(commit)), ...(keepsOthers ? others : [])];
  if (String(wanted.map(([commit]) => commit)) === String(now.map(([commit]) => commit))) return;
  await keepObjects(
    folder,
    now.map(([commit]) => commit),
  );
  await writeStash(folder, wanted);
}

export async function writeStash(folder: string, stash: LocalGitState["stash"]): Promise<void> {
  await git(folder, ["update-ref", "-d", "refs/stash"]);
  for (const [commit, message] of stash.toReversed())
    await git(folder, ["update-ref", "--create-reflog", "-m", message || "stash", "refs/stash", commit]);
}
