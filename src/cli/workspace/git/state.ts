import type { GitState } from "../../../formats/workspace/types.js";
import { describeBytes } from "../../../protocol/limits.js";
import type { LocalStore } from "../local/store.js";
import { describeWithheld } from "./describe-withheld.js";
import { absoluteRemote, findCommit, git, tryGit, withoutCredentials } from "./run.js";
import { MAX_UNPUSHED_BYTES, packUnpushed } from "./unpushed.js";
import type { UploadRules } from "./withhold.js";

const LOCAL = "refs/heads/";

/**
 * Reads a repository's branch, commit and remote, and packs the commits that the remote lacks into the store. It does
 * not change the repository.
 */
export async function readGitState(
  folder: string,
  store: LocalStore,
  rules: UploadRules,
): Promise<{ git: GitState; warnings: string[] }> {
  const [refText, settings] = await Promise.all([
    git(folder, ["for-each-ref", "--format=%(objectname) %(refname) %(HEAD)", "refs/heads", "refs/remotes"]),
    readSettings(folder),
  ]);
  const refs = [...refText.matchAll(/^(\S+) ([^ ]+) (.)$/gm)].map(([, commit = "", name = "", mark]) => ({
    commit,
    name,
    isHead: mark === "*",
  }));
  const head = refs.find(({ isHead }) => isHead);
  const { branch, commit } = head
    ? { branch: head.name.slice(LOCAL.length), commit: head.commit }
    : await readHead(folder);

  const warnings: string[] = [];
  const remotes = [...settings.keys()].flatMap((key) => /^remote\.(.+)\.url$/.exec(key)?.[1] ?? []);
  const tracked = settings.get(`branch.${branch}.remote`);
  const name = [tracked, "origin"].find((name) => name && remotes.includes(name)) ?? remotes[0];
  const given = settings.get(`remote.${name}.url`);
  let remote: GitState["remote"];
  if (name && given) {
    const url = withoutCredentials(given);
    if (url !== given) warnings.push(`the credentials in the URL of the remote ${name} were left out`);
    remote = { name, url: absoluteRemote(url, folder) };
  }
  const upstream = remote && tracked === name ? settings.get(`branch.${branch}.merge`)?.replace(LOCAL, "") : undefined;

  const branches = refs
    .filter((ref) => ref.name.startsWith(LOCAL))
    .map(({ name, commit }): [string, string] => [name.slice(LOCAL.length), commit]);
  const pushed = refs.filter((ref) => remote && ref.name.startsWith(`refs/remotes/${name}/`)).map((ref) => ref.commit);
  const { unpushed, withheld, tooLarge } = await packUnpushed(folder, store, commit, branches, pushed, rules);
  if (withheld) warnings.push(describeWithheld(withheld));
  if (tooLarge) warnings.push(`its unpushed commits were left out: they are over ${describeBytes(MAX_UNPUSHED_BYTES)}`);
  return { git: { branch, commit, remote, upstream, unpushed, withheld }, warnings };
}

export async function readHead(folder: string): Promise<Pick<GitState, "branch" | "commit">> {
  const [ref, commit] = await Promise.all([
    tryGit(folder, ["symbolic-ref", "--quiet", "HEAD"]),
    findCommit(folder, "HEAD"),
  ]);
  return { branch: ref?.replace(LOCAL, ""), commit };
}

async function readSettings(folder: string): Promise<Map<string, string>> {
  const text = await tryGit(folder, [
    "config",
    "-z",
    "--get-regexp",
    String.raw`^(remote\..*\.url|branch\..*\.(remote|merge))$`,
  ]);
  const pairs = [...(text ?? "").matchAll(/([^\n\0]+)\n([^\0]*)\0/g)];
  // The pairs are reversed so that a key's first value wins: if a remote has several URLs, git fetches from the first.
  return new Map(pairs.reverse().map(([, key = "", value = ""]) => [key, value]));
}
