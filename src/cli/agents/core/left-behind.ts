// Finds what a folder holds and its capture does not: the things that go with the sandbox.
import { type Dirent, readdirSync } from "node:fs";
import { join } from "node:path";
import { hasCode } from "../../base/errors.js";
import { type Capture, indexOfCapture } from "../../workspace/capture/capture.js";
import { type Listing, listFolder } from "../../workspace/capture/listing.js";
import { tryGit } from "../../workspace/git/run.js";
import { uncarriedCommits, workInHistory } from "../../workspace/git/unsaved.js";
import { LocalStore } from "../../workspace/local/store.js";

export interface LeftBehind {
  /** Work that would be lost. */
  lost: string[];
  /** What is left out on purpose: ignored files, and secrets. */
  withheld: string[];
  /** What could not be verified, and is taken on trust. */
  trusted: string[];
}

const REASONS = new Map([
  ["too-large", "is too large to be saved; --max-file-size sets the limit"],
  ["unreadable", "cannot be read"],
  ["unsupported", "is unsupported: it is not a plain file with a portable name"],
]);

export async function leftBehindBy(capture: Capture): Promise<LeftBehind> {
  const { folder, skipped } = capture;
  const left: LeftBehind = { lost: [], withheld: [], trusted: [] };
  for (const { path, reason } of skipped) {
    if (reason === "secret") left.withheld.push(`${join(folder, path)} (secret)`);
    else left.lost.push(`${join(folder, path)} ${REASONS.get(reason) ?? `is left out (${reason})`}`);
  }

  for (const { message, lost } of capture.notCarried ?? [])
    (lost ? left.lost : left.withheld).push(`${folder}: ${message}`);

  const listing = await listFolder(folder, true);
  left.lost.push(...(await workNotSeenBy(capture, listing)));
  const enclosing = listing.enclosingRepository;
  if (enclosing) {
    // A capture holds none of the git state of a repository that its folder is only a part of.
    const { work, trusted } = await workInHistory(enclosing, new LocalStore(folder));
    left.lost.push(...[...work, ...(await versionsOnlyStaged(folder))].map((phrase) => `${enclosing} has ${phrase}`));
    left.trusted.push(...trusted.map((clause) => `${enclosing}: ${clause}`));
  }
  left.withheld.push(...(listing.ignored ?? []).map((path) => `${join(folder, path)} (ignored)`));
  return left;
}

/** Describes the work that a capture lacks without knowing it: folders that cannot be read, and commits out of its sight. */
export async function workNotSeenBy(capture: Capture, listing?: Listing): Promise<string[]> {
  const { folder } = capture;
  const { ignored } = listing ?? (await listFolder(folder, true));
  const lost = unreadableFolders(folder, "", new Set(ignored)).map(
    (path) => `${join(folder, path)} ${REASONS.get("unreadable")}`,
  );
  const { git: state, nested = [] } = indexOfCapture(capture);
  const repositories = [...(state ? [{ path: "", git: state, linked: false }] : []), ...nested];
  const states = repositories.map(({ git }) => git);
  const carried = states.flatMap(({ unpushed }) => unpushed?.packs.flatMap(({ tips }) => tips) ?? []);
  const withheld = states.reduce((sum, { withheld }) => sum + (withheld?.count ?? 0), 0);
  for (const { path } of repositories.filter(({ git, linked }) => git.local?.index && !linked)) {
    const repository = join(folder, path);
    for (const phrase of await uncarriedCommits(repository, carried, withheld))
      lost.push(`${repository} has ${phrase}`);
  }
  return lost;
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

async function versionsOnlyStaged(folder: string): Promise<string[]> {
  const lines = (await tryGit(folder, ["status", "--porcelain", "--", "."]))?.match(/^[AMRU][MDU] .*/gm) ?? [];
  return lines.map((line) => `a staged version of ${line.slice(3)}, which no checkpoint holds`);
}
