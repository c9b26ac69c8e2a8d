// Decides which folders a restore writes into. `restore`, `prev`, `next` and `resume` share these rules.
import { dirname, join } from "node:path";
import type { Checkpoint } from "../../client/index.js";
import { workspacePathFault } from "../../formats/workspace/paths.js";
import { quote } from "../../protocol/errors.js";
import { isEmptyOrAbsent, realPath } from "../base/disk.js";
import { CliError } from "../base/errors.js";
import { isHomeOrAbove, reachesHomeUnnamed } from "../base/home.js";
import type { Reporter } from "../base/reporter.js";
import { hasRepository } from "../workspace/capture/listing.js";
import {
  type FolderArgument,
  nameForRestore,
  remotesFor,
  restorableVolumes,
} from "../workspace/capture/volume-names.js";
import { lastSavedAt, sessionsOf } from "../workspace/local/last-saved.js";
import type { RestoreTarget } from "../workspace/restore/target.js";

export interface WorkspaceRequest {
  workspace?: FolderArgument[];
  remote?: [string, string][];
  force?: boolean;
}

/** Whether the user wrote this folder's path, and did not reach the home folder through `.`, `..` or a symlink. */
export const isNamedOutright = (given: string | undefined): boolean =>
  given !== undefined && !reachesHomeUnnamed(given);

/** A target for each `--workspace`, or without any for the current folder. */
export function workspaceTargets(
  reporter: Reporter,
  checkpoint: Checkpoint,
  { workspace, remote, force }: WorkspaceRequest,
): RestoreTarget[] {
  if (force && !workspace) throw new CliError("USAGE", "--force needs a folder", "Name it with --workspace DIR.");
  const remotes = remotesFor(checkpoint, remote);
  const volumes = restorableVolumes(checkpoint);
  const folders = workspace ?? defaultFolders(volumes, checkpoint.session);
  const targets = nameForRestore(folders, checkpoint).map((volume, at) => ({
    ...volume,
    remote: remotes.get(volume.name),
    namedOutright: isNamedOutright(folders[at]?.given),
    force,
  }));
  for (const name of volumes.filter((name) => !targets.some((target) => target.name === name))) {
    reporter.warn(`the volume ${quote(name)} is not restored: that needs --workspace ${name}=DIR`);
  }
  return targets;
}

/** The nearest folder, from `start` upwards, that is a repository or was saved or restored. Never the home folder. */
export function workspaceAround(start: string): string {
  for (let folder = start; !isHomeOrAbove(folder); folder = dirname(folder)) {
    if (lastSavedAt(folder) || hasRepository(folder)) return folder;
  }
  return start;
}

/** The current folder or, if that is not empty and lies in a workspace of the session, that workspace. */
export function currentFolder(session: string): string {
  const here = realPath(".");
  const around = workspaceAround(here);
  return !isEmptyOrAbsent(here) && sessionsOf(lastSavedAt(around)).includes(session) ? around : here;
}

/** The current folder. If that is empty and there are several volumes, each gets a folder of its name in it. */
function defaultFolders(volumes: string[], session: string): FolderArgument[] {
  const here = currentFolder(session);
  if (volumes.length === 0) return [];
  if (volumes.length === 1 || !isEmptyOrAbsent(here)) return [{ folder: here }];
  const unusable = volumes.find((name) => name.includes("/") || workspacePathFault(name));
  if (unusable === undefined) return volumes.map((name) => ({ name, folder: join(here, name) }));
  throw new CliError("USAGE", `The volume ${quote(unusable)} cannot be a folder's name`, "Use --workspace NAME=DIR.");
}
