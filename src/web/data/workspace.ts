import {
  parseWorkspaceIndex,
  type WorkspaceFile,
  type WorkspaceIndex,
  workspacePartNames,
  workspaceVolumes,
} from "../../client/index.js";
import { type CheckpointContents, partOf, textUnlessBinary } from "./contents.js";

/** The page shows this many bytes of a file at most, and makes no patch for a larger file. */
export const MAX_FILE_BYTES = 1_000_000;

/** Reads the index of a volume's files. If the checkpoint has no such volume, the index is empty. */
export async function readWorkspaceIndex(
  contents: CheckpointContents,
  volume: string,
  signal: AbortSignal,
): Promise<WorkspaceIndex> {
  if (!workspaceVolumes(contents).includes(volume)) return { files: [], skipped: [], tarSize: 0 };
  const name = workspacePartNames(volume).index;
  return parseWorkspaceIndex(await contents.read(name, { signal, sha256: partOf(contents, name)?.sha256 }));
}

/** Reads up to `MAX_FILE_BYTES` of a file from its volume's tar, as text. Returns undefined if the file is binary. */
export async function readFileText(
  contents: CheckpointContents,
  volume: string,
  { offset, size, target }: WorkspaceFile,
  signal: AbortSignal,
): Promise<string | undefined> {
  if (target !== undefined) return `Link to ${target}\n`;
  const length = Math.min(size, MAX_FILE_BYTES);
  return textUnlessBinary(await contents.read(workspacePartNames(volume).tar, { offset, length, signal }));
}
