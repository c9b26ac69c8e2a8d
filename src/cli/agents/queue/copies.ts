import { createHash, type Hash, randomUUID } from "node:crypto";
import { closeSync, fdatasyncSync, mkdirSync, openSync, readdirSync, rmSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { hashOfStart, readChunks, statIfPresent } from "../../base/disk.js";
import { LocalDamageError } from "../../base/errors.js";

/**
 * One version of a part, kept on this machine. It is the first `size` bytes of `file`, which is only ever appended to.
 */
export interface Copy {
  file: string;
  size: number;
  sha256: string;
}

/**
 * Keeps versions of parts on disk until they are sent. A version that only adds to the previous one is appended to the
 * same file, so a growing transcript is stored once.
 */
export class Copies {
  private readonly folder: string;

  constructor(folder: string) {
    this.folder = folder;
  }

  /**
   * Stores the bytes that `read` gives, in bounded memory. If they start with `previous`, only the rest is appended to
   * its file. Otherwise `read` is called a second time, and they go to a new file.
   */
  add(read: () => Iterable<Uint8Array>, previous?: Copy): Copy {
    mkdirSync(this.folder, { recursive: true, mode: 0o700 });
    const extendable =
      previous && statIfPresent(join(this.folder, previous.file))?.size === previous.size && this.has(previous);
    const grown = extendable ? this.extend(previous, read()) : undefined;
    return (
      grown ?? (this.extend({ file: randomUUID(), size: 0, sha256: digest(createHash("sha256")) }, read()) as Copy)
    );
  }

  /** The version that is `previous` and then `added`. Undefined if `previous` is damaged, or is not its file's newest. */
  append(previous: Copy, added: Iterable<Uint8Array>): Copy | undefined {
    const path = join(this.folder, previous.file);
    if (statIfPresent(path)?.size !== previous.size) return undefined;
    const hash = hashOfStart(readChunks(path, previous.size), previous.size);
    if (digest(hash) !== previous.sha256) return undefined;
    let { size } = previous;
    const output = openSync(path, "a");
    try {
      for (const chunk of added) {
        writeFileSync(output, chunk);
        hash.update(chunk);
        size += chunk.length;
      }
      if (size > previous.size) fdatasyncSync(output);
    } finally {
      closeSync(output);
    }
    return { file: previous.file, size, sha256: digest(hash) };
  }

  /**
   * Yields a copy's bytes from `start`. The hash is checked last, so a damaged copy throws only after its bytes were
   * yielded.
   */
  *read({ file, size, sha256 }: Copy, start = 0): Generator<Buffer, void> {
    const path = join(this.folder, file);
    const hash = createHash("sha256");
    let at = 0;
    for (const whole of statIfPresent(path) ? readChunks(path, size) : []) {
      const chunk = whole.subarray(0, size - at);
      hash.update(chunk);
      if (at + chunk.length > start) yield chunk.subarray(Math.max(0, start - at));
      at += chunk.length;
      if (at === size) break;
    }
    if (hash.digest("hex") === sha256) return;
    throw new LocalDamageError("DATA_CORRUPT", `The queued copy ${path} is damaged`, "Run the command again.");
  }

  /** The version that is the first `size` bytes of `copy`. */
  prefix(copy: Copy, size: number): Copy {
    if (size === copy.size) return copy;
    return { file: copy.file, size, sha256: digest(hashOfStart(this.read(copy), size)) };
  }

  /** Whether the copy is here and intact. */
  has(copy: Copy): boolean {
    try {
      this.read(copy, copy.size).next();
      return true;
    } catch (error) {
      if (error instanceof LocalDamageError) return false;
      throw error;
    }
  }

  keepOnly(copies: Copy[]): void {
    for (const file of statIfPresent(this.folder) ? readdirSync(this.folder) : []) {
      if (!copies.some((copy) => copy.file === file)) rmSync(join(this.folder, file), { force: true });
    }
  }

  private extend(previous: Copy, chunks: Iterable<Uint8Array>): Copy | undefined {
    const output = openSync(join(this.folder, previous.file), "a", 0o600);
    try {
      const hash = createHash("sha256");
      let size = 0;
      for (const chunk of chunks) {
        const known = Math.min(chunk.length, Math.max(0, previous.size - size));
        hash.update(chunk.subarray(0, known));
        if (known > 0 && size + known === previous.size && digest(hash) !== previous.sha256) return undefined;
        hash.update(chunk.subarray(known));
        writeFileSync(output, chunk.subarray(known));
        size += chunk.length;
      }
      if (size < previous.size) return undefined;
      if (size > previous.size) fdatasyncSync(output);
      return { file: previous.file, size, sha256: digest(hash) };
    } finally {
      closeSync(output);
    }
  }
}

const digest = (hash: Hash): string => hash.copy().digest("hex");
