// Gives a new repository the remotes that the saved one had, so that `git status` and `git log origin` work as they did.
import type { GitState } from "../../../formats/workspace/types.js";
import { fetchFrom } from "../git/fetch.js";
import { listRemoteRefs } from "../git/remote-refs.js";
import { findCommit, tryGit } from "../git/run.js";

/** Call it once the state's own remote is added and fetched. Returns a warning for each other that is out of reach. */
export async function setUpRemotes(folder: string, { remote: own, local }: GitState): Promise<string[]> {
  const fetched = new Map(local?.fetchedRemotes);
  const warnings: string[] = [];
  for (const [key, url] of local?.settings ?? []) {
    const name = /^remote\.(.+)\.url$/.exec(key)?.[1];
    if (name === undefined || name === own?.name) continue;
    await tryGit(folder, ["remote", "add", "--", name, url]);
    if (!fetched.has(name)) continue;
    // A restore needs nothing from this remote, so one that is silent or wants a password must not hold it up.
    const failure = (await listRemoteRefs(folder, { name, url })).failure ?? (await fetchFrom(folder, name));
    if (failure) warnings.push(`the remote ${name} is out of reach, so its branches are missing (${failure})`);
  }
  for (const [name, branch] of fetched) {
    const target = `refs/remotes/${name}/${branch}`;
    if (branch && (await findCommit(folder, target)))
      await tryGit(folder, ["symbolic-ref", `refs/remotes/${name}/HEAD`, target]);
  }
  return warnings;
}
