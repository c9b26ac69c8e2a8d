import { createHash, type Hash } from "node:crypto";
import {
  closeSync,
  constants,
  lstatSync,
  openSync,
  readdirSync,
  readFileSync,
  readSync,
  realpathSync,
  type Stats,
} from "node:fs";
import { basename, dirname, isAbsolute, join, relative, resolve } from "node:path";
import { MIB } from "../../protocol/limits.js";
import { hasCode } from "./errors.js";

// These functions use the synchronous file calls, which are several times faster over thousands of small files.

const CHUNK_BYTES = 8 * MIB;
/**
 * A restore writes each file under this name, and then renames it. A file of this name was left by a killed restore, so
 * it is never captured and may be removed.
 */
export const RESTORE_TEMP_NAME = ".cairn-restoring";

/** The stats of a path, or undefined if nothing is there. A symlink is not followed. */
export function statIfPresent(path: string): Stats | undefined {
  try {
    return lstatSync(path, { throwIfNoEntry: false });
  } catch (error) {
    if (hasCode(error, "ENOTDIR")) return undefined;
    throw error;
  }
}

/** A file's content, or undefined if there is no such file. */
export function readIfThere(path: string): Buffer | undefined {
  try {
    return readFileSync(path);
  } catch (error) {
    if (hasCode(error, "ENOENT")) return undefined;
    throw error;
  }
}

/**
 * The absolute path with all symlinks resolved, so that a folder has one name. The end of the path need not exist yet.
 */
export function realPath(path: string): string {
  const absolute = resolve(path);
  try {
    return realpathSync(absolute);
  } catch (error) {
    if (!hasCode(error, "ENOENT", "ENOTDIR") || dirname(absolute) === absolute) throw error;
    return join(realPath(dirname(absolute)), basename(absolute));
  }
}

/** The names in a folder that may not exist, without the hidden ones, which are temporary files. */
export function namesIn(folder: string): string[] {
  return statIfPresent(folder) ? readdirSync(folder).filter((name) => !name.startsWith(".")) : [];
}

export const isEmptyOrAbsent = (folder: string): boolean => !statIfPresent(folder) || readdirSync(folder).length === 0;

/** The folders above a relative path, outermost first. */
export function foldersAbove(path: string): string[] {
  return [...path.matchAll(/\//g)].map(({ index }) => path.slice(0, index));
}

/** Reads a file to its end in bounded memory. `expected` is its likely size, and is used only to size the buffers. */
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

/** Wraps chunks in an async iterable, which is what the SDK takes as the source of an upload. */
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

/** A hash that has been given the first `size` bytes of `chunks`, and can take more. All chunks are read. */
export function hashOfStart(chunks: Iterable<Buffer>, size: number): Hash {
  const hash = createHash("sha256");
  let left = size;
  for (const chunk of chunks) {
    hash.update(chunk.subarray(0, left));
    left = Math.max(0, left - chunk.length);
  }
  return hash;
}

/** `path` relative to `folder`, or undefined if it lies outside that folder. */
export function pathWithin(folder: string, path: string): string | undefined {
  const inner = relative(folder, path);
  return isAbsolute(inner) || /^\.\.(\/|$)/.test(inner) ? undefined : inner;
}

/**
 * Whether a file was last changed clearly before `startedAt`. A file changed within one tick of the file system's
 * clock could change again and keep the same times, so it is not cached. Times in whole seconds suggest a coarse clock.
 */
export function isOldEnoughToCache({ ctimeMs }: Stats, startedAt: number): boolean {
  return ctimeMs < startedAt - (ctimeMs % 1000 === 0 ? 2000 : 25);
}
