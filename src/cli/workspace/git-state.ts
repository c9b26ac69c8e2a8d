import { readFileSync, rmSync } from "node:fs";
import { join, resolve } from "node:path";
import type { GitState } from "../../client/workspace-index.js";
import { describeBytes, MIB } from "../../protocol/limits.js";
import { hashOf, inspect, readChunks } from "./disk.js";
import { askGit, findCommit, git, withoutCredentials } from "./git.js";
import type { LocalStore } from "./store.js";

const MAX_BUNDLE_BYTES = 1024 * MIB;
const LOCAL = "refs/heads/";

type Bundle = GitState["bundle"];
type Branch = [name: string, commit: string];
interface Bundled {
  bundle?: Bundle;
  tooLarge?: boolean;
}

/** Where a repository stands, with the commits that its remote lacks put into the store. It only reads the repository. */
export async function readGitState(folder: string, store: LocalStore): Promise<{ git: GitState; warnings: string[] }> {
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
    remote = { name, url: /^[^/]+:/.test(url) ? url : resolve(folder, url) };
  }
  const upstream = remote && tracked === name ? settings.get(`branch.${branch}.merge`)?.replace(LOCAL, "") : undefined;

  const branches = refs
    .filter((ref) => ref.name.startsWith(LOCAL))
    .map(({ name, commit }): Branch => [name.slice(LOCAL.length), commit]);
  const pushed = refs.filter((ref) => remote && ref.name.startsWith(`refs/remotes/${name}/`)).map((ref) => ref.commit);
  const { bundle, tooLarge } = await bundleOnce(folder, store, commit, branches, pushed);
  if (tooLarge) warnings.push(`its unpushed commits were left out: they are over ${describeBytes(MAX_BUNDLE_BYTES)}`);
  return { git: { branch, commit, remote, upstream, bundle }, warnings };
}

export async function readHead(folder: string): Promise<Pick<GitState, "branch" | "commit">> {
  const [ref, commit] = await Promise.all([
    askGit(folder, ["symbolic-ref", "--quiet", "HEAD"]),
    findCommit(folder, "HEAD"),
  ]);
  return { branch: ref?.replace(LOCAL, ""), commit };
}

async function readSettings(folder: string): Promise<Map<string, string>> {
  const text = await askGit(folder, [
    "config",
    "-z",
    "--get-regexp",
    String.raw`^(remote\..*\.url|branch\..*\.(remote|merge))$`,
  ]);
  const pairs = [...(text ?? "").matchAll(/([^\n\0]+)\n([^\0]*)\0/g)];
  // Of several URLs, git fetches from the first.
  return new Map(pairs.reverse().map(([, key = "", value = ""]) => [key, value]));
}

/** The bundle is made again only when a branch has moved. */
async function bundleOnce(
  folder: string,
  store: LocalStore,
  head: string | undefined,
  branches: Branch[],
  pushed: string[],
): Promise<Bundled> {
  const tips = [...(head ? [head] : []), ...branches.map(([, commit]) => commit)];
  const onRemote = new Set(pushed);
  if (tips.every((tip) => onRemote.has(tip))) return {};
  const key = hashOf(JSON.stringify([head, branches, pushed]));
  const known = store.note<Bundled & { key: string }>("bundle");
  if (known?.key === key) return known;

  // A shallow clone cannot bundle the commits at its edge, whose parents it lacks. They came from the remote.
  const shallow = resolve(folder, await git(folder, ["rev-parse", "--git-path", "shallow"]));
  const edge = inspect(shallow) ? readFileSync(shallow, "utf8").split("\n").filter(Boolean) : [];
  const excluded = [...onRemote, ...edge].map((commit) => `^${commit}`);
  const listed = await git(folder, ["rev-list", "--boundary", "--stdin"], {
    input: `${[...tips, ...excluded].join("\n")}\n`,
  });
  const commits = new Set(listed.split("\n").filter(Boolean));
  const bundled = commits.size === 0 ? {} : await writeBundle(folder, store, head, branches, commits);
  store.setNote("bundle", { key, ...bundled });
  return bundled;
}

/**
 * `git bundle create` reads the refs again, and they may have moved by then. So the header is written here, and git
 * packs exactly the commits that were listed. In `commits`, one that the rest build on starts with `-`.
 */
async function writeBundle(
  folder: string,
  store: LocalStore,
  head: string | undefined,
  all: Branch[],
  commits: Set<string>,
): Promise<Bundled> {
  const requires = [...commits].filter((commit) => commit.startsWith("-")).map((commit) => commit.slice(1));
  const branches = all.filter(([, commit]) => commits.has(commit));
  const refs = branches.map(([name, commit]): Branch => [LOCAL + name, commit]);
  if (head && commits.has(head)) refs.push(["HEAD", head]);
  const header = [
    refs[0]?.[1].length === 64 ? "# v3 git bundle\n@object-format=sha256" : "# v2 git bundle",
    ...requires.map((commit) => `-${commit} `),
    ...refs.map(([name, commit]) => `${commit} ${name}`),
  ];
  const scratch = store.scratch();
  try {
    const pack = join(scratch, "pack");
    const input = `${[...refs.map(([, commit]) => commit), ...requires.map((commit) => `^${commit}`)].join("\n")}\n`;
    // One thread packs the same objects into the same bytes, which keeps the delta to the last bundle small.
    const args = ["pack-objects", "--quiet", "--revs", "--thin", "--delta-base-offset", "--threads=1", "--stdout"];
    await git(folder, args, { input, outputFile: pack });
    const size = inspect(pack)?.size ?? 0;
    if (size > MAX_BUNDLE_BYTES) return { tooLarge: true };
    const content = function* (): Generator<Buffer> {
      yield Buffer.from(`${header.join("\n")}\n\n`);
      yield* readChunks(pack, size);
    };
    return { bundle: { ...store.put(content()), requires, branches } };
  } finally {
    rmSync(scratch, { recursive: true, force: true });
  }
}
