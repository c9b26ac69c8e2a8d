import { basename } from "node:path";
import type { Checkpoint } from "../../../client/index.js";
import { shellWord } from "../../../formats/text/shell.js";
import { workspacePartNames, workspaceVolumes } from "../../../formats/workspace/parts.js";
import { quote } from "../../../protocol/errors.js";
import { LIMITS } from "../../../protocol/limits.js";
import { CliError } from "../../base/errors.js";
import { reachesHomeUnnamed } from "../../base/home.js";
import { lastSavedVolume } from "../local/last-saved.js";
import { DEFAULT_VOLUME, type VolumeFolder } from "./capture.js";

/** The value of one `--workspace [NAME=]DIR`. */
export interface FolderArgument {
  name?: string;
  folder: string;
  /** The folder as the user wrote it. */
  given?: string;
}

/** The volumes that a checkpoint can restore: those with files, and those that name a commit. */
export function restorableVolumes(checkpoint: Checkpoint): string[] {
  const committed = checkpoint.volumes.filter(({ snapshot }) => snapshot).map(({ name }) => name);
  return [...new Set([...workspaceVolumes(checkpoint), ...committed])];
}

/**
 * Gives each folder of a save its volume's name: the one that was given, else the one that it already has in the
 * session. Otherwise a single folder is called `workspace`, and several are called by their own names.
 */
export function nameForSave(folders: FolderArgument[], session: string, base: Checkpoint | undefined): VolumeFolder[] {
  return checkVolumeNames(
    folders.map(({ name, folder, given = folder }) => {
      if (reachesHomeUnnamed(given)) {
        const hint = `Name a project's folder. To save all of this one, write its path out: --workspace ${shellWord(folder)}`;
        throw new CliError("USAGE", `${quote(given)} is your home folder, or holds it`, hint);
      }
      const known =
        lastSavedVolume(folder, session) ?? base?.volumes.find(({ mountPath }) => mountPath === folder)?.name;
      return { folder, name: name ?? known ?? (folders.length === 1 ? DEFAULT_VOLUME : basename(folder)) };
    }),
  );
}

export function nameForRestore(folders: FolderArgument[], checkpoint: Checkpoint): VolumeFolder[] {
  const volumes = restorableVolumes(checkpoint);
  return checkVolumeNames(
    folders.map(({ name: given, folder }) => {
      const guesses = [
        lastSavedVolume(folder, checkpoint.session),
        checkpoint.volumes.find(({ mountPath }) => mountPath === folder)?.name,
        basename(folder),
        ...(folders.length > 1 ? [] : [volumes.length === 1 ? volumes[0] : DEFAULT_VOLUME]),
      ];
      const name = given ?? guesses.find((guess) => guess !== undefined && volumes.includes(guess));
      if (name !== undefined && volumes.includes(name)) return { name, folder };
      if (volumes.length === 0)
        throw new CliError("NOT_FOUND", `The checkpoint ${checkpoint.id} has no workspace`, "--out writes its parts.");
      const hint = `It has ${volumes.map(quote).join(", ")}. Choose with --workspace NAME=DIR.`;
      if (name === undefined) throw new CliError("USAGE", `It is not clear which volume goes into ${folder}`, hint);
      throw new CliError("NOT_FOUND", `The checkpoint ${checkpoint.id} has no volume ${quote(name)}`, hint);
    }),
  );
}

/** Throws if two volumes have the same name, or if a name could not be the start of a part's name. */
export function checkVolumeNames(volumes: VolumeFolder[]): VolumeFolder[] {
  for (const { name } of volumes) {
    const { index } = workspacePartNames(name);
    if (name === "" || /[\p{Cc}\p{Cs}]/u.test(name) || [...index].length > LIMITS.nameCharacters)
      throw new CliError("USAGE", `${quote(name)} cannot be a volume's name`, "Give another: --workspace NAME=DIR.");
  }
  const twice = volumes.find(({ name }, at) => volumes.findIndex((other) => other.name === name) < at);
  if (!twice) return volumes;
  throw new CliError(
    "USAGE",
    `Two folders are both the volume ${quote(twice.name)}`,
    "Name them: --workspace NAME=DIR.",
  );
}

/** The addresses that `--remote` gives, by volume. */
export function remotesFor(checkpoint: Checkpoint, given: [name: string, url: string][] = []): Map<string, string> {
  const volumes = restorableVolumes(checkpoint);
  const [unknown] = given.find(([name]) => !volumes.includes(name)) ?? [];
  if (unknown === undefined) return new Map(given);
  throw new CliError("USAGE", `--remote names ${quote(unknown)}, which is not a volume of the checkpoint`);
}
