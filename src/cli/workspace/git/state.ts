import { join } from "node:path";
import { PATTERN_FILES, WORKTREE_REFS } from "../../../formats/workspace/git-names.js";
import { workspacePathFault } from "../../../formats/workspace/paths.js";
import type { GitState, LocalGitState, NestedRepository } from "../../../formats/workspace/types.js";
import { describeBytes } from "../../../protocol/limits.js";
import { pathWithin, realPath, statIfPresent } from "../../base/disk.js";
import { hasCode } from "../../base/errors.js";
import { privateFolders } from "../../base/folders.js";
import { hasSecretContent } from "../../secrets/files.js";
import type { LocalStore } from "../local/store.js";
import { damagedRefs, damagedStash } from "./damage.js";
import { describeWithheld } from "./describe-withheld.js";
import { workInDormantSubmodules } from "./dormant-submodules.js";
import { cachedByFiles, filesUnder, type GitFolders, gitFoldersOf, readShallow } from "./layout.js";
import { lfsFolderOf, readLfsObjects } from "./lfs.js";
import { commandsNotCarried, refsNotCarried, resolutionsNotCarried, worktreesNotCarried } from "./never-carried.js";
import { leftOutByRule, type NotCarried, unreadable } from "./not-carried.js";
import { packObjects } from "./objects.js";
import { operationFiles, readOperation } from "./operation.js";
import { knownRemote, pushedCommits, readCorrection } from "./pushed.js";
import { BRANCHES, isCarriedRef, listStash, type Ref, readRefs } from "./refs.js";
import { findCommit, GitError, git, tryGit } from "./run.js";
import {
  carriedSettings,
  chooseRemote,
  credentialsNotCarried,
  type GitConfig,
  listConfig,
  patternFilePath,
  readPatternFiles,
  remotesOf,
  settingsIn,
} from "./settings.js";
import { hasContent, type ListedIndex, readIndex } from "./staged.js";
import { MAX_UNPUSHED_BYTES, packUnpushed } from "./unpushed.js";
import { digestOfRules, type UploadRules } from "./withhold.js";

export interface ReadState {
  /** Absent if the repository cannot be read. */
  git?: GitState;
  notCarried: NotCarried[];
}

interface ReadOptions {
  /** Set for a linked worktree whose repository is captured too. What they share is then left to that capture. */
  linked?: boolean;
  /** Spares a git process, if the folder's files are being listed anyway. */
  listedIndex?: Promise<ListedIndex | undefined>;
}

interface Reading extends ReadOptions {
  folder: string;
  folders: GitFolders;
  store: LocalStore;
  rules: UploadRules;
  /** Asks git only at its first call. */
  config(): Promise<GitConfig>;
}

/**
 * Reads a repository's state, and puts the objects that the remote lacks into the store. It does not change the
 * repository. What git cannot read is reported and not thrown, so that the files are saved all the same.
 */
export async function readGitState(
  folder: string,
  store: LocalStore,
  rules: UploadRules,
  { linked = false, listedIndex }: ReadOptions = {},
): Promise<ReadState> {
  let read: ReadState = { notCarried: [] };
  try {
    let listedConfig: Promise<GitConfig> | undefined;
    const config = (): Promise<GitConfig> => (listedConfig ??= listConfig(folder));
    const reading = { folder, folders: gitFoldersOf(folder), store, rules, linked, listedIndex, config };
    const inputs = [digestOfRules(rules), linked];
    const sources = { files: filesOfHistory(reading.folders), inputs: [inputs, readCorrection(store)] };
    const history = await cachedByFiles(store, "git-history", sources, () => readHistory(reading));
    read = history;
    const index = {
      files: [join(reading.folders.own, "index")],
      inputs: [inputs, history.git.commit, history.git.unpushed],
    };
    const { notCarried, ...staged } = await cachedByFiles(store, "git-index", index, () =>
      readStaged(reading, history.git),
    );
    return {
      git: { ...history.git, local: { ...history.git.local, ...staged } },
      notCarried: [...history.notCarried, ...notCarried],
    };
  } catch (error) {
    if (!(error instanceof GitError) && !hasCode(error, "EACCES", "EPERM", "ENOENT", "ELOOP")) throw error;
    const cause = error instanceof GitError ? error.reason : (error as Error).message;
    return { ...read, notCarried: [...read.notCarried, unreadable(read.git ? "git's index" : "the git state", cause)] };
  }
}

/**
 * Those of a listing's repositories that a capture reads, without the `/` at their ends. One is passed over where its
 * files are: behind a symlink, and in the folders that are never saved.
 */
export function capturedRepositories(folder: string, paths: string[]): string[] {
  const isPrivate = (top: string): boolean =>
    privateFolders().some((own) => pathWithin(own, join(folder, top)) !== undefined && pathWithin(folder, own));
  return paths
    .toSorted()
    .map((path) => path.slice(0, -1))
    .filter((top) => !isPrivate(top) && !workspacePathFault(top) && realPath(join(folder, top)) === join(folder, top));
}

/** Reads the submodules, nested repositories and linked worktrees at `paths`, each of which ends in `/`. */
export async function readNestedStates(
  folder: string,
  paths: string[],
  store: LocalStore,
  rules: UploadRules,
): Promise<{ nested?: NestedRepository[]; notCarried: NotCarried[] }> {
  const nested: NestedRepository[] = [];
  const notCarried: NotCarried[] = [];
  for (const top of capturedRepositories(folder, paths)) {
    const linked = gitFoldersOf(join(folder, top)).common === gitFoldersOf(folder).common;
    const isAllowed = (inner: string): boolean => rules.isAllowed(`${top}/${inner}`);
    const read = await readGitState(join(folder, top), store.forNested(top), { ...rules, isAllowed }, { linked });
    if (read.git) nested.push({ path: top, git: read.git, linked: linked || undefined });
    notCarried.push(...read.notCarried.map(({ message, lost }) => ({ message: `in ${top}, ${message}`, lost })));
  }
  const checkouts = ["", ...paths].map((path) => join(folder, path));
  try {
    notCarried.push(...(await workInDormantSubmodules(checkouts, store)));
  } catch (error) {
    if (!hasCode(error, "EACCES", "EPERM")) throw error;
    notCarried.push(unreadable("the list of submodules", (error as Error).message));
  }
  return { nested: nested.length > 0 ? nested : undefined, notCarried };
}

/** Every file whose change can change what `readHistory` returns. */
function filesOfHistory(folders: GitFolders): string[] {
  const { own, common } = folders;
  const under = (folder: string, names: string[]): string[] =>
    names.flatMap((name) => filesUnder(folder, name)).map((name) => join(folder, name));
  return [
    ...under(common, ["refs", "packed-refs", "reftable", "logs/refs/stash", "config", "shallow", "info/grafts"]),
    ...under(own, [
      "HEAD",
      "config.worktree",
      ...operationFiles(folders),
      ...(own === common ? [] : ["refs", "reftable"]),
    ]),
    ...PATTERN_FILES.map((name) => patternFilePath(folders, name)),
    ...["hooks", "rr-cache", "worktrees"].map((name) => join(common, name)),
  ];
}

/** Reads all but the index. */
async function readHistory(reading: Reading): Promise<ReadState & { git: GitState & { local: LocalGitState } }> {
  const { folder, folders, store, rules, linked } = reading;
  const [{ refs: all, remoteHeads }, settings, { operation, ...underWay }] = await Promise.all([
    readRefs(folder, ["refs/"]),
    reading.config().then(settingsIn),
    readOperation(folder, folders, rules),
  ]);
  const head = all.find(({ isHead }) => isHead);
  const { branch, commit } = head
    ? { branch: head.name.slice(BRANCHES.length), commit: head.object }
    : await readHead(folder);
  // Git takes a branch whose file is damaged for one that has no commit yet. Only `symbolic-ref` tells them apart.
  if (branch === undefined && commit === undefined) await git(folder, ["rev-parse", "--verify", "HEAD^{commit}"]);
  const { remote, upstream } = chooseRemote(folder, settings, branch);
  const stash = !linked && all.some(({ name }) => name === "refs/stash") ? await listStash(folder) : [];
  const ofRepository = [
    ...damagedRefs(folders),
    ...damagedStash(folders, stash.length),
    ...credentialsNotCarried(settings),
    ...commandsNotCarried(folders, settings),
    ...refsNotCarried(folders, all),
    ...resolutionsNotCarried(folders),
    ...worktreesNotCarried(folder, folders),
  ];
  const notCarried = [...underWay.notCarried, ...(linked ? [] : ofRepository)];

  const isOurs = (name: string): boolean =>
    linked ? WORKTREE_REFS.some((prefix) => name.startsWith(prefix)) : isCarriedRef(name);
  const refs = all.filter(({ name }) => isOurs(name));
  const shallow = readShallow(folders);
  const { unpushed, withheld, tooLarge } = await packUnpushed(folder, store, rules, {
    head: commit,
    branches: refs
      .filter(({ name }) => name.startsWith(BRANCHES))
      .map((ref) => [ref.name.slice(BRANCHES.length), ref.object]),
    others: [
      ...refs.flatMap((ref) => ref.commit ?? []),
      ...stash.map(([commit]) => commit),
      ...(operation?.commits ?? []),
    ],
    pushed: [
      ...(remote ? pushedCommits(store, await knownRemote(folder, remote, all, settings)) : []),
      ...(linked ? all.filter(({ name }) => name.startsWith(BRANCHES)).map(({ object }) => object) : []),
    ],
    shallow,
  });
  if (withheld) {
    const lost = withheld.causes.some(({ reason }) => reason !== "secret");
    notCarried.push({ message: describeWithheld(withheld), lost });
  }
  if (tooLarge) {
    const message = `its unpushed commits were left out: they are over ${describeBytes(MAX_UNPUSHED_BYTES)}`;
    notCarried.push({ message, lost: true });
  }

  const annotated = refs.filter(({ isAnnotated, commit }) => isAnnotated && commit);
  const tags = await packObjects(folder, store, "git-tags", annotated, rules);
  const leftOut = new Map(tags.leftOut.map(({ name, reason }) => [name, reason]));
  for (const ref of refs) if (!ref.commit || ref.name.includes("\ufffd")) leftOut.set(ref.name, "unsupported");
  for (const [name, reason] of leftOut) notCarried.push({ ...leftOutByRule(name, reason), lost: false });
  const isSecret = (text: string): boolean => hasSecretContent("", Buffer.from(text), rules.finder);
  const local: LocalGitState = {
    refs: refs.filter(({ name }) => !leftOut.has(name)).map(({ name, object }) => [name, object]),
    stash: stash.map(([commit, message]) => [commit, isSecret(message) ? "(withheld)" : message]),
    settings: carriedSettings(folder, settings).filter(([, value]) => !isSecret(value)),
    fetchedRemotes: linked ? undefined : fetchedRemotesOf(remotesOf(folder, settings), all, remoteHeads),
    patterns: readPatternFiles(folders).filter(([, text]) => !isSecret(text)),
    tagPacks: tags.packs,
    operation,
  };
  const state = {
    branch,
    commit,
    remote,
    upstream,
    unpushed,
    withheld,
    shallow: shallow.length > 0 ? shallow : undefined,
  };
  return { git: { ...state, local }, notCarried };
}

function fetchedRemotesOf(remotes: { name: string }[], refs: Ref[], heads: string[]): [string, string][] {
  return remotes.flatMap(({ name }): [string, string][] => {
    const prefix = `refs/remotes/${name}/`;
    const head = heads.find((ref) => ref.startsWith(prefix))?.slice(prefix.length) ?? "";
    return !name.startsWith("-") && refs.some((ref) => ref.name.startsWith(prefix)) ? [[name, head]] : [];
  });
}

async function readStaged(
  { folder, store, rules, listedIndex, config }: Reading,
  { commit, unpushed }: GitState,
): Promise<Pick<LocalGitState, "index" | "lfs"> & { notCarried: NotCarried[] }> {
  const [{ index, notCarried }, objects] = await Promise.all([
    readIndex(folder, commit, store, rules, listedIndex),
    config().then((values) => lfsFolderOf(folder, values)),
  ]);
  if (!statIfPresent(objects)) return { index, notCarried };
  const found = await readLfsObjects(
    folder,
    objects,
    store,
    { unpushed, staged: index.staged.filter(hasContent) },
    rules,
  );
  return { index, lfs: found.lfs, notCarried: [...notCarried, ...found.notCarried] };
}

export async function readHead(folder: string): Promise<Pick<GitState, "branch" | "commit">> {
  const [ref, commit] = await Promise.all([
    tryGit(folder, ["symbolic-ref", "--quiet", "HEAD"]),
    findCommit(folder, "HEAD"),
  ]);
  return { branch: ref?.replace(BRANCHES, ""), commit };
}
