/*
 * Cuts bytes into chunks at places that depend on the content and not on offsets, so that after an insertion the same
 * chunks follow. The Worker lists a part's chunks, and a client cuts a new version alike to find what it need not send.
 *
 * The rule is part of the API. Its hash uses only XOR and shifts, so that a language with slow loops can compute it for
 * all the bytes at once, as one long integer: docs/api.md shows how.
 */
import { concatBytes } from "./delta.js";
import { KIB } from "./limits.js";

const MIN_CHUNK_BYTES = 8 * KIB;
export const MAX_CHUNK_BYTES = 64 * KIB;
/** The hash has 17 bits and turns by 8 for each byte, so after this many bytes it has made whole turns. */
const WINDOW = 68;
/** A chunk ends where the hash has all these bits set. */
const END_BITS = 0xfffc;

/** Byte `b` counts as 3 to the power of `b`, modulo 257, less one. */
const SCRAMBLED = Uint8Array.from({ length: 256 }, (_, byte) => Number(3n ** BigInt(byte) % 257n) - 1);

/** The length of the first chunk. `bytes` must have `MAX_CHUNK_BYTES`, or else all that is left of the content. */
export function firstChunkLength(bytes: Uint8Array): number {
  const most = Math.min(bytes.length, MAX_CHUNK_BYTES);
  let hash = 0;
  for (let at = MIN_CHUNK_BYTES - WINDOW; at < most; at++) {
    const leaving = at < MIN_CHUNK_BYTES ? 0 : (SCRAMBLED[bytes[at - WINDOW] as number] as number);
    hash = (((hash << 8) | (hash >>> 9)) & 0x1ffff) ^ (SCRAMBLED[bytes[at] as number] as number) ^ leaving;
    if ((hash & END_BITS) === END_BITS && at + 1 >= MIN_CHUNK_BYTES) return at + 1;
  }
  return most;
}

/** Shows the next bytes of a stream in one piece, however they arrive. */
export class Lookahead {
  private readonly pieces: AsyncIterator<Uint8Array>;
  private waiting: Uint8Array = new Uint8Array();

  constructor(pieces: AsyncIterator<Uint8Array>) {
    this.pieces = pieces;
  }

  /** The next `length` bytes, or fewer at the end. */
  async peek(length: number): Promise<Uint8Array> {
    while (this.waiting.length < length) {
      const { done, value } = await this.pieces.next();
      if (done) break;
      this.waiting = concatBytes([this.waiting, value]);
    }
    return this.waiting.subarray(0, length);
  }

  /** Moves past bytes that `peek` has shown. */
  skip(length: number): void {
    this.waiting = this.waiting.subarray(length);
  }
}
