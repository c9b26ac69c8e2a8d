// The git side of restoring one repository: `fetchCommits` only adds objects, and `applyGitState` makes the changes.
import { mkdtempSync } from "node:fs";
import { join } from "node:path";
import type { GitState } from "../../../formats/workspace/types.js";
import { hasRepository } from "../capture/listing.js";
import {
  addShallow,
  createRepository,
  obtainCommit,
  obtainPushedBranches,
  prepareShallow,
  pushedBranchesOf,
  withoutWithheld,
} from "../git/fetch.js";
import { gitFoldersOf } from "../git/layout.js";
import { listStash, presentObjects } from "../git/refs.js";
import { isRefusalOfGit, tryGit } from "../git/run.js";
import { rememberPacks } from "../git/unpushed.js";
import type { LocalStore } from "../local/store.js";
import {
  addLfsObjects,
  setConversions,
  setOperation,
  setSparseCheckout,
  setUpLfs,
  setUpRepository,
} from "./git-files.js";
import { completeCheckout, setIndex } from "./git-index.js";
import {
  type ChangedRef,
  compareRefs,
  keepObjects,
  readRefs,
  setRefs,
  setStash,
  takeBackRefs,
  writeRefs,
  writeStash,
} from "./git-refs.js";
import { setUpRemotes } from "./git-remotes.js";
import { installRepository, isSameCheckout, moveHead } from "./repository.js";
import type { Rollback } from "./rollback.js";
import type { MissingCommit, RestoreReport } from "./target.js";

/** What the restore of one repository works with. */
export interface GitRestore {
  folder: string;
  store: LocalStore;
  scratch: string;
  rollback: Rollback;
  report: Pick<RestoreReport, "warnings" | "missingCommits">;
  /** The repository's state now, as the safety checkpoint holds it. */
  present?: GitState;
  /** The paths in the repository that the checkpoint skipped. */
  skipped: string[];
  /** A repository that already has the commit, in the scratch folder. */
  source?: string;
  /** Set for `undo` and `redo`, which return to a state of this very repository: the refs to put back. */
  takeBack?: ChangedRef[];
  /** Set for a linked worktree, whose branches, tags and stash are restored with its repository. */
  linked?: boolean;
}

/** A git state whose commit is at hand. If the folder has no repository, `built` is a scratch folder with a new one. */
export interface FetchedState {
  state: GitState;
  built?: string;
}

/**
 * Gets the commits into the repository, or for a linked worktree into `shared`. If HEAD's cannot be had, it reports
 * them as missing, and returns undefined.
 */
export async function fetchCommits(
  restore: GitRestore,
  state: GitState,
  shared?: string,
): Promise<FetchedState | undefined> {
  const { folder, report } = restore;
  const existing = shared ?? (hasRepository(folder) ? folder : undefined);
  let fetched: FetchedState | string;
  try {
    if (existing === folder && !restore.present) fetched = "git cannot read the repository that is there";
    else fetched = await (existing ? fetchInto(existing, restore, state) : buildRepository(restore, state));
  } catch (error) {
    if (!isRefusalOfGit(error)) throw error;
    fetched = error.reason;
  }
  const repository = typeof fetched === "string" ? undefined : (fetched.built ?? existing);
  const commits = commitsOf(state);
  const present = repository
    ? await presentObjects(
        repository,
        commits.map(({ commit }) => commit),
      )
    : undefined;
  report.missingCommits.push(...commits.filter(({ commit }) => !present?.has(commit)));
  if (typeof fetched !== "string") return fetched;

  const cause = state.remote ? "the remote is out of reach, or lacks the commit" : "the commit could not be had";
  report.warnings.push(`only the files were restored, not the git state: ${cause} (${fetched})`);
  return undefined;
}

/** The commits that a whole restore has: HEAD's, each other branch's newest, the stash's, and those that were withheld. */
function commitsOf(state: GitState): MissingCommit[] {
  const { branch, commit, unpushed, withheld, local } = state;
  const others = [...(unpushed?.branches ?? []), ...pushedBranchesOf(state)].filter(([name]) => name !== branch);
  const named = [
    ...(commit ? [{ branch: branch ?? "HEAD", commit }] : []),
    ...others.map(([branch, commit]) => ({ branch, commit })),
    ...(local?.stash ?? []).map(([commit], at) => ({ branch: `stash@{${at}}`, commit })),
  ];
  const unnamed = [
    ...(withheld?.causes ?? []).map(({ commit }) => commit),
    ...(local?.operation?.commits ?? []),
  ].filter((id) => !named.some(({ commit }) => commit === id));
  return [...named, ...[...new Set(unnamed)].map((commit) => ({ commit }))];
}

/**
 * Gives the folder the fetched git state, and returns the refs that this changed. It changes no file, apart from
 * checking out those that were skipped.
 */
export async function applyGitState(restore: GitRestore, { state, built }: FetchedState): Promise<ChangedRef[]> {
  const { folder, store, report, rollback, present, takeBack, linked } = restore;
  const { local } = state;
  if (built) {
    rollback.protect(join(folder, ".git"));
    installRepository(built, folder);
    if (local?.lfs) await setUpLfs(folder);
  }
  const folders = gitFoldersOf(folder);
  const before = await readRefs(folder);
  for (const path of [join(folders.own, "HEAD"), join(folders.own, "index"), join(folders.common, "config")])
    rollback.protect(path);
  rollback.add(async () =>
    writeRefs(
      folder,
      compareRefs(before, await readRefs(folder)).map(([name, from]) => [name, from]),
    ),
  );

  if (local?.lfs) await addLfsObjects(folder, local.lfs, store);
  if (local && present?.local) await setConversions(folder, local, present.local);
  // The index is set before HEAD. If the process is killed in between, HEAD still differs, so the next run does both.
  if (!isSameCheckout(present, state)) await setCheckout(restore, state);
  await moveHead(folder, state, report.warnings);
  await takeBackRefs(folder, takeBack ?? []);
  await setRefs(folder, state, report.warnings);
  if (local) await setSparseCheckout(folder, local, present?.local, rollback);
  if (local && !linked && local.stash.length + (present?.local?.stash.length ?? 0) > 0) {
    const stash = await listStash(folder);
    rollback.add(() => writeStash(folder, stash));
    await setStash(folder, local.stash, takeBack !== undefined);
  }
  if (state.unpushed && report.missingCommits.length === 0) rememberPacks(store, state);
  for (const name of await completeCheckout(folder, restore.skipped))
    report.warnings.push(
      `the filter ${name} is not set up here: set it up before you commit, or git takes its files as they are`,
    );
  return compareRefs(before, await readRefs(folder));
}

/** Sets the index and the operation under way. */
async function setCheckout(restore: GitRestore, { commit, local }: GitState): Promise<void> {
  const { folder, scratch, rollback, present, report, takeBack } = restore;
  // A checkpoint without an index does not say what is marked, and in a sparse checkout the marks must stay.
  const now = present?.local?.index;
  const index = local?.index ?? { skipWorktree: [], assumeUnchanged: [], ...now, staged: [], leftOut: [] };
  const notHeld = now?.leftOut ?? [];
  const lacking = await setIndex(folder, commit, index, { notHeld, scratch });
  for (const path of notHeld) report.warnings.push(`what is staged for ${path} stays, because no checkpoint holds it`);
  for (const path of [...lacking, ...index.leftOut.filter((path) => !notHeld.includes(path))])
    report.warnings.push(`the staged version of ${path} is not back, because the checkpoint does not hold it`);

  if (present?.withheld) await keepObjects(folder, present.local?.operation?.commits ?? []);
  const needed = local?.operation?.commits ?? [];
  const canGoOn = (await presentObjects(folder, needed)).size === needed.length;
  if (!canGoOn) report.warnings.push("the merge, rebase or other operation under way is not back: it lacks commits");
  const options = { isOwn: takeBack !== undefined, rollback };
  if (setOperation(gitFoldersOf(folder), canGoOn ? local?.operation : undefined, options))
    report.warnings.push(
      "the commands in the operation under way were turned off; `git rebase --edit-todo` shows a rebase's",
    );
}

async function stateToRestore({ report }: GitRestore, repository: string, recorded: GitState): Promise<GitState> {
  const { state, missing } = await withoutWithheld(repository, recorded);
  if (missing) report.warnings.push(missing);
  return state;
}

/** Returns the reason if the commit cannot be had. */
async function fetchInto(repository: string, restore: GitRestore, recorded: GitState): Promise<FetchedState | string> {
  const state = await stateToRestore(restore, repository, recorded);
  const { remote } = state;
  // The folder's own remote is tried before the recorded address, because it may have credentials that the address
  // lacks.
  const own = remote && (await tryGit(repository, ["config", `remote.${remote.name}.url`])) && remote.name;
  const sources = [restore.source, own, remote?.url].flatMap((source) => source || []);
  await prepareShallow(repository, state);
  const failure = await obtainCommit(repository, state, restore.store, sources);
  if (failure === undefined) await obtainPushedBranches(repository, state, sources);
  return failure ?? { state };
}

/** Returns the reason if the commit cannot be had. */
async function buildRepository(restore: GitRestore, recorded: GitState): Promise<FetchedState | string> {
  const { source, store, scratch, report } = restore;
  const built = source ?? mkdtempSync(join(scratch, "repository-"));
  const unreachable = source ? undefined : await createRepository(built, recorded);
  report.warnings.push(...(await setUpRemotes(built, recorded)));
  const state = await stateToRestore(restore, built, recorded);
  const { remote, shallow = [], local } = state;
  const sources = remote && !unreachable ? [remote.name] : [];
  await prepareShallow(built, state);
  const failure = await obtainCommit(built, state, store, sources);
  if (failure !== undefined) return unreachable ?? failure;
  await obtainPushedBranches(built, state, sources);
  if (remote) addShallow(built, [...(await presentObjects(built, shallow))]);
  if (unreachable) report.warnings.push(`the remote is out of reach, so its branches are missing (${unreachable})`);
  if (local) await setUpRepository(built, local);
  return { state, built };
}
