import { mkdirSync } from "node:fs";
import { join } from "node:path";
import type { Cairn, Checkpoint, Volume } from "../../../client/index.js";
import { formatWorkspaceIndex, parseOwnWorkspaceIndex } from "../../../formats/workspace/index-file.js";
import { workspacePathFault } from "../../../formats/workspace/paths.js";
import { layOutWorkspace } from "../../../formats/workspace/tar-layout.js";
import type { WorkspaceEntry, WorkspaceFile, WorkspaceIndex } from "../../../formats/workspace/types.js";
import { quote } from "../../../protocol/errors.js";
import { foldersAbove, hashOf } from "../../base/disk.js";
import { CliError } from "../../base/errors.js";
import type { Progress } from "../../base/reporter.js";
import { SKIP_NOTHING, uploadRulesOf } from "../capture/rules.js";
import { scanFiles } from "../capture/scan.js";
import { createRepository, fetchFrom, KEPT_REFS } from "../git/fetch.js";
import { findCommit, git, withoutCredentials } from "../git/run.js";
import type { LocalStore } from "../local/store.js";
import { downloadFiles, downloadPacks, downloadPart } from "../stored/download.js";
import { openVolume } from "../stored/volume.js";
import type { LocalCopy } from "./local-copy.js";

/** Where the files of a restore come from. */
export interface Source {
  index: WorkspaceIndex;
  indexBytes: Uint8Array;
  /** Brings these files into the store, verified. */
  fetchFiles(files: WorkspaceFile[]): Promise<void>;
  fetchPacks?(): Promise<unknown>;
  /** A repository that already has the commit, in the scratch folder. */
  repository?: string;
}

/** The usual source: the volume's tar in the checkpoint. */
export async function tarSource(
  cairn: Cairn,
  checkpoint: Checkpoint,
  name: string,
  store: LocalStore,
  progress?: Progress,
): Promise<Source> {
  const volume = await openVolume(cairn, checkpoint, name, store);
  return {
    ...volume,
    fetchFiles: (files) => downloadFiles(cairn, volume, files, store, progress),
    fetchPacks: () => downloadPacks(cairn, volume, store, progress),
  };
}

/**
 * The source for a volume that has no files in the checkpoint and only names a commit on a remote, as the vm0 webhook
 * saves it.
 */
export async function commitSource(
  { snapshot }: Volume,
  url: string | undefined,
  store: LocalStore,
  scratch: string,
): Promise<Source> {
  const branch = snapshot?.branch || undefined;
  const wanted = snapshot?.commitId || (branch && `refs/remotes/origin/${branch}`);
  if (!wanted) throw new CliError("NOT_FOUND", "The checkpoint has neither its files nor a commit");
  if (!url)
    throw new CliError("USAGE", "The checkpoint names a commit but no remote", "Give it with --remote NAME=URL.");
  const remote = { name: "origin", url };
  const [repository, files] = [join(scratch, "repository"), join(scratch, "files")];
  for (const folder of [repository, files]) mkdirSync(folder);

  const failure = await createRepository(repository, { remote, commit: snapshot?.commitId });
  if (failure)
    throw new CliError(
      "UNAVAILABLE",
      `Its files are only on ${withoutCredentials(url)}, which is out of reach: ${failure}`,
    );
  if (/^[0-9a-f]{40,64}$/.test(wanted) && !(await findCommit(repository, wanted))) {
    await fetchFrom(repository, remote.name, [`${wanted}:${KEPT_REFS}${wanted}`]);
  }
  const commit = await findCommit(repository, wanted);
  if (!commit) throw new CliError("NOT_FOUND", `${withoutCredentials(url)} has no commit ${quote(wanted)}`);

  const env = { GIT_INDEX_FILE: join(scratch, "index"), GIT_WORK_TREE: files };
  await git(repository, ["read-tree", "-u", "--reset", commit], { env });
  const paths = (await git(repository, ["ls-files", "-z"], { env })).split("\0").filter(Boolean);
  const { entries, skipped } = await scanFiles(files, paths, store, await uploadRulesOf(files, SKIP_NOTHING));
  const upstream = branch && (await findCommit(repository, `refs/remotes/origin/${branch}`)) && branch;
  return {
    ...localSource(layOutWorkspace({ git: { branch, commit, remote, upstream }, skipped }, entries)),
    repository,
  };
}

/**
 * The source for `--out`: parts of the checkpoint, each as a file that only its owner can read. `paths` is by part
 * name.
 */
export async function partsSource(
  cairn: Cairn,
  checkpoint: Checkpoint,
  paths: ReadonlyMap<string, string>,
  store: LocalStore,
  progress?: Progress,
): Promise<Source> {
  const entries: WorkspaceEntry[] = [];
  for (const [name, part] of Object.entries(checkpoint.parts)) {
    const path = paths.get(name);
    if (path === undefined) continue;
    const fault = workspacePathFault(path);
    if (fault)
      throw new CliError("USAGE", `The part ${quote(name)} cannot be written to ${quote(path)}, which ${fault}`);
    entries.push({ path, mode: 0o600, ...(await downloadPart(cairn, checkpoint.id, name, part, store, progress)) });
  }
  return localSource(
    layOutWorkspace(
      { skipped: [] },
      entries.sort((a, b) => (a.path < b.path ? -1 : 1)),
    ),
  );
}

/**
 * Chooses a file's path for each part. It is the part's name, or if that is not a usable path, a safe name with a hash
 * added.
 */
export function pathsOfParts(names: string[]): Map<string, string> {
  const fits = (name: string): boolean =>
    !workspacePathFault(name) &&
    !name.includes("\\") &&
    name.split("/").every((segment) => Buffer.byteLength(segment) <= 255) &&
    !foldersAbove(name).some((above) => names.includes(above));
  const safeName = (name: string): string =>
    `${name.replace(/[^\w-]+/g, "_").slice(0, 100)}-${hashOf(name).slice(0, 8)}`;
  return new Map(names.map((name) => [name, fits(name) ? name : safeName(name)]));
}

/** The source for `undo` of files that were copied on this machine. */
export function copySource({ index }: LocalCopy, store: LocalStore): Source {
  return localSource(parseOwnWorkspaceIndex(store.read(index)));
}

/** The source for `undo` of a restore into an empty folder. */
export const emptySource = (): Source => localSource(layOutWorkspace({ skipped: [] }, []));

function localSource(index: WorkspaceIndex): Source {
  return { index, indexBytes: Buffer.from(formatWorkspaceIndex(index)), fetchFiles: async () => {} };
}
