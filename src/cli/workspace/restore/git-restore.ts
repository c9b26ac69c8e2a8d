import { rmSync } from "node:fs";
import { join } from "node:path";
import type { GitState } from "../../../formats/workspace/types.js";
import { hasRepository } from "../capture/listing.js";
import { createRepository, obtainCommit, withoutWithheld } from "../git/fetch.js";
import { findCommit, GitError, tryGit } from "../git/run.js";
import { readHead } from "../git/state.js";
import { rememberPacks } from "../git/unpushed.js";
import type { LocalStore } from "../local/store.js";
import {
  addBranches,
  checkOutSkippedPaths,
  fingerprintOf,
  installRepository,
  moveBack,
  moveHead,
  removeBranches,
} from "./repository.js";
import type { Source } from "./sources.js";
import type { GitChanges, MissingCommit, RestoreReport, RestoreTarget } from "./target.js";

/** What the git side of one folder's restore works with. */
export interface GitRestore {
  target: RestoreTarget;
  source: Source;
  store: LocalStore;
  scratch: string;
  report: RestoreReport;
}

/** A git state whose commit is at hand. If the folder has no repository, `built` is a scratch folder with a new one. */
export interface FetchedState {
  state: GitState;
  built?: string;
}

/** Gets the commit into the repository. If that fails, it reports the commits as missing, and returns undefined. */
export async function fetchCommits(restore: GitRestore, recorded: GitState): Promise<FetchedState | undefined> {
  const { target, store, report } = restore;
  const url = target.remote;
  const state = url ? { ...recorded, remote: { name: recorded.remote?.name ?? "origin", url } } : recorded;
  let fetched: FetchedState | string;
  try {
    fetched = await (hasRepository(store.folder) ? fetchIntoFolder : buildRepository)(restore, state);
  } catch (error) {
    if (!(error instanceof GitError)) throw error;
    fetched = error.reason;
  }
  const repository = typeof fetched === "string" ? undefined : (fetched.built ?? store.folder);
  for (const tip of commitsOf(state))
    if (!repository || !(await findCommit(repository, tip.commit))) report.missingCommits.push(tip);
  if (typeof fetched !== "string") return fetched;

  report.git = undefined;
  const cause = state.remote ? "the remote is out of reach, or lacks the commit" : "the commit could not be had";
  report.warnings.push(`only the files were restored, not the git state: ${cause} (${fetched})`);
  return undefined;
}

/** The commits that a whole restore has: HEAD's, each other branch's newest, and those that were withheld. */
function commitsOf({ branch, commit, unpushed, withheld }: GitState): MissingCommit[] {
  const others = (unpushed?.branches ?? []).filter(([name]) => name !== branch);
  return [
    ...(commit ? [{ branch: branch ?? "HEAD", commit }] : []),
    ...others.map(([branch, commit]) => ({ branch, commit })),
    ...(withheld?.causes ?? []).filter((cause) => cause.commit !== commit).map(({ commit }) => ({ commit })),
  ];
}

/** Gives the folder the fetched git state. It changes no file, apart from checking out those that were skipped. */
export async function applyGitState(restore: GitRestore, { state, built }: FetchedState): Promise<GitChanges> {
  const { target, source, store, report } = restore;
  const { folder } = store;
  const changes: GitChanges = {};
  if (built) installRepository(built, folder);
  else {
    const isNewBranch = state.branch !== undefined && !(await findCommit(folder, `refs/heads/${state.branch}`));
    changes.moveBack = await moveHead(folder, state, report.warnings);
    changes.addedBranches = await addBranches(folder, state);
    if (isNewBranch && state.branch && state.commit) changes.addedBranches.push([state.branch, state.commit]);
  }
  report.git = await readHead(folder);
  if (target.moveBack) await moveBack(folder, target.moveBack);
  await removeBranches(folder, target.addedBranches ?? []);
  if (state.unpushed && report.missingCommits.length === 0) rememberPacks(store, state.unpushed);
  await checkOutSkippedPaths(folder, source.index);
  if (built) changes.addedRepository = await fingerprintOf(folder);
  return changes;
}

/** For `undo`: removes the repository that a restore created, unless it has been used since. */
export async function removeAddedRepository({ target, store: { folder }, report }: GitRestore): Promise<void> {
  if (!target.addedRepository || !hasRepository(folder)) return;
  if ((await fingerprintOf(folder)) === target.addedRepository) rmSync(join(folder, ".git"), { recursive: true });
  else report.warnings.push("its repository has been used since the restore, so .git stays");
}

async function stateToRestore({ report }: GitRestore, repository: string, recorded: GitState): Promise<GitState> {
  const { state, missing } = await withoutWithheld(repository, recorded);
  if (missing) report.warnings.push(missing);
  return state;
}

/** Returns the reason if the commit cannot be had. */
async function fetchIntoFolder(restore: GitRestore, recorded: GitState): Promise<FetchedState | string> {
  const { store, source } = restore;
  const state = await stateToRestore(restore, store.folder, recorded);
  const { remote } = state;
  // The folder's own remote is tried before the recorded address, because it may have credentials that the address
  // lacks.
  const own = remote && (await tryGit(store.folder, ["config", `remote.${remote.name}.url`])) && remote.name;
  const sources = [source.repository, own, remote?.url].flatMap((source) => source || []);
  return (await obtainCommit(store.folder, state, store, sources)) ?? { state };
}

/** Returns the reason if the commit cannot be had. */
async function buildRepository(restore: GitRestore, recorded: GitState): Promise<FetchedState | string> {
  const { source, store, scratch, report } = restore;
  const built = source.repository ?? scratch;
  const unreachable = source.repository ? undefined : await createRepository(built, recorded);
  const state = await stateToRestore(restore, built, recorded);
  const failure = await obtainCommit(built, state, store, state.remote && !unreachable ? [state.remote.name] : []);
  if (failure !== undefined) return unreachable ?? failure;
  if (unreachable) report.warnings.push(`the remote is out of reach, so its branches are missing (${unreachable})`);
  await moveHead(built, state, report.warnings);
  await addBranches(built, state);
  return { state, built };
}
