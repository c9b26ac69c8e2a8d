import { isUtf8 } from "node:buffer";
import { existsSync, readdirSync, readFileSync } from "node:fs";
import { homedir } from "node:os";
import { dirname, join } from "node:path";
import type { SkippedFile } from "../../../formats/workspace/types.js";
import { foldersAbove, pathWithin, realPath, statIfPresent } from "../../base/disk.js";
import { hasCode } from "../../base/errors.js";
import { gitFoldersOf, readText, worktreesWithin } from "../git/layout.js";
import { type NotCarried, unreadable } from "../git/not-carried.js";
import { GitError, git, gitBytes, tryGit } from "../git/run.js";
import type { ListedIndex } from "../git/staged.js";
import { type IgnoreFile, isIgnored, parsePatterns } from "./ignore-rules.js";

/**
 * The paths in a folder that are not ignored. Git also lists tracked files that were deleted, so some may not exist.
 */
export interface Listing {
  /** Maps each path to whether git tracks it. */
  paths: Map<string, boolean>;
  /** The folders that those paths lie in, each ending in `/`, and "" for the top. */
  folders: Set<string>;
  /** Submodules and nested repositories, each ending in `/`. */
  nested: string[];
  /** The folders in it that have a `.git`, each ending in `/`. */
  repositories: string[];
  /** What git could not list. The folder was then walked, by the same ignore rules. */
  notCarried: NotCarried[];
  skipped: SkippedFile[];
  /** The top of the repository that the folder lies in, if the folder is not that top itself. */
  enclosingRepository?: string;
  /** The ignored paths, if they were asked for. A folder that is ignored as a whole is one path, ending in `/`. */
  ignored?: string[];
  /** The entries of git's index that lie in the folder. */
  index?: ListedIndex;
}

export const hasRepository = (folder: string): boolean => statIfPresent(join(folder, ".git")) !== undefined;

export async function listFolder(folder: string, withIgnored = false): Promise<Listing> {
  const listing: Listing = {
    paths: new Map(),
    folders: new Set([""]),
    nested: [],
    repositories: [],
    notCarried: [],
    skipped: [],
    ignored: withIgnored ? [] : undefined,
  };
  await (hasRepository(folder) ? listRepository(folder, "", listing) : listPlainFolder(folder, listing));
  addFolders(listing);
  addUnlistedRepositories(folder, listing);
  removeGitFolders(folder, listing);
  return listing;
}

/** Lists a folder that is not the top of a repository. It may be a part of one. */
async function listPlainFolder(folder: string, listing: Listing): Promise<void> {
  let above = dirname(folder);
  while (above !== dirname(above) && !hasRepository(above)) above = dirname(above);
  // The enclosing repository is not used if it ignores the folder itself, as one for dotfiles does, because git would
  // then list nothing.
  const isListedByGit =
    hasRepository(above) &&
    (await tryGit(folder, ["rev-parse", "--is-inside-work-tree"])) === "true" &&
    (await tryGit(folder, ["check-ignore", "--quiet", "--no-index", "."])) === undefined;
  if (isListedByGit) {
    listing.enclosingRepository = above;
    await listRepository(folder, "", listing);
  } else await walk(folder, "", [], listing);
}

function addFolders({ paths, folders }: Listing): void {
  for (const path of paths.keys()) {
    if (folders.has(path.slice(0, path.lastIndexOf("/") + 1))) continue;
    for (const above of foldersAbove(path)) folders.add(`${above}/`);
  }
}

/**
 * Git takes a nested repository for an ordinary folder if it tracks a file in it, or if that repository is damaged.
 * Its files are then listed already, but its commits are work too.
 */
function addUnlistedRepositories(root: string, listing: Listing): void {
  for (const base of listing.folders) {
    const folder = `${root}/${base}`;
    if (base === "" || !existsSync(`${folder}.git`) || listing.repositories.includes(base)) continue;
    if (existsSync(join(gitFoldersOf(folder).common, "objects"))) listing.repositories.push(base);
  }
}

/**
 * A `.git` file can name a git folder that lies among the files, such as `.bare`. Saved as files, it would give away
 * credentials and withheld commits, and a restore would write hooks.
 */
function removeGitFolders(root: string, listing: Listing): void {
  for (const base of ["", ...listing.repositories]) {
    const inner = pathWithin(root, gitFoldersOf(join(root, base)).common);
    if (!inner || inner.split("/").includes(".git") || !existsSync(join(root, inner, "objects"))) continue;
    for (const path of listing.paths.keys()) if (path.startsWith(`${inner}/`)) listing.paths.delete(path);
  }
}

/** Lists with git, or without it if git cannot read the repository. */
async function listRepository(root: string, base: string, listing: Listing): Promise<void> {
  const folder = join(root, base);
  const others = ["ls-files", "-z", "--others", "--exclude-standard"];
  const startedAt = Date.now();
  let outputs: [Buffer, string, string[]];
  try {
    outputs = await Promise.all([
      gitBytes(folder, [...others, "-v", "--stage"]),
      listing.ignored ? git(folder, [...others, "--ignored", "--directory"]) : "",
      listHiddenByCase(folder),
    ]);
  } catch (error) {
    if (!(error instanceof GitError)) throw error;
    listing.notCarried.push(unreadable(`git's list of the files${base && ` in ${base}`}`, error.reason));
    return walk(root, base, await excludesOf(folder, base), listing);
  }
  const [output, ignored, hiddenByCase] = outputs;
  for (const path of hiddenByCase) listing.paths.set(base + path, false);
  // A linked worktree holds work even where it is ignored, as those that Claude Code makes are.
  const nested = new Set(hasRepository(folder) ? worktreesWithin(folder).map((path) => base + path) : []);
  const { text, notText } = linesOf(output);
  if (base === "" && notText.length === 0)
    listing.index = { lines: text.filter((line) => !line.startsWith("?")), startedAt };
  for (const line of notText) listing.skipped.push({ path: base + pathIn(line), reason: "unsupported" });
  for (const line of text) {
    const tracked = !line.startsWith("?");
    const path = base + pathIn(line);
    if (path.endsWith("/")) nested.add(path);
    // Mode 160000 is a submodule.
    else if (tracked && line.startsWith("160000", 2) && statIfPresent(join(root, path))?.isDirectory())
      nested.add(`${path}/`);
    else listing.paths.set(path, tracked);
  }
  for (const path of ignored.split("\0")) if (path && !nested.has(base + path)) listing.ignored?.push(base + path);
  for (const path of nested) await listNested(root, path, [], listing);
}

/**
 * A repository that was made on macOS or Windows has `core.ignorecase` set. Where case does matter, git then passes
 * over a file whose name differs from a tracked one only by case.
 */
async function listHiddenByCase(folder: string): Promise<string[]> {
  const config = readText(join(gitFoldersOf(folder).common, "config")) ?? "";
  if (!/^\s*ignorecase\s*=\s*true/im.test(config) || existsSync(join(folder, ".GIT"))) return [];
  const list = async (...options: string[]): Promise<string[]> =>
    (await git(folder, ["ls-files", "-z", ...options], { settings: ["core.ignorecase=false"] })).split("\0");
  const tracked = new Set((await list()).map((path) => path.toLowerCase()));
  return (await list("--others", "--exclude-standard")).filter((path) => path && tracked.has(path.toLowerCase()));
}

/** The ignore rules that git has besides `.gitignore` files: the user's own, and the repository's. */
async function excludesOf(folder: string, base: string): Promise<IgnoreFile[]> {
  const named = await tryGit(dirname(folder), ["config", "--global", "--includes", "--path", "core.excludesFile"]);
  const users = named ?? join(process.env.XDG_CONFIG_HOME || join(homedir(), ".config"), "git/ignore");
  const texts = [realPath(users), join(gitFoldersOf(folder).common, "info/exclude")].map(readText);
  return [{ base, patterns: await parsePatterns(texts.join("\n")) }];
}

/** The lines of git's `-z` output, by whether they are UTF-8, which a file's name need not be. */
function linesOf(output: Buffer): { text: string[]; notText: string[] } {
  const split = (encoding: BufferEncoding): string[] => output.toString(encoding).split("\0").slice(0, -1);
  // Decoding all at once takes a fraction of the time of decoding each line.
  if (isUtf8(output)) return { text: split("utf8"), notText: [] };
  const lines = split("latin1").map((line) => Buffer.from(line, "latin1"));
  return { text: lines.filter(isUtf8).map(String), notText: lines.filter((line) => !isUtf8(line)).map(String) };
}

/** An untracked file's line is "? path". A tracked file's is "H mode object stage<tab>path". */
const pathIn = (line: string): string => line.slice(line.startsWith("?") ? 2 : line.indexOf("\t") + 1);

async function listNested(root: string, base: string, rules: IgnoreFile[], listing: Listing): Promise<void> {
  const folder = join(root, base);
  if (listing.nested.includes(base)) return;
  listing.nested.push(base);
  // A submodule may have files but no `.git`, and a copied one has a `.git` that points nowhere.
  if (!hasRepository(folder) || !statIfPresent(gitFoldersOf(folder).own)) return walk(root, base, rules, listing);
  listing.repositories.push(base);
  await listRepository(root, base, listing);
}

async function walk(root: string, base: string, above: IgnoreFile[], listing: Listing): Promise<void> {
  const folder = join(root, base);
  let names: Buffer[];
  let rules = above;
  try {
    names = readdirSync(folder, "buffer");
    if (statIfPresent(join(folder, ".gitignore"))?.isFile()) {
      rules = [...above, { base, patterns: await parsePatterns(readFileSync(join(folder, ".gitignore"), "utf8")) }];
    }
  } catch (error) {
    if (base === "" || !hasCode(error, "EACCES", "EPERM", "ENOENT")) throw error;
    listing.skipped.push({ path: base, reason: "unreadable" });
    return;
  }
  for (const name of names) {
    const path = base + name.toString();
    if (name.toString() === ".git") continue;
    const isFolder = statIfPresent(join(root, path))?.isDirectory();
    const shown = isFolder ? `${path}/` : path;
    if (isIgnored(rules, shown)) listing.ignored?.push(shown);
    else if (!isUtf8(name)) listing.skipped.push({ path, reason: "unsupported" });
    else if (!isFolder) listing.paths.set(path, false);
    else await (hasRepository(join(root, path)) ? listNested : walk)(root, `${path}/`, rules, listing);
  }
}
