import { mkdirSync, rmSync, writeFileSync } from "node:fs";
import { basename, join } from "node:path";
import { repositoriesOf } from "../../../formats/workspace/parts.js";
import type { GitState, NestedRepository, WorkspaceIndex } from "../../../formats/workspace/types.js";
import { foldersAbove, hashOf, namesIn, statIfPresent } from "../../base/disk.js";
import { undefinedOn } from "../../base/errors.js";
import { hasRepository } from "../capture/listing.js";
import { fingerprintOfGitState } from "../git/fingerprint.js";
import { gitFoldersOf, readText } from "../git/layout.js";
import { BRANCHES } from "../git/refs.js";
import { readHead } from "../git/state.js";
import type { LocalStore } from "../local/store.js";
import { removeEmptyParents } from "./apply.js";
import type { ChangedRef } from "./git-refs.js";
import { applyGitState, type FetchedState, fetchCommits, type GitRestore } from "./git-restore.js";
import { checkCheckoutCanChange, fingerprintOf, isSameCheckout } from "./repository.js";
import type { Rollback } from "./rollback.js";
import type { Source } from "./sources.js";
import type { GitChanges, RestoreReport, RestoreTarget } from "./target.js";

interface Context {
  target: RestoreTarget;
  source: Source;
  /** What the folder holds now. Absent if it is empty. */
  present?: WorkspaceIndex;
  store: LocalStore;
  scratch: string;
  rollback: Rollback;
  report: RestoreReport;
}

interface Repository {
  /** Empty for the folder's own. */
  path: string;
  state: GitState;
  restore: GitRestore;
  fetched?: FetchedState;
}

/** The repositories in a folder that the checkpoint knows nothing of. A restore leaves them and their files alone. */
export function newerRepositories(present: WorkspaceIndex, wanted: WorkspaceIndex, target: RestoreTarget): string[] {
  const known = new Set([
    ...(wanted.nested ?? []).map(({ path }) => path),
    ...wanted.files.flatMap(({ path }) => foldersAbove(path)),
  ]);
  for (const [path, { addedRepository }] of target.nested ?? []) if (addedRepository) known.add(path);
  return (present.nested ?? []).map(({ path }) => path).filter((path) => !known.has(path));
}

/** Restores the git state of a folder, and of the submodules, nested repositories and linked worktrees in it. */
export class RepositoriesRestore {
  private readonly context: Context;
  private readonly folder: string;
  /** The folder's own comes first, and an outer one before those in it. */
  private readonly repositories: Repository[];

  constructor(context: Context) {
    this.context = context;
    this.folder = context.store.folder;
    const { git, nested = [] } = context.source.index;
    const url = context.target.remote;
    const own = git && url ? { ...git, remote: { name: git.remote?.name ?? "origin", url } } : git;
    this.repositories = [...(own ? [{ path: "", git: own }] : []), ...nested].map((one) => this.repositoryOf(one));
  }

  /** Throws if a repository is in a state that the restore could not replace safely. */
  async check(): Promise<void> {
    for (const {
      state,
      restore: { folder, present },
    } of this.repositories)
      if (present && !isSameCheckout(present, state)) await checkCheckoutCanChange(folder, state, present);
  }

  async fetch(): Promise<void> {
    const [first] = this.repositories;
    for (const repository of this.repositories) {
      const { path, state, restore } = repository;
      const shared = first?.path === "" && first.fetched ? (first.fetched.built ?? this.folder) : undefined;
      const present = this.context.present?.nested?.find((one) => one.path === path);
      const isOther = path !== "" && hasRepository(restore.folder) && (!present || present.linked !== restore.linked);
      if (isOther || (restore.linked && !shared)) {
        restore.report.warnings.push("only the files were restored, not the git state");
        if (state.commit) restore.report.missingCommits.push({ commit: state.commit, branch: "HEAD" });
      } else repository.fetched = await fetchCommits(restore, state, restore.linked ? shared : undefined);
    }
  }

  /** Call it once the files are in place. Returns what `undo` must take back. */
  async apply(): Promise<GitChanges> {
    const { report } = this.context;
    await this.removeAdded();
    const changes = new Map<string, GitChanges>();
    const added: string[] = [];
    report.git = undefined;
    for (const { path, restore, fetched } of this.repositories) {
      if (fetched && this.makeFolder(path)) {
        if (!hasRepository(restore.folder)) added.push(path);
        if (restore.linked && !hasRepository(restore.folder)) this.linkWorktree(restore.folder, fetched.state);
        changes.set(path, { changedRefs: await applyGitState(restore, fetched) });
        if (path === "") report.git = await readHead(this.folder);
      } else if (fetched) restore.report.warnings.push("its git state is not back, because a file is in the way");
      const where = path && `in ${path}, `;
      report.warnings.push(...restore.report.warnings.map((warning) => where + warning));
      for (const { commit, branch } of restore.report.missingCommits)
        report.missingCommits.push({ commit, branch: path ? `${branch ?? "the repository"} in ${path}` : branch });
    }
    for (const path of added) changes.set(path, { addedRepository: await fingerprintOf(join(this.folder, path)) });
    return { ...changes.get(""), nested: [...changes].filter(([path]) => path !== "") };
  }

  /** The fingerprint of the git state that `apply` has left, unless git cannot read that. */
  fingerprint(): Promise<string | undefined> {
    const { source, present } = this.context;
    const paths = new Set([source.index, present ?? {}].flatMap(repositoriesOf));
    const existing = [...paths].filter((path) => hasRepository(join(this.folder, path)));
    return undefinedOn(fingerprintOfGitState(this.folder, existing), "FAILED", "EACCES", "EPERM");
  }

  private repositoryOf({ path, git: state, linked }: NestedRepository): Repository {
    const { target, source, present, store, scratch, rollback } = this.context;
    const base = path && `${path}/`;
    const changes = path ? target.nested?.find(([other]) => other === path)?.[1] : target;
    const restore: GitRestore = {
      folder: join(this.folder, path),
      store: path ? store.forNested(path) : store,
      scratch,
      rollback,
      report: { warnings: [], missingCommits: [] },
      present: path ? present?.nested?.find((one) => one.path === path)?.git : present?.git,
      skipped: source.index.skipped.flatMap((file) => (file.path.startsWith(base) ? file.path.slice(base.length) : [])),
      source: path ? undefined : source.repository,
      takeBack: target.lastSaved !== undefined ? changedRefsOf(changes ?? {}) : undefined,
      linked,
    };
    return { path, state, restore };
  }

  /** For `undo`: removes the repositories that a restore created, unless they have been used since. */
  private async removeAdded(): Promise<void> {
    const { target, report, rollback } = this.context;
    const unused: string[] = [];
    for (const [path, { addedRepository }] of [...(target.nested ?? []).toReversed(), ["", target] as const]) {
      const folder = join(this.folder, path);
      const isWanted = this.repositories.some((one) => one.path === path);
      if (!addedRepository || isWanted || !hasRepository(folder)) continue;
      if ((await fingerprintOf(folder)) === addedRepository) unused.push(path);
      else report.warnings.push(`its repository has been used since the restore, so ${join(path, ".git")} stays`);
    }
    for (const path of unused) {
      const { own, common } = gitFoldersOf(join(this.folder, path));
      for (const removed of [join(this.folder, path, ".git"), ...(own === common ? [] : [own])]) {
        rollback.protect(removed);
        rmSync(removed, { recursive: true });
      }
      removeEmptyParents(this.folder, join(path, ".git"));
    }
  }

  /** Makes a repository's folder, which may have no files. Returns false if a file or a symlink is in the way. */
  private makeFolder(path: string): boolean {
    const isFree = (above: string): boolean => statIfPresent(join(this.folder, above))?.isDirectory() ?? true;
    if (!foldersAbove(`${path}/`).every(isFree)) return false;
    mkdirSync(join(this.folder, path), { recursive: true });
    return true;
  }

  /** Writes the files that make a folder a linked worktree. `git worktree add` refuses a folder that has files. */
  private linkWorktree(folder: string, { branch, commit }: GitState): void {
    const worktrees = join(gitFoldersOf(this.folder).common, "worktrees");
    const entry = join(folder, ".git");
    // A worktree whose folder was deleted is still registered, and still has its branch checked out.
    const registered = namesIn(worktrees).find((name) => readText(join(worktrees, name, "gitdir"))?.trim() === entry);
    const own = join(worktrees, registered ?? `${basename(folder).replace(/\W/g, "-")}-${hashOf(folder).slice(0, 8)}`);
    for (const path of [own, entry]) this.context.rollback.protect(path);
    mkdirSync(own, { recursive: true });
    if (!registered) writeFileSync(join(own, "HEAD"), `${commit ?? `ref: ${BRANCHES}${branch}`}\n`);
    writeFileSync(join(own, "commondir"), "../..\n");
    writeFileSync(join(own, "gitdir"), `${entry}\n`);
    writeFileSync(entry, `gitdir: ${own}\n`);
  }
}

function changedRefsOf({ changedRefs = [], moveBack, addedBranches = [] }: GitChanges): ChangedRef[] {
  const moved = moveBack ? [[BRANCHES + moveBack.name, moveBack.from, moveBack.to] satisfies ChangedRef] : [];
  return [...changedRefs, ...moved, ...addedBranches.map(([name, to]): ChangedRef => [BRANCHES + name, "", to])];
}
