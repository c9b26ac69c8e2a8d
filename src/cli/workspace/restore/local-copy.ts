// The single files that a restore replaces, those under `--out` and an agent's transcript, are copied on this machine and
// never uploaded. They belong to no workspace, so the user has not chosen to send them, and they may be keys.
import { readlinkSync } from "node:fs";
import { join } from "node:path";
import { formatWorkspaceIndex } from "../../../formats/workspace/index-file.js";
import { layOutWorkspace } from "../../../formats/workspace/tar-layout.js";
import type { WorkspaceEntry, WorkspaceIndex } from "../../../formats/workspace/types.js";
import { foldersAbove, hashOf, readChunks, statIfPresent } from "../../base/disk.js";
import { hasCode } from "../../base/errors.js";
import type { LocalStore } from "../local/store.js";

/** Some files of a folder, in its local store. */
export interface LocalCopy {
  /** The hash of their index. */
  index: string;
  /** See `LocalStore.retain`. */
  hold: string;
}

/** Copies into the store the files and symlinks that are at `paths` in its folder. One that cannot be read is left out. */
export function copyIntoStore(store: LocalStore, paths: string[]): WorkspaceIndex {
  const entries = [...new Set(paths)].sort().flatMap((path): WorkspaceEntry[] => {
    const full = join(store.folder, path);
    try {
      if (!foldersAbove(path).every((above) => statIfPresent(join(store.folder, above))?.isDirectory())) return [];
      const stats = statIfPresent(full);
      if (stats?.isFile()) return [{ path, mode: stats.mode & 0o777, ...store.put(readChunks(full, stats.size)) }];
      if (!stats?.isSymbolicLink()) return [];
      const target = readlinkSync(full);
      return [{ path, mode: 0o777, size: 0, sha256: hashOf(target), target }];
    } catch (error) {
      if (hasCode(error, "EACCES", "EPERM")) return [];
      throw error;
    }
  });
  return layOutWorkspace({ skipped: [] }, entries);
}

/** Keeps what `copyIntoStore` copied, until its `hold` is removed. */
export function keepCopy(store: LocalStore, files: WorkspaceIndex): LocalCopy {
  const index = store.put([Buffer.from(formatWorkspaceIndex(files))]).sha256;
  return { index, hold: store.retain(index, true) };
}
