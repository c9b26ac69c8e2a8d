import type { Cairn, Checkpoint } from "../../../client/index.js";
import { parseOwnWorkspaceIndex, parseWorkspaceIndex } from "../../../formats/workspace/index-file.js";
import { workspacePartNames, workspaceVolumes } from "../../../formats/workspace/parts.js";
import type { WorkspaceFile, WorkspaceIndex } from "../../../formats/workspace/types.js";
import { quote } from "../../../protocol/errors.js";
import { CliError } from "../../base/errors.js";
import { readLastSaved } from "../local/last-saved.js";
import type { LocalStore } from "../local/store.js";
import { withVolumeInErrors } from "../local/volume-error.js";

/** One volume of a checkpoint on the server. */
export interface StoredVolume {
  checkpoint: Checkpoint;
  name: string;
  index: WorkspaceIndex;
  indexBytes: Uint8Array;
}

/** Reads a volume's index, from the local store if that has it. */
export function openVolume(
  cairn: Cairn,
  checkpoint: Checkpoint,
  name: string,
  store?: LocalStore,
): Promise<StoredVolume> {
  return withVolumeInErrors(name, async () => {
    const volumes = workspaceVolumes(checkpoint);
    if (!volumes.includes(name)) {
      const hint = volumes.length > 0 ? `It has ${volumes.map(quote).join(", ")}.` : "It has no workspace.";
      throw new CliError("NOT_FOUND", `The checkpoint ${checkpoint.id} holds no files for it`, hint);
    }
    const parts = workspacePartNames(name);
    const sha256 = checkpoint.parts[parts.index]?.sha256;
    const indexBytes =
      (sha256 && store?.find(sha256)) || (await cairn.checkpoints.readPart(checkpoint.id, parts.index, { sha256 }));
    let index: WorkspaceIndex;
    try {
      // Validation is skipped for the index that the folder was last saved or restored with, because it was made or
      // validated here.
      const isOwn = sha256 !== undefined && store !== undefined && readLastSaved(store)?.index === sha256;
      index = isOwn ? parseOwnWorkspaceIndex(indexBytes) : parseWorkspaceIndex(indexBytes);
    } catch (error) {
      throw damagedError((error as Error).message);
    }
    if (index.tarSize !== checkpoint.parts[parts.tar]?.size) throw damagedError("Its archive does not match its index");
    return { checkpoint, name, index, indexBytes };
  });
}

export function damagedError(message: string): CliError {
  return new CliError("DATA_CORRUPT", message, "Nothing was changed. Try another checkpoint.");
}

/** Downloads one file's content as a range of the tar, and checks its hash. For a symlink, it returns the target. */
export async function readStoredFile(cairn: Cairn, volume: StoredVolume, file: WorkspaceFile): Promise<Uint8Array> {
  if (file.size === 0) return Buffer.from(file.target ?? "");
  const { offset, size: length, sha256 } = file;
  return cairn.checkpoints.readPart(volume.checkpoint.id, workspacePartNames(volume.name).tar, {
    offset,
    length,
    sha256,
  });
}

/**
 * Streams one file of a checkpoint's workspaces. Without `volumeName`, it comes from the first volume that has the
 * path.
 */
export async function streamWorkspaceFile(
  cairn: Cairn,
  checkpoint: Checkpoint,
  path: string,
  volumeName?: string,
): Promise<AsyncIterable<Uint8Array> | Iterable<Uint8Array>> {
  const wanted = path.replace(/^(\.\/)+/, "");
  let hint =
    workspaceVolumes(checkpoint).length === 0 ? "It has no workspace." : "Give the path from the top of the workspace.";
  for (const name of volumeName === undefined ? workspaceVolumes(checkpoint) : [volumeName]) {
    const { index } = await openVolume(cairn, checkpoint, name);
    const file = index.files.find((file) => file.path === wanted);
    if (file?.size === 0) return [Buffer.from(file.target ?? "")];
    if (file) {
      const { offset, size: length, sha256 } = file;
      return cairn.checkpoints.streamPart(checkpoint.id, workspacePartNames(name).tar, { offset, length, sha256 });
    }
    const skipped = index.skipped.find((file) => file.path === wanted);
    if (skipped) hint = `It was left out of the checkpoint: ${skipped.reason}.`;
  }
  throw new CliError("NOT_FOUND", `The checkpoint ${checkpoint.id} has no file ${quote(path)}`, hint);
}
