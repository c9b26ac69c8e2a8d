// Finds work in a repository whose git state no checkpoint holds. Each finding is a phrase that can follow "has".
import { join } from "node:path";
import { statIfPresent } from "../../base/disk.js";
import { plural } from "../../base/text.js";
import type { LocalStore } from "../local/store.js";
import { fetchedObjects } from "./fetched.js";
import { gitFoldersOf, readShallow } from "./layout.js";
import { operationFiles } from "./operation.js";
import { knownRemote } from "./pushed.js";
import { listRefs, listStash, type Ref } from "./refs.js";
import { git, tryGit } from "./run.js";
import { readSettings, remotesOf } from "./settings.js";
import { listIndex } from "./staged.js";
import { askRemote, knownCommits, type RemoteAnswer } from "./still-pushed.js";

/** For `git rev-list`. With every ref excluded, `--all` leaves the HEAD of each worktree. */
const HEADS_AND_BRANCHES = ["--exclude=refs/*", "--all", "--branches"];

const describeCommits = (ids: string[]): string[] =>
  ids.length > 0
    ? [`${plural(ids.length, "commit")}, such as ${ids[0]?.slice(0, 12)}, that no remote or checkpoint holds`]
    : [];

/** The commits that `selection` gives `git rev-list`, and that `held` do not reach. */
async function listCommits(repository: string, selection: string[], held: string[]): Promise<string[]> {
  // The oldest commits of a shallow clone came from the remote, whether or not a remote branch reaches them.
  const input = [...held, ...readShallow(gitFoldersOf(repository))].map((id) => `^${id}\n`).join("");
  return (
    (await git(repository, ["rev-list", "--ignore-missing", "--stdin", ...selection], { input })).match(/\w+/g) ?? []
  );
}

/** The work that belongs to one worktree: changes, also those that git is told to disregard, and an operation under way. */
export async function workInCheckout(folder: string): Promise<string[]> {
  const status = await git(folder, ["status", "--porcelain", "--untracked-files=normal", "--ignore-submodules=none"]);
  const marked = (await listIndex(folder)).filter(
    ({ mark, path }) => /[Shs]/.test(mark) && statIfPresent(join(folder, path))?.isFile(),
  );
  const input = marked.map(({ path }) => `${JSON.stringify(path)}\n`).join("");
  const onDisk = (await git(folder, ["hash-object", "--stdin-paths"], { input })).split("\n");
  return [
    ...(status || marked.some(({ object }, at) => object !== onDisk[at]) ? ["changes"] : []),
    ...(operationFiles(gitFoldersOf(folder)).length > 0 ? ["a merge, rebase or other operation under way"] : []),
  ];
}

/** The work that all worktrees share: the commits, tags and notes that no remote has, and the stash. It asks each remote. */
export async function workInHistory(
  repository: string,
  store: LocalStore,
): Promise<{ work: string[]; trusted: string[] }> {
  const [refs, settings] = await Promise.all([listRefs(repository, ["refs/"]), readSettings(repository)]);
  const fetched = fetchedObjects(gitFoldersOf(repository));
  const held = [...fetched];
  const answers: RemoteAnswer[] = [];
  for (const one of remotesOf(repository, settings)) {
    const remote = await knownRemote(repository, one, refs, settings);
    const answer = await askRemote(repository, remote, store);
    const tips = await knownCommits(repository, [...(answer.refs?.values() ?? [])]);
    for (const id of [...(answer.confirmed ?? remote.presumed), ...tips]) held.push(id);
    answers.push(answer);
  }
  // A tag that was fetched may differ from the remote's: that may have moved, and a CI's checkout drops the annotation.
  const isFrom = ({ refs }: RemoteAnswer, { name, object }: Ref): boolean =>
    refs?.get(name) === object || (fetched.includes(object) && (!refs || refs.has(name)));
  const tags = refs.filter((ref) => ref.name.startsWith("refs/tags/") && !answers.some((one) => isFrom(one, ref)));
  const hasNotes = (await listCommits(repository, ["--glob=refs/notes/*"], held)).length > 0;
  const work = [
    ...describeCommits(await listCommits(repository, HEADS_AND_BRANCHES, held)),
    ...(await commitsUnderOtherRefs(repository, held)),
    ...(tags.length > 0
      ? [`${plural(tags.length, "tag")}, such as ${tags[0]?.name}, that no remote is known to have`]
      : []),
    ...(hasNotes ? ["notes that no remote is known to have"] : []),
    ...(await listStash(repository)).map((_, at) => `stash@{${at}}, which no checkpoint holds`),
  ];
  return { work, trusted: answers.flatMap(({ trusted }) => trusted ?? []) };
}

/**
 * In a repository that is captured, the commits that its packs, whose tips are `carried`, do not hold: those of the HEAD of
 * a worktree outside the folder, for one.
 */
export async function uncarriedCommits(
  repository: string,
  carried: string[],
  withheldCount: number,
): Promise<string[]> {
  const commits = await listCommits(repository, [...HEADS_AND_BRANCHES, "--not", "--remotes"], carried);
  return [
    ...(commits.length > withheldCount ? describeCommits(commits) : []),
    ...(await commitsUnderOtherRefs(repository, carried)),
  ];
}

/**
 * The commits that only a ref other than a branch has. A fetched tag or pull request looks like one of those, so a
 * commit counts if the reflog shows that it was made here.
 */
async function commitsUnderOtherRefs(repository: string, held: string[]): Promise<string[]> {
  // A restore leaves commits under `refs/cairn/`, and its safety checkpoint holds them.
  const others = [
    "--exclude=refs/stash",
    "--exclude=refs/cairn/*",
    "--glob=refs/*",
    "--not",
    "--branches",
    "--remotes",
  ];
  const reflog = (await tryGit(repository, ["reflog", "--format=%H %gs"])) ?? "";
  const made = new Set(reflog.match(/^\w+(?= (?:commit|merge|rebase|cherry-pick|revert))/gm));
  const commits = (await listCommits(repository, others, held)).filter((id) => made.has(id));
  return describeCommits(commits).map((phrase) => `${phrase}, under a tag or another ref`);
}
