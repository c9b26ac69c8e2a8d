// Finds what a folder holds and its capture does not: the things that go with the sandbox.
import { type Dirent, readdirSync } from "node:fs";
import { join } from "node:path";
import { failureOf, hasCode } from "../../base/errors.js";
import { plural } from "../../base/text.js";
import { type Capture, indexOfCapture } from "../../workspace/capture/capture.js";
import { listFolder } from "../../workspace/capture/listing.js";
import { gitFoldersOf, readShallow } from "../../workspace/git/layout.js";
import { listStash } from "../../workspace/git/refs.js";
import { tryGit } from "../../workspace/git/run.js";
import { findDroppedByRemote } from "../../workspace/git/still-pushed.js";

export interface LeftBehind {
  /** Work that would be lost. */
  lost: string[];
  /** What is left out on purpose: ignored files, and secrets. */
  withheld: string[];
}

const REASONS = new Map([
  ["too-large", "is too large to be saved; --max-file-size sets the limit"],
  ["unreadable", "cannot be read"],
  ["unsupported", "is unsupported: it is not a plain file with a portable name"],
]);

export async function leftBehindBy(capture: Capture): Promise<LeftBehind> {
  const { folder, skipped } = capture;
  const left: LeftBehind = { lost: [], withheld: [] };
  for (const { path, reason } of skipped) {
    if (reason === "secret") left.withheld.push(`${join(folder, path)} (secret)`);
    else left.lost.push(`${join(folder, path)} ${REASONS.get(reason) ?? `is left out (${reason})`}`);
  }

  for (const { message, lost } of capture.notCarried ?? [])
    (lost ? left.lost : left.withheld).push(`${folder}: ${message}`);

  const listing = await listFolder(folder, true);
  for (const path of unreadableFolders(folder, "", new Set(listing.ignored)))
    left.lost.push(`${join(folder, path)} ${REASONS.get("unreadable")}`);
  const { git: state, nested = [] } = indexOfCapture(capture);
  const repositories = [...(state ? [{ path: "", git: state, linked: false }] : []), ...nested];
  const states = repositories.map(({ git }) => git);
  const carried = states.flatMap(({ unpushed }) => unpushed?.packs.flatMap(({ tips }) => tips) ?? []);
  const withheld = states.reduce((sum, { withheld }) => sum + (withheld?.count ?? 0), 0);
  for (const { path, git } of repositories.filter(({ git, linked }) => git.local?.index && !linked)) {
    left.lost.push(...(await uncarriedCommits(join(folder, path), carried, withheld)));
    left.lost.push(...(await commitsUnderOtherRefs(join(folder, path), carried)));
    const dropped = await findDroppedByRemote(join(folder, path), git).catch((error) => failureOf(error).message);
    if (dropped) left.lost.push(`${join(folder, path)}: ${dropped}`);
  }
  if (listing.enclosingRepository) left.lost.push(...(await workInEnclosing(listing.enclosingRepository, folder)));
  left.withheld.push(...(listing.ignored ?? []).map((path) => `${join(folder, path)} (ignored)`));
  return left;
}

/** Git passes over a folder that it cannot read, so a capture does not know of it. Each path ends in `/`. */
function unreadableFolders(root: string, base: string, ignored: Set<string>): string[] {
  let entries: Dirent[];
  try {
    entries = readdirSync(join(root, base), { withFileTypes: true });
  } catch (error) {
    return hasCode(error, "EACCES", "EPERM") ? [base] : [];
  }
  return entries
    .filter((entry) => entry.isDirectory() && entry.name !== ".git" && !ignored.has(`${base}${entry.name}/`))
    .flatMap(({ name }) => unreadableFolders(root, `${base}${name}/`, ignored));
}

const describeCommits = (repository: string, ids: string[]): string =>
  `${repository} has ${plural(ids.length, "commit")}, such as ${ids[0]?.slice(0, 12)}, that no remote or checkpoint holds`;

/** The commits that `tips` reach, and that neither a remote nor the packs with the tips `carried` hold. */
async function listUncarried(repository: string, tips: string[], carried: string[] = []): Promise<string[]> {
  // The oldest commits of a shallow clone came from the remote, whether or not a remote branch reaches them.
  const input = [...carried, ...readShallow(gitFoldersOf(repository))].map((id) => `^${id}\n`).join("");
  const args = ["rev-list", "--ignore-missing", "--stdin", ...tips, "--not", "--remotes"];
  return ((await tryGit(repository, args, { input })) ?? "").split("\n").filter(Boolean);
}

/** Describes the commits that only a branch or the HEAD of some worktree has, such as one outside the folder. */
async function uncarriedCommits(repository: string, carried: string[], withheldCount: number): Promise<string[]> {
  // With every ref excluded, `--all` leaves the HEAD of each worktree.
  const commits = await listUncarried(repository, ["--exclude=refs/*", "--all", "--branches"], carried);
  return commits.length > withheldCount ? [describeCommits(repository, commits)] : [];
}

/**
 * Describes the commits that only a ref other than a branch has. A fetched tag or pull request looks like one of those,
 * so a commit counts if the reflog shows that it was made here.
 */
async function commitsUnderOtherRefs(repository: string, carried: string[]): Promise<string[]> {
  // A restore leaves commits under `refs/cairn/`, and its safety checkpoint holds them.
  const others = ["--exclude=refs/stash", "--exclude=refs/cairn/*", "--glob=refs/*", "--not", "--branches", "--not"];
  const reflog = (await tryGit(repository, ["reflog", "--format=%H %gs"])) ?? "";
  const made = new Set(reflog.match(/^\w+(?= (?:commit|merge|rebase|cherry-pick|revert))/gm));
  const commits = (await listUncarried(repository, others, carried)).filter((id) => made.has(id));
  return commits.length > 0 ? [`${describeCommits(repository, commits)}, under a tag or another ref`] : [];
}

/** Describes the work in a repository that `folder` is only a part of. A capture holds none of its git state. */
async function workInEnclosing(repository: string, folder: string): Promise<string[]> {
  const stash = await listStash(repository);
  const onlyStaged = (await tryGit(folder, ["status", "--porcelain", "--", "."]))?.match(/^[AMRU][MDU] .*/gm) ?? [];
  return [
    ...(await uncarriedCommits(repository, [], 0)),
    ...(await commitsUnderOtherRefs(repository, [])),
    ...stash.map((_, at) => `${repository} has stash@{${at}}, which no checkpoint holds`),
    ...onlyStaged.map((line) => `${repository} has a staged version of ${line.slice(3)}, which no checkpoint holds`),
  ];
}
