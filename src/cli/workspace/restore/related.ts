// Decides whether a folder has anything to do with a checkpoint. Restoring into one that has not would upload the files
// of another project, and then replace them.
import { join } from "node:path";
import type { GitState, WorkspaceIndex } from "../../../formats/workspace/types.js";
import { git, tryGit } from "../git/run.js";
import { lastSavedAt, lastSavedOfPresentFolder, originOf, sessionsOf } from "../local/last-saved.js";
import type { LocalStore } from "../local/store.js";
import type { Source } from "./sources.js";

export interface Comparison {
  store: LocalStore;
  scratch: string;
  /** What the folder holds now. */
  present: WorkspaceIndex;
  source: Source;
  session: string;
  /** The folder that the checkpoint's volume was saved from, on whichever machine that was. */
  savedFrom: string | undefined;
}

/** If both sides have commits, their history decides. Otherwise this machine's records do, or else the files. */
export async function isRelated(comparison: Comparison): Promise<boolean> {
  const { store, present, source, session, savedFrom } = comparison;
  const known = lastSavedOfPresentFolder(store);
  const isInSession = sessionsOf(known).includes(session);
  const isSameFolder = known !== undefined && savedFrom === store.folder;
  const theirs = source.index.git;
  if (present.git?.commit && theirs?.commit) {
    if (await sharesHistory(comparison, theirs)) return true;
    // The repository may have been deleted and started again, over the same files.
    return isInSession && isSameFolder && isMostlyCopy(present, source.index);
  }
  if (isInSession && !areSeparateProjects(store.folder, savedFrom, session)) return true;
  const paths = new Set(source.index.files.map(({ path }) => path));
  // A fork's checkpoints are in another session, and still name the folder that they were saved from.
  if (isSameFolder && present.files.some(({ path }) => !isHidden(path) && paths.has(path))) return true;
  return isMostlyCopy(present, source.index);
}

/** Whether two folders of this machine save to one session, though neither's work came from the other. */
export function areSeparateProjects(folder: string, other: string | undefined, session: string): boolean {
  return (
    other !== undefined && sessionsOf(lastSavedAt(other)).includes(session) && originOf(other) !== originOf(folder)
  );
}

const isHidden = (path: string): boolean => /(^|\/)\./.test(path);

/**
 * Whether all of the present files are the checkpoint's own, or more than half of those that tell projects apart. Hidden
 * and empty files do not, because tools write the same ones into every project.
 */
function isMostlyCopy(present: WorkspaceIndex, saved: WorkspaceIndex): boolean {
  const hashes = new Map(saved.files.map(({ path, sha256 }) => [path, sha256]));
  const different = new Set(present.files.filter(({ path, sha256 }) => hashes.get(path) !== sha256));
  const telling = present.files.filter(({ path, size }) => size > 0 && !isHidden(path));
  return different.size === 0 || telling.filter((file) => different.has(file)).length < telling.length / 2;
}

async function sharesHistory({ store, scratch, source, savedFrom }: Comparison, theirs: GitState): Promise<boolean> {
  const { folder } = store;
  const packs = theirs.unpushed?.packs ?? [];
  const commits = [theirs.commit ?? [], ...packs.flatMap(({ tips, requires }) => [tips, requires])].flat();
  if (await hasAnyCommit(folder, commits)) return true;

  const remotes = (await tryGit(folder, ["config", "--get-regexp", String.raw`^remote\..*\.url$`])) ?? "";
  const addresses = [theirs.remote?.url, savedFrom].flatMap((url) => (url ? repositoryName(url) : []));
  if (remotes.split("\n").some((line) => addresses.includes(repositoryName(line.slice(line.indexOf(" ") + 1)))))
    return true;

  // A repository without a remote has its whole history in the packs, so an older copy's first commit is in them.
  const [first] = packs;
  if (!first || first.requires.length > 0) return false;
  await source.fetchPacks?.();
  const unpacked = join(scratch, "history");
  const format = theirs.commit?.length === 64 ? ["--object-format=sha256"] : [];
  await git(scratch, ["init", "--quiet", ...format, unpacked]);
  await tryGit(unpacked, ["index-pack", "--stdin"], { inputFile: store.pathOf(first.sha256) });
  return hasAnyCommit(unpacked, (await git(folder, ["rev-list", "--max-parents=0", "HEAD"])).split("\n"));
}

async function hasAnyCommit(repository: string, ids: string[]): Promise<boolean> {
  const types = await tryGit(repository, ["cat-file", "--batch-check=%(objecttype)"], { input: `${ids.join("\n")}\n` });
  return /^commit$/m.test(types ?? "");
}

/** A remote's address without what differs between the ways to reach it: the scheme, the user, the port and `.git`. */
export function repositoryName(url: string): string {
  return url
    .replace(/^[\w+.-]+:\/\/(?:[^/]*@)?([^/:]*)(?::\d+)?|^(?:[^/@]*@)?([^/:]+):\/?/, (_all, host, sshHost) =>
      host === undefined ? `${sshHost}/` : host,
    )
    .replace(/\/?(\.git)?\/*$/, "")
    .toLowerCase();
}
