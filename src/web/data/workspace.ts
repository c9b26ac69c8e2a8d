import {
  parseWorkspaceIndex,
  type WorkspaceFile,
  type WorkspaceIndex,
  workspacePartNames,
  workspaceVolumes,
} from "../../client/index.js";
import { type Contents, partOf, textIn } from "./contents.js";

/** How much of a file is shown or compared. */
export const MAX_FILE_BYTES = 1_000_000;

/** A volume's index, which is empty if the checkpoint has no such volume. */
export async function readIndex(contents: Contents, volume: string, signal: AbortSignal): Promise<WorkspaceIndex> {
  if (!workspaceVolumes(contents).includes(volume)) return { files: [], skipped: [], tarSize: 0 };
  const name = workspacePartNames(volume).index;
  return parseWorkspaceIndex(await contents.read(name, { signal, sha256: partOf(contents, name)?.sha256 }));
}

/** The start of a file, read by range from the volume's tar. Undefined if it is binary. */
export async function readText(
  contents: Contents,
  volume: string,
  { offset, size, target }: WorkspaceFile,
  signal: AbortSignal,
): Promise<string | undefined> {
  if (target !== undefined) return `Link to ${target}\n`;
  const length = Math.min(size, MAX_FILE_BYTES);
  return textIn(await contents.read(workspacePartNames(volume).tar, { offset, length, signal }));
}
