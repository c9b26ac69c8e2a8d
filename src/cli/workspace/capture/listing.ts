import { isUtf8 } from "node:buffer";
import { readdirSync, readFileSync } from "node:fs";
import { dirname, join } from "node:path";
import type { SkippedFile } from "../../../formats/workspace/types.js";
import { statIfPresent } from "../../base/disk.js";
import { hasCode } from "../../base/errors.js";
import { git, gitBytes, tryGit } from "../git/run.js";
import { type IgnoreFile, isIgnored, parsePatterns } from "./ignore-rules.js";

/**
 * The paths in a folder that are not ignored. Git also lists tracked files that were deleted, so some may not exist.
 */
export interface Listing {
  /** Maps each path to whether git tracks it. */
  paths: Map<string, boolean>;
  /** Submodules and nested repositories, each ending in `/`. */
  nested: string[];
  skipped: SkippedFile[];
  /** The top of the repository that the folder lies in, if the folder is not that top itself. */
  enclosingRepository?: string;
  /** The ignored paths, if they were asked for. A folder that is ignored as a whole is one path, ending in `/`. */
  ignored?: string[];
}

export const hasRepository = (folder: string): boolean => statIfPresent(join(folder, ".git")) !== undefined;

export async function listFolder(folder: string, withIgnored = false): Promise<Listing> {
  const listing: Listing = { paths: new Map(), nested: [], skipped: [], ignored: withIgnored ? [] : undefined };
  if (hasRepository(folder)) {
    await listWithGit(folder, "", listing);
    return listing;
  }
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
    await listWithGit(folder, "", listing);
  } else await walk(folder, "", [], listing);
  return listing;
}

async function listWithGit(root: string, base: string, listing: Listing): Promise<void> {
  const args = ["ls-files", "-z", "-t", "--stage", "--others", "--exclude-standard"];
  const output = await gitBytes(join(root, base), args);
  const nested = new Set<string>();
  for (const bytes of splitAtNul(output)) {
    const line = bytes.toString();
    // An untracked file's line is "? path". A tracked file's is "H mode object stage<tab>path", and mode 160000 is a
    // submodule.
    const tracked = !line.startsWith("?");
    const path = base + line.slice(tracked ? line.indexOf("\t") + 1 : 2);
    if (!isUtf8(bytes)) listing.skipped.push({ path, reason: "unsupported" });
    else if (path.endsWith("/")) nested.add(path);
    else if (tracked && line.startsWith("160000", 2) && statIfPresent(join(root, path))?.isDirectory())
      nested.add(`${path}/`);
    else listing.paths.set(path, tracked);
  }
  if (listing.ignored) {
    const ignored = await git(join(root, base), [
      "ls-files",
      "-z",
      "--others",
      "--ignored",
      "--exclude-standard",
      "--directory",
    ]);
    for (const path of ignored.split("\0")) if (path) listing.ignored.push(base + path);
  }
  for (const path of nested) await listNested(root, path, [], listing);
}

/** The records of git's `-z` output, as bytes, because a file's name need not be UTF-8. */
function* splitAtNul(output: Buffer): Generator<Buffer, void> {
  for (let start = 0, end = output.indexOf(0); end >= 0; start = end + 1, end = output.indexOf(0, start)) {
    yield output.subarray(start, end);
  }
}

async function listNested(root: string, base: string, rules: IgnoreFile[], listing: Listing): Promise<void> {
  const folder = join(root, base);
  listing.nested.push(base);
  // Git lists the folder only if it is a working repository. A restored submodule has files but no `.git`, and a copied
  // one has a `.git` that points nowhere.
  const usable = hasRepository(folder) && (await tryGit(folder, ["rev-parse", "--show-prefix"])) === "";
  await (usable ? listWithGit(root, base, listing) : walk(root, base, rules, listing));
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
