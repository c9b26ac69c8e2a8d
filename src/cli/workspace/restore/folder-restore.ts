import { readdirSync, rmSync } from "node:fs";
import { join } from "node:path";
import type { Cairn, Checkpoint } from "../../../client/index.js";
import { workspaceVolumes } from "../../../formats/workspace/parts.js";
import type { GitState, SkippedFile, WorkspaceFile } from "../../../formats/workspace/types.js";
import { quote } from "../../../protocol/errors.js";
import { RESTORE_TEMP_NAME, realPath, statIfPresent } from "../../base/disk.js";
import { CliError } from "../../base/errors.js";
import type { Progress } from "../../base/reporter.js";
import { hasSecretName } from "../../secrets/files.js";
import {
  type Capture,
  captureWorkspace,
  indexOfCapture,
  listingOfCapture,
  releaseCapture,
  type VolumeFolder,
} from "../capture/capture.js";
import { listReplaceable, rememberFormerlyIgnored } from "../capture/formerly-ignored.js";
import { parsePatterns } from "../capture/ignore-rules.js";
import { hasRepository, type Listing } from "../capture/listing.js";
import { type ScanRules, SKIP_NOTHING } from "../capture/rules.js";
import { createRepository, obtainCommit, withoutWithheld } from "../git/fetch.js";
import { absoluteRemote, GitError, tryGit } from "../git/run.js";
import { readHead } from "../git/state.js";
import { rememberPacks } from "../git/unpushed.js";
import { setLastSaved } from "../local/last-saved.js";
import { LocalStore } from "../local/store.js";
import { applyPlan } from "./apply.js";
import { type FilePlan, ignoreFilesOf, type KeptFile, planFiles } from "./plan.js";
import {
  addBranches,
  checkHeadCanMove,
  checkOutSkippedPaths,
  installRepository,
  type MovedBranch,
  moveBack,
  moveHead,
} from "./repository.js";
import { commitSource, partsSource, type Source, tarSource } from "./sources.js";

/** A folder to restore a volume into. */
export interface RestoreTarget extends VolumeFolder {
  /** Used in place of the remote that the checkpoint records, if it records one. */
  remote?: string;
  /** Restores only these paths, and does not touch git. */
  only?: string[];
  /**
   * Restores parts instead of a volume, and maps each part's name to its path in the folder. `name` is then the volume
   * under which the safety checkpoint stores the files that they replace.
   */
  parts?: ReadonlyMap<string, string>;
  /** For `undo`: a branch that the restore moved, and that is to be moved back. */
  moveBack?: MovedBranch;
}

export interface RestoreReport extends VolumeFolder {
  written: string[];
  removed: string[];
  /** Paths where the folder still differs from the checkpoint. */
  kept: KeptFile[];
  /** What the checkpoint had left out. */
  skipped: SkippedFile[];
  /** The repository's branch and commit after the restore. Absent if only files were restored. */
  git?: Pick<GitState, "branch" | "commit">;
  moved?: MovedBranch;
  warnings: string[];
}

export interface PlanRules extends ScanRules {
  /**
   * The absolute paths that other targets of the same restore write, as when `--out` lies inside the workspace. This
   * folder's restore leaves them alone.
   */
  writtenByOthers: ReadonlySet<string>;
}

/**
 * The restore of one folder, in steps: `plan`, `download`, `fetchCommit`, `apply` and `close`. Only `apply` changes the
 * folder's files, its branches or HEAD.
 */
export class FolderRestore {
  readonly report: RestoreReport;
  /**
   * A capture of the folder before the restore, which must be saved before `apply`. Undefined if nothing in it can be
   * lost.
   */
  safetyCapture: Capture | undefined;
  private readonly target: RestoreTarget;
  private readonly folder: string;
  private readonly store: LocalStore;
  private readonly scratch: string;
  private readonly cleanUps: (() => void)[] = [];
  private planned: { source: Source; plan: FilePlan; digest: string; listing?: Listing } | undefined;
  /**
   * The git state to restore. If the folder has no repository, `built` is the scratch folder in which one was made for
   * it.
   */
  private repository: { state: GitState; built?: string } | undefined;

  constructor(target: RestoreTarget) {
    this.target = { ...target, remote: target.remote && absoluteRemote(target.remote, ".") };
    this.folder = realPath(target.folder);
    if (statIfPresent(this.folder)?.isDirectory() === false)
      throw new CliError("USAGE", `${quote(target.folder)} is not a folder`);
    this.store = new LocalStore(this.folder);
    this.scratch = this.store.makeScratchFolder();
    this.report = {
      name: target.name,
      folder: this.folder,
      written: [],
      removed: [],
      kept: [],
      skipped: [],
      warnings: [],
    };
  }

  async plan(cairn: Cairn, checkpoint: Checkpoint, rules: PlanRules, progress?: Progress): Promise<void> {
    const { folder, store, target } = this;
    const source = await this.open(cairn, checkpoint, progress);
    const digest = store.put([source.indexBytes]).sha256;
    const hold = store.retain(digest);
    this.cleanUps.push(() => store.removeJson(hold));

    const only = target.parts ? [...target.parts.values()] : target.only;
    const present = await this.capture(rules, only);
    const listing = present && (await listingOfCapture(present));
    const before = present && indexOfCapture(present);
    const isOurs = ({ path }: WorkspaceFile): boolean =>
      only?.includes(path) ?? !rules.writtenByOthers.has(`${folder}/${path}`);
    const wanted = { ...source.index, files: source.index.files.filter(isOurs) };
    await source.fetchFiles(ignoreFilesOf(wanted));
    const plan = await planFiles(
      folder,
      before?.files.filter(isOurs) ?? [],
      listing?.paths ?? new Map(),
      wanted,
      store,
    );
    const destroys =
      plan.remove.length > 0 || plan.write.some(({ file, replaces }) => replaces && replaces.sha256 !== file.sha256);
    if (!only || destroys) this.safetyCapture = present;

    const state = only ? undefined : source.index.git;
    if (state && before?.git && (before.git.commit !== state.commit || before.git.branch !== state.branch)) {
      await checkHeadCanMove(folder, state);
    }
    this.planned = { source, plan, digest, listing };
    Object.assign(this.report, {
      written: plan.write.map(({ file }) => file.path),
      removed: plan.remove.map(({ path }) => path),
      kept: plan.kept,
      skipped: source.index.skipped,
      git: state && { branch: state.branch, commit: state.commit },
    });
  }

  async download(): Promise<void> {
    await this.planned?.source.fetchFiles(this.planned.plan.write.map(({ file }) => file));
    await this.planned?.source.fetchPacks?.();
  }

  /** Gets the commit into the repository. If that fails, it adds a warning, and only the files are restored. */
  async fetchCommit(): Promise<void> {
    const recorded = this.report.git && this.planned?.source.index.git;
    if (!recorded) return;
    const url = this.target.remote;
    const state = url ? { ...recorded, remote: { name: recorded.remote?.name ?? "origin", url } } : recorded;
    let failure: string | undefined;
    try {
      failure = await (hasRepository(this.folder) ? this.fetchIntoFolder(state) : this.buildRepository(state));
    } catch (error) {
      if (!(error instanceof GitError)) throw error;
      failure = error.reason;
    }
    if (failure === undefined) return;
    this.report.git = undefined;
    const cause = state.remote ? "the remote is out of reach, or lacks the commit" : "the commit could not be had";
    this.report.warnings.push(`only the files were restored, not the git state: ${cause} (${failure})`);
  }

  async apply(session: string): Promise<void> {
    if (!this.planned) return;
    const { folder, store, report, target, repository } = this;
    const { source, plan, digest, listing } = this.planned;
    const whole = !target.parts && !target.only;
    if (whole && listing) rememberFormerlyIgnored(store, listing, report.written, report.removed);
    if (whole && statIfPresent(join(folder, RESTORE_TEMP_NAME)))
      rmSync(join(folder, RESTORE_TEMP_NAME), { recursive: true });
    const left = applyPlan(folder, plan, store);
    const isDone = (path: string): boolean => !left.some((file) => file.path === path);
    Object.assign(report, {
      written: report.written.filter(isDone),
      removed: report.removed.filter(isDone),
      kept: [...plan.kept, ...left],
    });

    if (repository) {
      if (repository.built) installRepository(repository.built, folder);
      else report.moved = await moveHead(folder, repository.state, report.warnings);
      report.git = await readHead(folder);
      if (target.moveBack) await moveBack(folder, target.moveBack);
      if (repository.state.unpushed) rememberPacks(store, repository.state.unpushed);
      await checkOutSkippedPaths(folder, source.index);
    }
    if (whole) setLastSaved(store, { session, volume: target.name, index: digest });
  }

  close(): void {
    for (const cleanUp of this.cleanUps) cleanUp();
    rmSync(this.scratch, { recursive: true, force: true });
    this.store.removeUnused();
  }

  private open(cairn: Cairn, checkpoint: Checkpoint, progress?: Progress): Promise<Source> {
    const { name, parts, remote } = this.target;
    if (parts) return partsSource(cairn, checkpoint, parts, this.store, progress);
    const volume = checkpoint.volumes.find((volume) => volume.name === name);
    if (volume && !workspaceVolumes(checkpoint).includes(name))
      return commitSource(volume, remote ?? volume.remote, this.store, this.scratch);
    return tarSource(cairn, checkpoint, name, this.store, progress);
  }

  private async capture(rules: PlanRules, only: string[] | undefined): Promise<Capture | undefined> {
    if (!statIfPresent(this.folder) || readdirSync(this.folder).length === 0) return undefined;
    // When only some paths are replaced, they are captured whatever their content, since an old transcript may quote a
    // secret. Files with a secret's name are still left out, so that restoring a part called `.env` does not upload the
    // user's own.
    const named = async (): Promise<Listing> => {
      const allowed = await parsePatterns(rules.allowSecrets ?? []);
      const paths = only?.filter((path) => !hasSecretName(path) || allowed.ignores(path));
      return { paths: new Map(paths?.map((path) => [path, true])), nested: [], skipped: [] };
    };
    const options = only
      ? { ...SKIP_NOTHING, list: named, filesOnly: true }
      : { ...rules, list: () => listReplaceable(this.folder, this.store) };
    const capture = await captureWorkspace({ name: this.target.name, folder: this.folder }, options);
    this.cleanUps.push(() => releaseCapture(capture));
    return capture;
  }

  private async stateToRestore(repository: string, recorded: GitState): Promise<GitState> {
    const { state, missing } = await withoutWithheld(repository, recorded);
    if (missing) this.report.warnings.push(missing);
    return state;
  }

  private async fetchIntoFolder(recorded: GitState): Promise<string | undefined> {
    const state = await this.stateToRestore(this.folder, recorded);
    const { remote } = state;
    // The folder's own remote is tried before the recorded address, because it may have credentials that the address
    // lacks.
    const own = remote && (await tryGit(this.folder, ["config", `remote.${remote.name}.url`])) && remote.name;
    const sources = [this.planned?.source.repository, own, remote?.url].flatMap((source) => source || []);
    const failure = await obtainCommit(this.folder, state, this.store, sources);
    if (failure === undefined) this.repository = { state };
    return failure;
  }

  private async buildRepository(recorded: GitState): Promise<string | undefined> {
    const ready = this.planned?.source.repository;
    const built = ready ?? this.scratch;
    const unreachable = ready ? undefined : await createRepository(built, recorded);
    const state = await this.stateToRestore(built, recorded);
    const failure = await obtainCommit(
      built,
      state,
      this.store,
      state.remote && !unreachable ? [state.remote.name] : [],
    );
    if (failure !== undefined) return unreachable ?? failure;
    if (unreachable)
      this.report.warnings.push(`the remote is out of reach, so its branches are missing (${unreachable})`);
    await moveHead(built, state, this.report.warnings);
    await addBranches(built, state);
    this.repository = { state, built };
    return undefined;
  }
}
