import { createHash } from "node:crypto";
import { closeSync, constants, lstatSync, openSync, readSync, realpathSync, type Stats } from "node:fs";
import { basename, dirname, isAbsolute, join, relative, resolve } from "node:path";
import { MIB } from "../../protocol/limits.js";
import { hasCode } from "./errors.js";

// Workspaces use the synchronous calls: over thousands of small files they are several times faster.

const CHUNK_BYTES = 8 * MIB;
/** What a restore writes a file as before it renames it. One left by a killed restore is not the user's. */
export const RESTORE_TEMP_NAME = ".cairn-restoring";

/** What is at a path, without following a symlink there. */
export function statIfPresent(path: string): Stats | undefined {
  try {
    return lstatSync(path, { throwIfNoEntry: false });
  } catch (error) {
    if (hasCode(error, "ENOTDIR")) return undefined;
    throw error;
  }
}

/** One name for a folder however it was reached, also before it exists. */
export function realPath(path: string): string {
  const absolute = resolve(path);
  try {
    return realpathSync(absolute);
  } catch (error) {
    if (!hasCode(error, "ENOENT", "ENOTDIR") || dirname(absolute) === absolute) throw error;
    return join(realPath(dirname(absolute)), basename(absolute));
  }
}

/** The folders above a relative path, outermost first. */
export function foldersAbove(path: string): string[] {
  return [...path.matchAll(/\//g)].map(({ index }) => path.slice(0, index));
}

/** A file's bytes in bounded memory. `expected` only sizes the buffers. */
export function* readChunks(path: string, expected: number): Generator<Buffer, void> {
  const file = openSync(path, constants.O_RDONLY | constants.O_NOFOLLOW | constants.O_NONBLOCK);
  try {
    for (let left = expected; ; ) {
      const buffer = Buffer.allocUnsafe(left < 0 ? CHUNK_BYTES : Math.min(left + 1, CHUNK_BYTES));
      const count = readSync(file, buffer);
      if (count === 0) return;
      left -= count;
      yield buffer.subarray(0, count);
    }
  } finally {
    closeSync(file);
  }
}

/** Chunks as a source for an upload. */
export async function* asAsyncIterable(chunks: Iterable<Uint8Array>): AsyncGenerator<Uint8Array, void> {
  yield* chunks;
}

export function hashOf(content: string | Uint8Array): string {
  return createHash("sha256").update(content).digest("hex");
}

export function hashOfFile(path: string, size: number): string {
  const hash = createHash("sha256");
  for (const chunk of readChunks(path, size)) hash.update(chunk);
  return hash.digest("hex");
}

/** The path from the folder, if it lies in it. */
export function pathWithin(folder: string, path: string): string | undefined {
  const inner = relative(folder, path);
  return isAbsolute(inner) || /^\.\.(\/|$)/.test(inner) ? undefined : inner;
}
