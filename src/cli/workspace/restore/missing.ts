import type { WorkspaceIndex } from "../../../formats/workspace/types.js";
import { everLeftOut, holdsSomething } from "../capture/ignored-paths.js";
import type { LocalStore } from "../local/store.js";

/** A path that was there when the checkpoint was saved, that the checkpoint does not hold, and that is not there now. */
export interface MissingPath {
  path: string;
  /** `ignored`, or the reason why the checkpoint skipped it. */
  reason: string;
  /**
   * Whether the restore is incomplete without it. It is not, if the path was left out on purpose and this folder never
   * had it, as with `node_modules/` or `.env` in a new sandbox.
   */
  lost: boolean;
}

export function findMissingPaths(store: LocalStore, { skipped, ignored = [], files }: WorkspaceIndex): MissingPath[] {
  const hadHere = everLeftOut(store);
  const held = new Set(files.map(({ path }) => path));
  // An `unsupported` path is a socket or a pipe, which holds no work, unless it is a file whose name is not UTF-8.
  const isLost = (path: string, reason: string): boolean =>
    reason === "unsupported"
      ? path.includes("\ufffd") && !hadHere.has(path)
      : hadHere.has(path) || (reason !== "ignored" && reason !== "secret");
  return [...skipped, ...ignored.map((path) => ({ path, reason: "ignored" }))]
    .filter(({ path }) => !held.has(path) && !holdsSomething(store.folder, path))
    .map(({ path, reason }) => ({ path, reason, lost: isLost(path, reason) }))
    .filter(({ path, lost }) => lost || !path.includes("\ufffd"));
}
