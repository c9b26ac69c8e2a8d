// Where each file lies in a workspace's tar. The index holds no offsets, because one edit would change them on every
// later line. They follow from the files' names and sizes instead.
import type { WorkspaceEntry, WorkspaceHeader, WorkspaceIndex } from "./types.js";

export const TAR_BLOCK = 512;
const END_SIZE = 2 * TAR_BLOCK;
const PLAIN_NAME = /^[ -~]{0,100}$/;

/** Gives each entry its place in the tar. They must be sorted by path, in UTF-16 order. */
export function layOutWorkspace(header: WorkspaceHeader, entries: WorkspaceEntry[]): WorkspaceIndex {
  let end = 0;
  const files = entries.map(({ path, mode, size, sha256, target }) => {
    const start = end;
    const offset = start + headerSize(path, target);
    end = offset + wholeBlocks(size);
    return { path, mode, size, sha256, target, start, offset };
  });
  return { ...header, files, tarSize: end + END_SIZE };
}

/** The `tarSize` that `layOutWorkspace` would give. */
export function tarSizeOf(entries: Pick<WorkspaceEntry, "path" | "size" | "target">[]): number {
  return entries.reduce((sum, { path, size, target }) => sum + headerSize(path, target) + wholeBlocks(size), END_SIZE);
}

function headerSize(path: string, target: string | undefined): number {
  const extended = paxRecords(path, target);
  return TAR_BLOCK + (extended ? TAR_BLOCK + wholeBlocks(extended.length) : 0);
}

export function wholeBlocks(size: number): number {
  return Math.ceil(size / TAR_BLOCK) * TAR_BLOCK;
}

/** The body of the pax header that an entry needs when a name does not fit a plain one. */
export function paxRecords(path: string, target = ""): Uint8Array | undefined {
  if (PLAIN_NAME.test(path) && (target === "" || PLAIN_NAME.test(target))) return undefined;
  const encoder = new TextEncoder();
  const record = (key: string, value: string): string => {
    const rest = ` ${key}=${value}\n`;
    const size = encoder.encode(rest).length;
    // A pax record starts with its own length in decimal, and that length includes those digits.
    return `${size + String(size + String(size).length).length}${rest}`;
  };
  return encoder.encode(record("path", path) + (target ? record("linkpath", target) : ""));
}
