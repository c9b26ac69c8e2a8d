import { sameEntry } from "../../../formats/workspace/compare.js";
import { wholeBlocks } from "../../../formats/workspace/tar-layout.js";
import type { WorkspaceFile, WorkspaceIndex } from "../../../formats/workspace/types.js";
import { type DeltaOp, findDelta } from "../../../protocol/delta.js";
import { KIB, LIMITS, MIB } from "../../../protocol/limits.js";
import type { Range } from "./tar.js";

/**
 * A changed file smaller than this is sent whole. A delta would save almost nothing, and would make the stored tar
 * slower to read.
 */
const MIN_COMPARED_BYTES = 4 * KIB;
/** A changed file larger than this is sent whole, because both versions are in memory while they are compared. */
const MAX_COMPARED_BYTES = 128 * MIB;

interface CopiedRange {
  from: number;
  to: number;
  length: number;
}

/** Reads the old and the new content of a changed file. Undefined if the old content is not worth fetching. */
export type ReadVersions = (
  before: WorkspaceFile,
  after: WorkspaceFile,
) => Promise<[Uint8Array, Uint8Array] | undefined>;

/**
 * Computes the delta that turns the tar of `base` into the tar of `next`, from their indexes and without building
 * either tar. `newRanges` are the ranges of the new tar whose bytes have to be sent.
 */
export async function tarDelta(
  base: WorkspaceIndex,
  next: WorkspaceIndex,
  versions: ReadVersions,
): Promise<{ ops: DeltaOp[]; newRanges: Range[] }> {
  let byContent: Map<string, WorkspaceFile> | undefined;
  const copies: CopiedRange[] = [];
  const copy = (from: number, to: number, length: number): void => {
    const last = copies.at(-1);
    if (last && last.from + last.length === from && last.to + last.length === to) last.length += length;
    else if (length > 0) copies.push({ from, to, length });
  };

  let at = 0;
  for (const file of next.files) {
    // Both indexes are sorted by path, so one pass finds each file's old entry.
    while ((base.files[at]?.path ?? file.path) < file.path) at++;
    const old = base.files[at]?.path === file.path ? base.files[at] : undefined;
    if (old && sameEntry(old, file)) {
      copy(old.start, file.start, file.offset - file.start + wholeBlocks(file.size));
      continue;
    }
    byContent ??= new Map(base.files.filter(({ size }) => size > 0).map((file) => [file.sha256, file]));
    const sameContent = byContent.get(file.sha256);
    if (sameContent?.size === file.size) {
      copy(sameContent.offset, file.offset, wholeBlocks(file.size));
      continue;
    }
    if (!old || [old, file].some(({ size }) => size < MIN_COMPARED_BYTES || size > MAX_COMPARED_BYTES)) continue;
    const pair = await versions(old, file);
    let to = file.offset;
    for (const op of pair ? findDelta(...pair).ops : []) {
      if (typeof op !== "number") copy(old.offset + op[0], to, op[1]);
      to += typeof op === "number" ? op : op[1];
    }
  }
  const [baseEnd, nextEnd] = [base, next].map(({ files }) => endOf(files.at(-1))) as [number, number];
  copy(baseEnd, nextEnd, next.tarSize - nextEnd);

  // Each copy may need a second op for the new bytes before it. To stay within the limit on ops, only the longest
  // copies are kept, and the others are sent as new bytes.
  const kept = copies.sort((a, b) => b.length - a.length).slice(0, LIMITS.deltaOps / 2 - 1);
  const ops: DeltaOp[] = [];
  const newRanges: Range[] = [];
  let done = 0;
  for (const { from, to, length } of [...kept.sort((a, b) => a.to - b.to), { from: 0, to: next.tarSize, length: 0 }]) {
    if (to > done) {
      ops.push(to - done);
      newRanges.push([done, to]);
    }
    if (length > 0) ops.push([from, length]);
    done = to + length;
  }
  return { ops, newRanges };
}

const endOf = (last: WorkspaceFile | undefined): number => (last ? last.offset + wholeBlocks(last.size) : 0);
