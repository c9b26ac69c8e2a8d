import { appendFileSync } from "node:fs";
import { join } from "node:path";
import type { GitState } from "../../../formats/workspace/types.js";
import type { LocalStore } from "../local/store.js";
import { describeWithheld } from "./describe-withheld.js";
import { gitFoldersOf, readShallow } from "./layout.js";
import { BRANCHES, presentObjects } from "./refs.js";
import { findCommit, git, isRefusalOfGit, REMOTE_TIMEOUT_MS, tryGit } from "./run.js";

/**
 * Refs under this prefix keep commits from git's garbage collection, without adding a branch to the user's repository.
 */
export const KEPT_REFS = "refs/cairn/kept/";

/** How many branches' commits a restore asks a remote for, one by one. */
const MOST_FETCHES_BY_ID = 20;

/** A remote's address can come from a checkpoint, so transports that run commands, such as `ext::`, are not allowed. */
export const plainTransports = (): Record<string, string> => ({
  GIT_ALLOW_PROTOCOL: process.env.GIT_ALLOW_PROTOCOL ?? "file:git:http:https:ssh",
});

/** Runs `git fetch`. Returns why it failed, if it did. */
export async function fetchFrom(
  repository: string,
  source: string,
  refspecs: string[] = [],
): Promise<string | undefined> {
  const args = [
    "fetch",
    "--quiet",
    "--no-write-fetch-head",
    "--no-recurse-submodules",
    "--no-prune",
    "--",
    source,
    ...refspecs,
  ];
  try {
    await git(repository, args, { timeoutMs: REMOTE_TIMEOUT_MS, env: plainTransports() });
    return undefined;
  } catch (error) {
    if (isRefusalOfGit(error)) return error.reason;
    throw error;
  }
}

/**
 * Makes a repository without a checkout in an empty folder, and fetches its remote. Returns why that failed, if it did.
 */
export async function createRepository(folder: string, { commit, remote }: GitState): Promise<string | undefined> {
  await git(folder, ["init", "--quiet", ...(commit?.length === 64 ? ["--object-format=sha256"] : [])]);
  if (!remote) return undefined;
  await git(folder, ["remote", "add", "--", remote.name, remote.url]);
  return fetchFrom(folder, remote.name);
}

/**
 * The state to restore in a repository, and what is missing from it. If HEAD's commit was withheld and the repository
 * does not have it, HEAD goes to its newest ancestor that was not, and the later work is there as uncommitted changes.
 */
export async function withoutWithheld(
  repository: string,
  state: GitState,
): Promise<{ state: GitState; missing?: string }> {
  const { withheld, commit = "", branch } = state;
  if (!withheld) return { state };
  const lacks = async (id: string): Promise<boolean> => (await findCommit(repository, id)) === undefined;
  const missing = describeWithheld(withheld);
  if (!withheld.head || !(await lacks(commit))) {
    for (const cause of withheld.causes) if (await lacks(cause.commit)) return { state, missing };
    return { state };
  }
  const { base } = withheld.head;
  // With no such ancestor the branch starts empty, unless that would take commits from the repository.
  if (!base && (branch === undefined || !(await lacks("HEAD")))) return { state, missing };
  const where = base ? `HEAD is at ${base.slice(0, 12)}` : "HEAD has no commit";
  return { state: { ...state, commit: base }, missing: `${missing}; ${where}, and the later work is uncommitted` };
}

/**
 * Makes sure that a repository has a state's commits and staged content. It tries the packs in the store, and then fetches from `sources`,
 * which are names or addresses of remotes. It moves no local branch. Returns the reason if HEAD's commit cannot be had.
 */
export async function obtainCommit(
  repository: string,
  { commit, unpushed, local }: GitState,
  store: LocalStore,
  sources: string[],
): Promise<string | undefined> {
  const own = commit ? [commit] : [];
  const packs = unpushed?.packs ?? [];
  const required = [...new Set(packs.flatMap(({ requires }) => requires))];
  const has = async (ids: string[]): Promise<boolean> => {
    const args = ["rev-list", "--quiet", "--objects", "--stdin", "--not", "--all"];
    return ids.length === 0 || (await tryGit(repository, args, { input: `${ids.join("\n")}\n` })) !== undefined;
  };
  const obtained = async (): Promise<boolean> => {
    for (const { sha256, tips, requires } of packs) {
      if (await has(tips)) continue;
      if (!(await has(requires))) break;
      await tryGit(repository, ["index-pack", "--stdin", "--fix-thin"], { inputFile: store.pathOf(sha256) });
    }
    return has([...own, ...packs.flatMap(({ tips }) => tips)]);
  };
  for (const { sha256 } of [...(local?.tagPacks ?? []), ...(local?.index?.packs ?? [])])
    await git(repository, ["index-pack", "--stdin"], { inputFile: store.pathOf(sha256) });
  if (await obtained()) return undefined;

  let failure: string | undefined;
  for (const source of sources) {
    // A plain fetch comes first. Then the commits that the packs build on, and the commit itself, are asked for by id:
    // the branch that held them may be deleted, and most servers still give them out.
    for (const ids of [[], required, own].filter((ids, attempt) => attempt === 0 || ids.length > 0)) {
      const failed = await fetchFrom(
        repository,
        source,
        ids.map((id) => `${id}:${KEPT_REFS}${id}`),
      );
      if (await obtained()) return undefined;
      failure ??= failed;
    }
  }
  return (await has(own)) ? undefined : (failure ?? "no remote has it");
}

/** The branches that the packs do not hold, because the remote had their commits. */
export function pushedBranchesOf({ local, unpushed, withheld }: GitState): [name: string, commit: string][] {
  const others = new Set([...(unpushed?.branches ?? []).map(([name]) => name), ...(withheld?.branches ?? [])]);
  return (local?.refs ?? [])
    .filter(([name]) => name.startsWith(BRANCHES))
    .map(([name, commit]): [string, string] => [name.slice(BRANCHES.length), commit])
    .filter(([name]) => !others.has(name));
}

/**
 * Fetches the commits of those branches. If the remote has deleted a branch since, as after a merged pull request, its
 * commit is asked for by id. Each is asked for alone, because one that the remote lacks fails the whole fetch.
 */
export async function obtainPushedBranches(repository: string, state: GitState, sources: string[]): Promise<void> {
  const commits = [...new Set(pushedBranchesOf(state).map(([, commit]) => commit))];
  const missing = async (): Promise<string[]> => {
    const present = await presentObjects(repository, commits);
    return commits.filter((commit) => !present.has(commit));
  };
  for (const source of sources) {
    if ((await missing()).length === 0) return;
    if ((await fetchFrom(repository, source)) !== undefined) continue;
    for (const id of (await missing()).slice(0, MOST_FETCHES_BY_ID))
      await fetchFrom(repository, source, [`${id}:${KEPT_REFS}${id}`]);
  }
}

/**
 * Packs that build on no commit of a remote hold a shallow history down to its oldest commits, and git must know that
 * it ends there before it accepts them. A repository that has one of those also has what it needs of its past.
 */
export async function prepareShallow(repository: string, { shallow = [], unpushed }: GitState): Promise<void> {
  if (!unpushed?.packs.every(({ requires }) => requires.length === 0)) return;
  const present = await presentObjects(repository, shallow);
  addShallow(
    repository,
    shallow.filter((id) => !present.has(id)),
  );
}

/** Tells git that the history ends at these commits. */
export function addShallow(repository: string, commits: string[]): void {
  const folders = gitFoldersOf(repository);
  const known = new Set(readShallow(folders));
  const lines = commits.filter((id) => !known.has(id)).map((id) => `${id}\n`);
  if (lines.length > 0) appendFileSync(join(folders.common, "shallow"), lines.join(""));
}
