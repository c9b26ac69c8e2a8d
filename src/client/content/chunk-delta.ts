import { Sha256 } from "#crypto";
import type { Chunk } from "../../protocol/checkpoints.js";
import { firstChunkLength, type Lookahead, MAX_CHUNK_BYTES } from "../../protocol/chunks.js";
import type { DeltaOp } from "../../protocol/delta.js";
import { LIMITS } from "../../protocol/limits.js";

type BaseChunk = Chunk & { offset: number; index: number };

const hashOf = (bytes: Uint8Array): string => new Sha256().update(bytes).hex();

/** Finds a delta in one pass over a stream, against a base of which only the list of chunks is known. */
export class ChunkDelta {
  /** These three are complete once `newBytes` has ended. */
  readonly ops: DeltaOp[] = [];
  readonly hash = new Sha256();
  copiedBytes = 0;
  private readonly chunks: BaseChunk[];
  private readonly byHash = new Map<string, BaseChunk[]>();
  /** The index of the chunk after the last one that was copied. */
  private next = 0;

  constructor(base: readonly Chunk[]) {
    let end = 0;
    this.chunks = base.map(({ size, sha256 }, index) => {
      end += size;
      return { size, sha256, index, offset: end - size };
    });
    for (const chunk of this.chunks) {
      const same = this.byHash.get(chunk.sha256);
      if (same) same.push(chunk);
      else this.byHash.set(chunk.sha256, [chunk]);
    }
  }

  /** Reads the new version to its end, and yields the bytes that the base lacks. */
  async *newBytes(ahead: Lookahead, onCopy: () => void): AsyncGenerator<Uint8Array, void> {
    for (;;) {
      const bytes = await ahead.peek(MAX_CHUNK_BYTES);
      if (bytes.length === 0) return;
      const { size, copy } = this.match(bytes);
      this.hash.update(bytes.subarray(0, size));
      ahead.skip(size);
      if (copy) {
        this.addCopy(copy);
        onCopy();
      } else {
        this.addNew(size);
        yield bytes.subarray(0, size);
      }
    }
  }

  /** The size of the chunk with which `bytes` begin, and the same chunk in the base if it has one. */
  private match(bytes: Uint8Array): { size: number; copy: BaseChunk | undefined } {
    // Trying the base's next chunk first saves cutting what has not changed. It also finds the base's last chunk in a
    // part that has grown, where cutting would run on past the old end.
    const expected = typeof this.ops.at(-1) === "number" ? undefined : this.chunks[this.next];
    if (expected && hashOf(bytes.subarray(0, expected.size)) === expected.sha256)
      return { size: expected.size, copy: expected };
    // The last op is kept for all the bytes that are left.
    if (this.ops.length >= LIMITS.deltaOps - 1) return { size: bytes.length, copy: undefined };
    const size = firstChunkLength(bytes);
    const same = this.byHash.get(hashOf(bytes.subarray(0, size))) ?? [];
    // Of chunks that are alike, as in a run of zeros, the nearest one ahead is the most likely to go on matching.
    return { size, copy: same.find(({ index }) => index >= this.next) ?? same[0] };
  }

  private addCopy({ offset, size, index }: BaseChunk): void {
    const last = this.ops.at(-1);
    if (Array.isArray(last) && last[0] + last[1] === offset) last[1] += size;
    else this.ops.push([offset, size]);
    this.copiedBytes += size;
    this.next = index + 1;
  }

  private addNew(size: number): void {
    const last = this.ops.at(-1);
    if (typeof last === "number") this.ops[this.ops.length - 1] = last + size;
    else this.ops.push(size);
  }
}
