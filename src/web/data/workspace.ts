import {
  parseWorkspaceIndex,
  type WorkspaceFile,
  type WorkspaceIndex,
  workspacePartNames,
  workspaceVolumes,
} from "../../client/index.js";
import { type CheckpointContents, partOf } from "./contents.js";
import { type DecodedText, decodeText, UTF8 } from "./text.js";

/** The page shows this many bytes of a file at most, and makes no patch for a larger file. */
export const MAX_FILE_BYTES = 1_000_000;

const REASONS = new Map([
  ["too-large", "it is too large"],
  ["secret", "it looks like a secret"],
  ["unreadable", "it could not be read"],
  ["unsupported", "it is not a kind of file that is saved"],
  ["ignored", "an ignore rule covers it"],
]);

/** Why a file was left out of a save, as a clause. */
export function describeReason(reason: string): string {
  return REASONS.get(reason) ?? reason;
}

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
): Promise<DecodedText | undefined> {
  if (target !== undefined) return { text: `Link to ${target}\n`, encoding: UTF8 };
  const length = Math.min(size, MAX_FILE_BYTES);
  return decodeText(await contents.read(workspacePartNames(volume).tar, { offset, length, signal }), length < size);
}
