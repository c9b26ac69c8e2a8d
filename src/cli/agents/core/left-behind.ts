// Finds what a folder holds and its capture does not: the things that go with the sandbox.
import { type Dirent, readdirSync, readFileSync } from "node:fs";
import { join, resolve } from "node:path";
import { pathWithin, statIfPresent } from "../../base/disk.js";
import { hasCode } from "../../base/errors.js";
import { plural } from "../../base/text.js";
import { type Capture, indexOfCapture } from "../../workspace/capture/capture.js";
import { hasRepository, type Listing, listFolder } from "../../workspace/capture/listing.js";
import { git, tryGit } from "../../workspace/git/run.js";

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

  const { unpushed, withheld } = indexOfCapture(capture).git ?? {};
  for (const { commit, reason, path = "its message" } of withheld?.causes ?? []) {
    const line = `The commit ${commit.slice(0, 12)} in ${folder} and those after it, for ${path} (${reason})`;
    if (reason === "secret") left.withheld.push(line);
    else left.lost.push(`${line}, are not carried`);
  }

  const listing = await listFolder(folder, true);
  for (const path of unreadableFolders(folder, "", new Set(listing.ignored)))
    left.lost.push(`${join(folder, path)} ${REASONS.get("unreadable")}`);
  const carried = unpushed?.packs.flatMap(({ tips }) => tips) ?? [];
  const own = hasRepository(folder) ? folder : listing.enclosingRepository;
  if (own) left.lost.push(...(await uncarriedIn(own, carried, withheld?.count)));
  for (const nested of listing.nested.map((path) => resolve(folder, path)))
    if ((await tryGit(nested, ["rev-parse", "--show-prefix"])) === "")
      left.lost.push(...(await uncarriedIn(nested, carried)));
  if (own) left.lost.push(...(await unsavedWorktrees(folder, listing)));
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

/** Describes the commits of a repository that neither a remote nor the packs with the tips `carried` hold. */
async function uncarriedIn(repository: string, carried: string[], withheldCount = 0): Promise<string[]> {
  // The oldest commits of a shallow clone came from the remote, whether or not a remote branch reaches them.
  const shallow = resolve(repository, await git(repository, ["rev-parse", "--git-path", "shallow"]));
  const fetched = statIfPresent(shallow) ? readFileSync(shallow, "utf8").split("\n").filter(Boolean) : [];
  const input = [...carried, ...fetched].map((id) => `^${id}\n`).join("");
  const list = async (...tips: string[]): Promise<string[]> =>
    (await git(repository, ["rev-list", "--ignore-missing", "--stdin", ...tips, "--not", "--remotes"], { input }))
      .split("\n")
      .filter(Boolean);
  // With every ref excluded, `--all` leaves the HEAD of each worktree.
  const commits = await list("--exclude=refs/*", "--all", "--branches");
  // A remote's tags look like local ones, so a commit that only a tag reaches counts if the reflog shows it made here.
  const reflog = (await tryGit(repository, ["reflog", "--format=%H %gs"])) ?? "";
  const made = new Set(reflog.match(/^\w+(?= (?:commit|merge|rebase|cherry-pick|revert))/gm));
  const onBranches = new Set(commits);
  const tagged = (await list("--tags")).filter((id) => made.has(id) && !onBranches.has(id));
  const stashes = (await tryGit(repository, ["stash", "list", "--format=%gd"]))?.split("\n").filter(Boolean) ?? [];

  const describe = (ids: string[]): string =>
    `${repository} has ${plural(ids.length, "commit")}, such as ${ids[0]?.slice(0, 12)}, that no remote or checkpoint holds`;
  return [
    ...(commits.length > withheldCount ? [describe(commits)] : []),
    ...(tagged.length > 0 ? [`${describe(tagged)}, under a tag`] : []),
    ...stashes.map((stash) => `${repository} has ${stash}, which no checkpoint holds`),
  ];
}

/** Describes the linked worktrees with uncommitted work that lie in an ignored folder, as Claude Code's own do. */
async function unsavedWorktrees(folder: string, { nested }: Listing): Promise<string[]> {
  const lost: string[] = [];
  for (const worktree of (await git(folder, ["worktree", "list", "--porcelain"])).match(/(?<=^worktree ).+/gm) ?? []) {
    const path = pathWithin(folder, worktree);
    if (!path || nested.includes(`${path}/`) || !statIfPresent(worktree)) continue;
    if (await tryGit(worktree, ["status", "--porcelain"]))
      lost.push(`The worktree ${worktree} has changes that are not saved`);
  }
  return lost;
}
