import { isUtf8 } from "node:buffer";
import { readdirSync, readFileSync } from "node:fs";
import { dirname, join } from "node:path";
import type { SkippedFile } from "../../formats/workspace/types.js";
import { hasCode } from "../frame/errors.js";
import { inspect } from "./disk.js";
import { askGit, git, gitBytes } from "./git.js";
import { type IgnoreFile, isIgnored, parsePatterns } from "./ignore-rules.js";

/** The paths that ignore rules leave in a folder. Some may no longer exist. */
export interface Listing {
  /** With whether a repository tracks each. */
  paths: Map<string, boolean>;
  /** Submodules and nested repositories, each ending in `/`. */
  nested: string[];
  skipped: SkippedFile[];
  /** Set if the folder is a part of a repository, but not its top. */
  inside?: string;
  /** If asked for: what the ignore rules cover. A whole folder ends in `/`. */
  ignored?: string[];
}

export const hasRepository = (folder: string): boolean => inspect(join(folder, ".git")) !== undefined;

export async function listFolder(folder: string, withIgnored = false): Promise<Listing> {
  const listing: Listing = { paths: new Map(), nested: [], skipped: [], ignored: withIgnored ? [] : undefined };
  if (hasRepository(folder)) {
    await listWithGit(folder, "", listing);
    return listing;
  }
  let above = dirname(folder);
  while (above !== dirname(above) && !hasRepository(above)) above = dirname(above);
  // A repository that ignores the folder itself, as one for dotfiles does, would list nothing in it.
  const governed =
    hasRepository(above) &&
    (await askGit(folder, ["rev-parse", "--is-inside-work-tree"])) === "true" &&
    (await askGit(folder, ["check-ignore", "--quiet", "--no-index", "."])) === undefined;
  if (governed) {
    listing.inside = above;
    await listWithGit(folder, "", listing);
  } else await walk(folder, "", [], listing);
  return listing;
}

async function listWithGit(root: string, base: string, listing: Listing): Promise<void> {
  const args = ["ls-files", "-z", "-t", "--stage", "--others", "--exclude-standard"];
  const output = await gitBytes(join(root, base), args);
  const wellFormed = isUtf8(output);
  const nested = new Set<string>();
  for (const raw of output.toString(wellFormed ? "utf8" : "latin1").split("\0")) {
    const line = wellFormed ? raw : Buffer.from(raw, "latin1").toString();
    if (line === "") continue;
    // "? path" is untracked. The rest read "H mode object stage<tab>path".
    const tracked = !line.startsWith("?");
    const path = base + line.slice(tracked ? line.indexOf("\t") + 1 : 2);
    if (!wellFormed && !isUtf8(Buffer.from(raw, "latin1"))) listing.skipped.push({ path, reason: "unsupported" });
    else if (path.endsWith("/")) nested.add(path);
    else if (tracked && line.startsWith("160000", 2) && inspect(join(root, path))?.isDirectory())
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

async function listNested(root: string, base: string, rules: IgnoreFile[], listing: Listing): Promise<void> {
  const folder = join(root, base);
  listing.nested.push(base);
  // A submodule that was restored has files but no repository, and a copied one has a .git that leads nowhere.
  const usable = hasRepository(folder) && (await askGit(folder, ["rev-parse", "--show-prefix"])) === "";
  await (usable ? listWithGit(root, base, listing) : walk(root, base, rules, listing));
}

async function walk(root: string, base: string, above: IgnoreFile[], listing: Listing): Promise<void> {
  const folder = join(root, base);
  let names: Buffer[];
  let rules = above;
  try {
    names = readdirSync(folder, "buffer");
    if (inspect(join(folder, ".gitignore"))?.isFile()) {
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
    const isFolder = inspect(join(root, path))?.isDirectory();
    const shown = isFolder ? `${path}/` : path;
    if (isIgnored(rules, shown)) listing.ignored?.push(shown);
    else if (!isUtf8(name)) listing.skipped.push({ path, reason: "unsupported" });
    else if (!isFolder) listing.paths.set(path, false);
    else await (hasRepository(join(root, path)) ? listNested : walk)(root, `${path}/`, rules, listing);
  }
}
