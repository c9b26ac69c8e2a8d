import { mkdirSync, rmdirSync, rmSync } from "node:fs";
import { join } from "node:path";
import type { Cairn, Checkpoint } from "../../../client/index.js";
import { shellWord } from "../../../formats/text/shell.js";
import { workspaceVolumes } from "../../../formats/workspace/parts.js";
import type { WorkspaceFile, WorkspaceIndex } from "../../../formats/workspace/types.js";
import { quote } from "../../../protocol/errors.js";
import { isEmptyOrAbsent, RESTORE_TEMP_NAME, realPath, statIfPresent } from "../../base/disk.js";
import { CliError } from "../../base/errors.js";
import { isHomeOrAbove } from "../../base/home.js";
import type { Progress } from "../../base/reporter.js";
import {
  type Capture,
  captureWorkspace,
  indexOfCapture,
  listingOfCapture,
  releaseCapture,
} from "../capture/capture.js";
import { listReplaceable, rememberFormerlyIgnored } from "../capture/formerly-ignored.js";
import type { Listing } from "../capture/listing.js";
import type { ScanRules } from "../capture/rules.js";
import { readUnplaced, setUnplaced } from "../capture/unplaced.js";
import { absoluteRemote } from "../git/run.js";
import { originOf, putBackLastSaved, readLastSaved, setLastSaved } from "../local/last-saved.js";
import { readLook, setLook } from "../local/look.js";
import { LocalStore } from "../local/store.js";
import { applyPlan, takeBackPlan } from "./apply.js";
import { copyIntoStore, keepCopy } from "./local-copy.js";
import { findMissingPaths } from "./missing.js";
import { type FilePlan, ignoreFilesOf, planFiles } from "./plan.js";
import { isRelated } from "./related.js";
import { newerRepositories, RepositoriesRestore } from "./repositories.js";
import { Rollback } from "./rollback.js";
import { commitSource, copySource, emptySource, partsSource, type Source, tarSource } from "./sources.js";
import { type GitChanges, pathsOfTarget, type RestoreReport, type RestoreTarget } from "./target.js";

export interface PlanRules extends ScanRules {
  /**
   * The absolute paths that other targets of the same restore write, as when `--out` lies inside the workspace. This
   * folder's restore leaves them alone.
   */
  writtenByOthers: ReadonlySet<string>;
}

interface Planned {
  checkpoint: Checkpoint;
  source: Source;
  /** The hash of the source's index. */
  digest: string;
  plan: FilePlan;
  /** What the restore may replace or remove. Absent if the folder is empty. */
  present?: WorkspaceIndex;
  listing?: Listing;
  /** Absent if only some paths are restored. */
  repositories?: RepositoriesRestore;
}

/**
 * The restore of one folder, in steps: `plan`, `download`, `fetchCommit`, `undoTarget`, `apply` and `close`. Only `apply`
 * changes the folder's files, its branches or HEAD.
 */
export class FolderRestore {
  readonly report: RestoreReport;
  /** A capture of a workspace before the restore, which must be saved before `apply`. Undefined if it is empty. */
  safetyCapture: Capture | undefined;
  gitChanges: GitChanges = {};
  /** Takes back what `apply` has done. */
  readonly rollback: Rollback;
  private readonly target: RestoreTarget;
  private readonly only: string[] | undefined;
  private readonly folder: string;
  private readonly store: LocalStore;
  private readonly scratch: string;
  private readonly cleanUps: (() => void)[] = [];
  private planned!: Planned;

  constructor(target: RestoreTarget) {
    this.target = { ...target, remote: target.remote && absoluteRemote(target.remote, ".") };
    this.only = pathsOfTarget(target);
    this.folder = realPath(target.folder);
    if (statIfPresent(this.folder)?.isDirectory() === false)
      throw new CliError("USAGE", `${quote(target.folder)} is not a folder`);
    if (isHomeOrAbove(this.folder) && !target.namedOutright) {
      const option = target.parts ? "--out" : "--workspace";
      const hint = `Nothing was changed. Give another folder with ${option} DIR, or spell this one out: ${option} ${shellWord(this.folder)}`;
      throw new CliError("USAGE", `${this.folder} is your home folder, or contains it`, hint);
    }
    this.store = new LocalStore(this.folder);
    this.scratch = this.store.makeScratchFolder();
    this.rollback = new Rollback(this.scratch);
    this.report = {
      name: target.name,
      folder: this.folder,
      written: [],
      removed: [],
      kept: [],
      skipped: [],
      missing: [],
      missingCommits: [],
      keptLocally: [],
      warnings: [],
    };
  }

  async plan(cairn: Cairn, checkpoint: Checkpoint, rules: PlanRules, progress?: Progress): Promise<void> {
    const { folder, store, only } = this;
    const source = await this.open(cairn, checkpoint, progress);
    const digest = store.put([source.indexBytes]).sha256;
    const hold = store.retain(digest);
    this.cleanUps.push(() => store.removeJson(hold));

    const capture = only ? undefined : await this.capture(rules);
    const listing = capture && (await listingOfCapture(capture));
    const present = only ? copyIntoStore(store, only) : capture && indexOfCapture(capture);
    const newer = present ? newerRepositories(present, source.index, this.target) : [];
    const isOurs = ({ path }: WorkspaceFile): boolean =>
      only?.includes(path) ?? !rules.writtenByOthers.has(`${folder}/${path}`);
    const files = present?.files.filter(isOurs) ?? [];
    if (present && !only) await this.checkRelated(checkpoint, source, { ...present, files });

    const wanted = { ...source.index, files: source.index.files.filter(isOurs) };
    await source.fetchFiles(ignoreFilesOf(wanted));
    const tracked = listing?.paths ?? new Map(only?.map((path) => [path, true]));
    const replaceable = files.filter(({ path }) => !newer.some((top) => path.startsWith(`${top}/`)));
    const plan = await planFiles(folder, replaceable, tracked, wanted, store);
    const state = only ? undefined : source.index.git;
    const { target, scratch, rollback, report } = this;
    const context = { target, source, present, store, scratch, rollback, report };
    const repositories = only ? undefined : new RepositoriesRestore(context);
    await repositories?.check();
    for (const path of newer)
      report.warnings.push(`${path} is a repository or worktree that the checkpoint lacks, so it stays`);
    this.planned = { checkpoint, source, digest, plan, present, listing, repositories };
    const destroyed = [...plan.remove, ...plan.write.flatMap(({ replaces }) => replaces ?? [])];
    Object.assign(this.report, {
      written: plan.write.map(({ file }) => file.path),
      removed: plan.remove.map(({ path }) => path),
      kept: plan.kept,
      skipped: source.index.skipped,
      missing: only ? [] : findMissingPaths(store, source.index),
      keptLocally: only ? destroyed.map(({ path }) => path) : [],
      git: state && { branch: state.branch, commit: state.commit },
    });
  }

  /** Downloads the files to write, and also those that cannot be placed, since later saves are to keep them. */
  async download(): Promise<void> {
    const { source, plan } = this.planned;
    const needed = new Set([...plan.write.map(({ file }) => file), ...plan.kept].map(({ path }) => path));
    await source.fetchFiles(source.index.files.filter(({ path }) => needed.has(path)));
    await source.fetchPacks?.();
  }

  async fetchCommit(): Promise<void> {
    await this.planned.repositories?.fetch();
  }

  /** The target that takes this restore back. It describes the folder as it is, so call it before `apply`. */
  undoTarget(): RestoreTarget {
    const { folder, store, only } = this;
    const { present, checkpoint } = this.planned;
    const { name, namedOutright } = this.target;
    const was = !statIfPresent(folder) ? "absent" : present ? undefined : "empty";
    const common = { name, folder, namedOutright, was, look: readLook(folder, checkpoint.session) } as const;
    if (only && present) return { ...common, only, copy: keepCopy(store, present) };
    return { ...common, lastSaved: readLastSaved(store) ?? null };
  }

  async apply(): Promise<void> {
    const { folder, store, report, target, only } = this;
    const { checkpoint, source, digest, plan, listing, repositories } = this.planned;
    const [look, lastSaved, existed] = [
      readLook(folder, checkpoint.session),
      readLastSaved(store),
      statIfPresent(folder),
    ];
    this.rollback.add(() => {
      takeBackPlan(folder, plan, store);
      setLook(folder, checkpoint.session, look);
      putBackLastSaved(store, lastSaved);
      if (!existed && isEmptyOrAbsent(folder)) rmdirSync(folder);
    });
    if (listing) rememberFormerlyIgnored(store, listing, report.written, report.removed);
    if (!only && statIfPresent(join(folder, RESTORE_TEMP_NAME)))
      rmSync(join(folder, RESTORE_TEMP_NAME), { recursive: true });
    // The folder is recorded as the session's before its files change, so that a killed restore can be run again. The
    // look comes first, or a kill in between would make it the session's own.
    if (!only || target.look || !readLastSaved(store)) setLook(folder, checkpoint.session, target.look);
    const origin = originOf(this.savedFrom(checkpoint) ?? folder);
    const restored = { session: checkpoint.session, volume: target.name, index: digest, origin };
    if (!only) {
      mkdirSync(folder, { recursive: true });
      setLastSaved(store, restored);
    }
    const left = applyPlan(folder, plan, store);
    const isDone = (path: string): boolean => !left.some((file) => file.path === path);
    Object.assign(report, {
      written: report.written.filter(isDone),
      removed: report.removed.filter(isDone),
      kept: [...plan.kept, ...left],
    });

    if (repositories) {
      this.gitChanges = await repositories.apply();
      const unplaced = readUnplaced(store) ?? { index: digest, paths: [], commits: false };
      this.rollback.add(() => setUnplaced(store, unplaced));
      report.missing = findMissingPaths(store, source.index);
      const paths = report.kept.filter(({ reason }) => reason !== "not-covered").map(({ path }) => path);
      setUnplaced(store, { index: digest, paths, commits: report.missingCommits.length > 0 });
      if (target.lastSaved !== undefined) putBackLastSaved(store, target.lastSaved ?? undefined);
      else setLastSaved(store, { ...restored, gitAsRestored: await repositories.fingerprint() });
    }
    if (target.was === "absent" && isEmptyOrAbsent(folder) && folder !== realPath(".")) rmdirSync(folder);
  }

  close(): void {
    for (const cleanUp of this.cleanUps) cleanUp();
    rmSync(this.scratch, { recursive: true, force: true });
    this.store.removeUnused();
  }

  private async open(cairn: Cairn, checkpoint: Checkpoint, progress?: Progress): Promise<Source> {
    const { name, parts, remote, copy, was } = this.target;
    if (copy) return copySource(copy, this.store);
    if (was) return emptySource();
    if (parts) return partsSource(cairn, checkpoint, parts, this.store, progress);
    const volume = checkpoint.volumes.find((volume) => volume.name === name);
    if (volume && !workspaceVolumes(checkpoint).includes(name))
      return commitSource(volume, remote ?? volume.remote, this.store, this.scratch);
    return tarSource(cairn, checkpoint, name, this.store, progress);
  }

  private async capture(rules: PlanRules): Promise<Capture | undefined> {
    if (isEmptyOrAbsent(this.folder)) return undefined;
    const list = (): Promise<Listing> => listReplaceable(this.folder, this.store);
    const capture = await captureWorkspace({ name: this.target.name, folder: this.folder }, { ...rules, list });
    this.cleanUps.push(() => releaseCapture(capture));
    this.safetyCapture = capture;
    return capture;
  }

  private async checkRelated(checkpoint: Checkpoint, source: Source, present: WorkspaceIndex): Promise<void> {
    const { store, scratch, folder } = this;
    const comparison = { store, scratch, present, source, session: checkpoint.session };
    if (this.target.force || (await isRelated({ ...comparison, savedFrom: this.savedFrom(checkpoint) }))) return;
    const what = present.git?.commit ? "a repository that has" : "files that have";
    const hint =
      "Nothing was changed or uploaded. Give an empty folder with --workspace DIR, or leave the files out with " +
      "--conversation-only. To upload this folder's files as a safety checkpoint and replace them, name it with " +
      "--workspace and add --force.";
    throw new CliError("USAGE", `${folder} holds ${what} nothing to do with the checkpoint`, hint);
  }

  private savedFrom({ volumes }: Checkpoint): string | undefined {
    return this.target.was ? undefined : volumes.find(({ name }) => name === this.target.name)?.mountPath;
  }
}
