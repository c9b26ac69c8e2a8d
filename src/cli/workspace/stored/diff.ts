import { isUtf8 } from "node:buffer";
import type { Cairn, Checkpoint } from "../../../client/index.js";
import { compareSaves, type SavedChange } from "../../../formats/workspace/compare.js";
import { workspacePartNames, workspaceVolumes } from "../../../formats/workspace/parts.js";
import type { WorkspaceFile } from "../../../formats/workspace/types.js";
import { MIB } from "../../../protocol/limits.js";
import { withVolumeInErrors } from "../local/volume-error.js";
import { openVolume, readStoredFile, type StoredVolume } from "./volume.js";

const MAX_FILE_BYTES = 4 * MIB;
const MAX_TOTAL_BYTES = 64 * MIB;
const MOST_PATCHES = 1000;
const MOST_EDITS = 5000;
const PARALLEL_READS = 8;
const NO_FILES = { files: [], skipped: [] };

type Side = Pick<WorkspaceFile, "size" | "sha256" | "mode" | "target">;

export interface FileDiff {
  path: string;
  change: SavedChange["change"];
  /** Why the file was left out on one side, if it was. */
  reason?: string;
  before?: Side;
  after?: Side;
  /** A unified diff. Absent if only the mode changed, if the file was left out, or for the reason in `omitted`. */
  patch?: string;
  omitted?: "binary" | "too-large" | "limit";
}

export interface VolumeDiff {
  name: string;
  files: FileDiff[];
}

/** The volumes whose files differ between two checkpoints. It downloads the indexes, and only files that changed. */
export async function diffWorkspaces(
  cairn: Cairn,
  before: Checkpoint,
  after: Checkpoint,
  options: { patches?: boolean } = {},
): Promise<VolumeDiff[]> {
  const diffs: VolumeDiff[] = [];
  const budget = { bytes: MAX_TOTAL_BYTES, patches: MOST_PATCHES };
  for (const name of new Set([before, after].flatMap(workspaceVolumes))) {
    const [left, right] = [before, after].map(({ parts }) => parts[workspacePartNames(name).index]?.sha256);
    if (left && left === right) continue;
    const sides = await Promise.all(
      [before, after].map((side) =>
        workspaceVolumes(side).includes(name) ? openVolume(cairn, side, name) : undefined,
      ),
    );
    const changes = compareSaves(sides[0]?.index ?? NO_FILES, sides[1]?.index ?? NO_FILES);
    const files: FileDiff[] = [];
    for (let at = 0; at < changes.length; at += PARALLEL_READS) {
      const batch = changes.slice(at, at + PARALLEL_READS).map(async (change) => ({
        ...change,
        before: sideOf(change.before),
        after: sideOf(change.after),
        ...(options.patches !== false && (await patchOf(cairn, sides, change, budget))),
      }));
      files.push(...(await withVolumeInErrors(name, () => Promise.all(batch))));
    }
    if (files.length > 0) diffs.push({ name, files });
  }
  return diffs;
}

const sideOf = (file: WorkspaceFile | undefined): Side | undefined =>
  file && { size: file.size, sha256: file.sha256, mode: file.mode, target: file.target };

async function patchOf(
  cairn: Cairn,
  volumes: (StoredVolume | undefined)[],
  { path, before, after, reason }: SavedChange,
  budget: { bytes: number; patches: number },
): Promise<Pick<FileDiff, "patch" | "omitted">> {
  if (reason || before?.sha256 === after?.sha256) return {};
  const sizes = [before?.size ?? 0, after?.size ?? 0] as const;
  if (Math.max(...sizes) > MAX_FILE_BYTES) return { omitted: "too-large" };
  budget.bytes -= sizes[0] + sizes[1];
  if (budget.bytes < 0 || --budget.patches < 0) return { omitted: "limit" };

  const contents = await Promise.all(
    [before, after].map((file, side) =>
      file && volumes[side] ? readStoredFile(cairn, volumes[side], file) : new Uint8Array(),
    ),
  );
  if (contents.some((bytes) => bytes.includes(0) || !isUtf8(bytes))) return { omitted: "binary" };
  const [old = "", text = ""] = contents.map((bytes) => Buffer.from(bytes).toString());
  const { createTwoFilesPatch, FILE_HEADERS_ONLY } = await import("diff");
  const names = [before ? `a/${path}` : "/dev/null", after ? `b/${path}` : "/dev/null"] as const;
  // The limit on edits is lifted for a file that was added or removed, because its patch is quick to make at any
  // length.
  const maxEditLength = before && after ? MOST_EDITS : Number.MAX_SAFE_INTEGER;
  const patch = createTwoFilesPatch(...names, old, text, undefined, undefined, {
    context: 3,
    maxEditLength,
    headerOptions: FILE_HEADERS_ONLY,
  });
  return patch === undefined ? { omitted: "too-large" } : { patch };
}
