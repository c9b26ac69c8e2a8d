// A save leaves out the commits that the remote had at the last fetch or push. The remote may since have dropped them,
// or its URL may have been changed to a repository that never had them.
import type { GitState } from "../../../formats/workspace/types.js";
import { plainTransports, pushedBranchesOf } from "./fetch.js";
import { BRANCHES, listRefs } from "./refs.js";
import { git, tryGit } from "./run.js";

const TIMEOUT_MS = 15_000;

/** Asks the remote, and describes the fault if it lacks a commit that a restore of `state` would fetch from it. */
export async function findDroppedByRemote(folder: string, state: GitState): Promise<string | undefined> {
  const { remote, shallow = [] } = state;
  const needed = commitsLeftToRemote(state);
  if (!remote || needed.length === 0) return undefined;
  const listed = await tryGit(folder, ["ls-remote", "--", remote.name], {
    timeoutMs: TIMEOUT_MS,
    env: plainTransports(),
  });
  if (listed === undefined) {
    // A server that is out of reach, as from a sandbox without a network, is taken to have what it had.
    if (!/^(file:\/)?\//.test(remote.url)) return undefined;
    return `its remote ${remote.name} cannot be read, and no checkpoint holds its commits. Mend or remove that remote`;
  }

  const tips = new Map([...listed.matchAll(/^(\w+)\t(.+)$/gm)].map(([, id = "", name = ""]) => [name, id]));
  const known = await knownCommits(folder, [...tips.values()]);
  // A branch that has moved to a commit that was never fetched is taken to have only gained commits.
  const prefix = `refs/remotes/${remote.name}/`;
  const movedOn = (await listRefs(folder, [prefix])).flatMap(({ name, object }) => {
    const tip = tips.get(BRANCHES + name.slice(prefix.length));
    return tip && !known.has(tip) ? object : [];
  });
  const held = [...known, ...movedOn, ...(tips.size > 0 ? shallow : [])];
  const input = [...needed, ...held.map((id) => `^${id}`)].map((line) => `${line}\n`).join("");
  const dropped = await git(folder, ["rev-list", "-1", "--stdin"], { input });
  if (!dropped) return undefined;
  return `its remote ${remote.name} no longer has the commit ${dropped.slice(0, 12)}, and no checkpoint holds it. Run \`git fetch --prune\``;
}

/** Those of `ids` that are commits of the repository. Unlike `cat-file`, this never makes a partial clone fetch one. */
async function knownCommits(folder: string, ids: string[]): Promise<Set<string>> {
  const args = ["rev-list", "--no-walk", "--ignore-missing", "--missing=allow-any", "--stdin"];
  return new Set((await git(folder, args, { input: ids.map((id) => `${id}\n`).join("") })).match(/\w+/g));
}

/** The commits that the packs build on, and those of the branches and the HEAD that are in no pack. */
function commitsLeftToRemote(state: GitState): string[] {
  const { commit, unpushed, withheld } = state;
  return [
    ...(unpushed?.packs.flatMap(({ requires }) => requires) ?? []),
    ...pushedBranchesOf(state).map(([, tip]) => tip),
    ...(commit && !unpushed && !withheld ? [commit] : []),
  ];
}
