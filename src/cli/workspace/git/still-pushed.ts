// A remote is presumed to have the commits that it had at the last fetch or push. It may since have dropped them, or its
// URL may have been changed to a repository that never had them. This file asks it, and changes nothing in the repository.
import { rmSync } from "node:fs";
import { join } from "node:path";
import type { LocalStore } from "../local/store.js";
import { plainTransports } from "./fetch.js";
import { gitFoldersOf } from "./layout.js";
import { commitsOfOperations } from "./operation.js";
import { type KnownRemote, lastFetchedTips } from "./pushed.js";
import { BRANCHES, listStash, type Ref } from "./refs.js";
import { listRemoteRefs } from "./remote-refs.js";
import { git, tryGit } from "./run.js";

const FETCH_TIMEOUT_MS = 60_000;
/** For `git rev-list`: every commit of the repository's own refs and worktrees, as opposed to those that a fetch keeps. */
const LOCAL_COMMITS = ["--exclude=refs/remotes/*", "--exclude=refs/prefetch/*", "--exclude=refs/cairn/*", "--all"];

type Variables = Record<string, string>;

export interface RemoteAnswer {
  /** The object of each of its refs. Absent if it did not answer. */
  refs?: Map<string, string>;
  /** Set if the repository needs commits that the remote was presumed to have and that are not among these. */
  confirmed?: string[];
  /** A clause that says what had to be taken on trust. */
  trusted?: string;
}

const lines = (ids: string[], prefix = ""): string => ids.map((id) => `${prefix}${id}\n`).join("");
const isFolder = ({ url }: KnownRemote): boolean => /^(file:\/)?\//.test(url);

/**
 * Finds out which of the presumed commits a remote has. Where it cannot say, a commit that came from it is trusted to be
 * there still, since it is not work of this machine. One that was only pushed from here is not.
 */
export async function askRemote(folder: string, remote: KnownRemote, store: LocalStore): Promise<RemoteAnswer> {
  const { refs } = await listRemoteRefs(folder, remote);
  const answer = (confirmed: string[] | undefined, doubt: string | false): RemoteAnswer => ({
    refs,
    confirmed,
    trusted: doubt && (confirmed ?? remote.presumed).length > 0 ? `its remote ${remote.name} ${doubt}` : undefined,
  });
  const fetchedFrom = async (branches: Ref[]): Promise<string[]> => [
    ...(await lastFetchedTips(folder, branches)),
    ...remote.shallow,
  ];
  const onTrust = "so the commits that were fetched from it are taken to be there still";
  if (!refs) {
    // A folder that cannot be read is gone, whereas a server is often just out of a sandbox's reach.
    const held = isFolder(remote) ? [] : await fetchedFrom(remote.branches);
    return answer(await narrowTo(folder, remote, held), `did not answer, ${onTrust}`);
  }

  const ifFolder = isFolder(remote) && `is the folder ${remote.url}, which is taken to outlast this machine`;
  const known = await knownCommits(folder, [...refs.values()]);
  const confirmed = await narrowTo(folder, remote, known);
  // A branch that has moved to a commit that was never fetched may have gained commits, or have been rewritten.
  const tipOf = ({ name }: Ref): string | undefined => refs.get(name.replace(`refs/remotes/${remote.name}/`, BRANCHES));
  const unknown = [...new Set([refs.get("HEAD"), ...remote.branches.map(tipOf)])].flatMap((tip) =>
    tip && !known.includes(tip) ? tip : [],
  );
  if (!confirmed || unknown.length === 0) return answer(confirmed, ifFolder);

  const scratch = store.makeScratchFolder();
  try {
    const env = await fetchAside(folder, remote, unknown, scratch);
    if (env) return answer(await narrowTo(folder, remote, [...known, ...unknown], env), ifFolder);
    const moved = remote.branches.filter((branch) => unknown.includes(tipOf(branch) ?? ""));
    const held = [...known, ...(await fetchedFrom(moved))];
    return answer(await narrowTo(folder, remote, held), `has new commits that could not be fetched, ${onTrust}`);
  } finally {
    rmSync(scratch, { recursive: true, force: true });
  }
}

/** Those of `ids` that are commits of the repository. Unlike `cat-file`, this never makes a partial clone fetch one. */
export async function knownCommits(folder: string, ids: string[]): Promise<string[]> {
  const args = ["rev-list", "--no-walk", "--ignore-missing", "--missing=allow-any", "--stdin"];
  return (await git(folder, args, { input: lines(ids) })).match(/\w+/g) ?? [];
}

/** Fetches commits into `scratch`, and sets no ref. Returns the variables with which git sees them, unless it failed. */
async function fetchAside(
  folder: string,
  { name }: KnownRemote,
  commits: string[],
  scratch: string,
): Promise<Variables | undefined> {
  const env = {
    ...plainTransports(),
    GIT_OBJECT_DIRECTORY: scratch,
    GIT_ALTERNATE_OBJECT_DIRECTORIES: JSON.stringify(join(gitFoldersOf(folder).common, "objects")),
  };
  const options = ["--no-write-fetch-head", "--no-tags", "--no-prune", "--no-recurse-submodules", "--stdin"];
  const said = await tryGit(folder, ["fetch", "--quiet", ...options, "--", name], {
    env,
    input: lines(commits),
    timeoutMs: FETCH_TIMEOUT_MS,
    unattended: true,
  });
  return said === undefined ? undefined : env;
}

/**
 * The newest of the presumed commits and their ancestors that `held` reach. It is undefined if the repository needs none
 * of the others, as when the remote has only deleted a branch that no local one builds on.
 */
async function narrowTo(
  folder: string,
  { presumed }: KnownRemote,
  held: string[],
  env?: Variables,
): Promise<string[] | undefined> {
  const input = lines(presumed) + lines(held, "^");
  const listed = await git(folder, ["rev-list", "--boundary", "--stdin"], { env, input });
  const dropped = new Set(listed.match(/^\w+$/gm));
  if (dropped.size === 0) return undefined;
  const confirmed = [...presumed.filter((id) => !dropped.has(id)), ...(listed.match(/(?<=^-)\w+$/gm) ?? [])];
  // No ref reaches the stash's older entries, or the commit that is being merged or picked.
  const withoutRef = [...(await listStash(folder)).map(([commit]) => commit), ...(await commitsOfOperations(folder))];
  const countBeyond = (ids: string[]): Promise<string> =>
    git(folder, ["rev-list", "--count", "--stdin", ...LOCAL_COMMITS], { input: lines(withoutRef) + lines(ids, "^") });
  return (await countBeyond(confirmed)) === (await countBeyond(presumed)) ? undefined : confirmed;
}
