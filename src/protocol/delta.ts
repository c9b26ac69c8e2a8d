// The delta codec is our own because its ops are part of the API: the Worker stores their ranges as a recipe without
// reading the base, which the opaque patches of a diff library would not allow.
import { LIMITS } from "./limits.js";

/** `[offset, length]` copies from the base. A number takes that many of the new bytes, in order. */
export type DeltaOp = number | [offset: number, length: number];

/** Like a `DeltaOp`, for a value that copies from several sources. `source` is an index into the list of them. */
export type PieceOp = number | [source: number, offset: number, length: number];

/** How to make one version of a part from another. */
export interface Delta {
  ops: DeltaOp[];
  /** The new bytes. May be a view of the target. */
  bytes: Uint8Array;
}

interface Match {
  base: number;
  target: number;
  length: number;
}

/**
 * Shorter matches are ignored. Storing a range and reading it from elsewhere costs more than a few compressed bytes.
 */
const MIN_EDGE_MATCH = 32;
const MIN_INNER_MATCH = 96;
const MAX_CHUNKS = 1 << 16;
const MAX_CANDIDATES = 8;

/** A fixed pseudo-random number for each byte value, for the rolling hash in `nextChunk`. */
const GEAR = Int32Array.from({ length: 256 }, (_, byte) => {
  const mixed = Math.imul(byte + 1, 0x9e3779b1);
  const again = Math.imul(mixed ^ (mixed >>> 15), 0x85ebca6b);
  return Math.imul(again ^ (again >>> 13), 0xc2b2ae35) ^ (again >>> 16);
});

/** Finds what `target` shares with `base`: their common start and end, then chunks of the middle. */
export function findDelta(base: Uint8Array, target: Uint8Array): Delta {
  const pair = new Pair(base, target);
  const shorter = Math.min(base.length, target.length);
  let prefix = commonStart(base, target);
  if (prefix < MIN_EDGE_MATCH) prefix = 0;
  let suffix = pair.backward(base.length, target.length, shorter - prefix);
  if (suffix < MIN_EDGE_MATCH) suffix = 0;

  const inner = matchChunks(pair, prefix, base.length - suffix, target.length - suffix);
  const matches = [
    { base: 0, target: 0, length: prefix },
    ...longest(inner, LIMITS.deltaOps / 2 - 3),
    { base: base.length - suffix, target: target.length - suffix, length: suffix },
  ];

  const ops: DeltaOp[] = [];
  const fresh: Uint8Array[] = [];
  let done = 0;
  for (const match of matches) {
    if (match.target > done) {
      ops.push(match.target - done);
      fresh.push(target.subarray(done, match.target));
    }
    if (match.length > 0) ops.push([match.base, match.length]);
    done = match.target + match.length;
  }
  return { ops, bytes: concatBytes(fresh) };
}

/** How many bytes the two have in common at their start. */
export function commonStart(base: Uint8Array, target: Uint8Array): number {
  const shorter = Math.min(base.length, target.length);
  const sameMemory = base.buffer === target.buffer && base.byteOffset === target.byteOffset;
  return sameMemory ? shorter : new Pair(base, target).forward(0, 0, shorter);
}

/** Why `ops` cannot apply to a base and new bytes of these sizes, or undefined if they can. */
export function deltaFault(ops: DeltaOp[], baseSize: number, newSize: number): string | undefined {
  let taken = 0;
  for (const op of ops) {
    if (typeof op === "number") taken += op;
    else if (op[0] + op[1] > baseSize) {
      return `copies bytes ${op[0]} to ${op[0] + op[1]} of a base of ${baseSize} bytes`;
    }
  }
  return taken === newSize ? undefined : `takes ${taken} new bytes, but ${newSize} were sent`;
}

/** The size of the part that `ops` make. */
export function deltaSize(ops: DeltaOp[]): number {
  return ops.reduce<number>((size, op) => size + (typeof op === "number" ? op : op[1]), 0);
}

export function applyDelta(base: Uint8Array, { ops, bytes }: Delta): Uint8Array {
  const fault = deltaFault(ops, base.length, bytes.length);
  if (fault) throw new RangeError(`The delta ${fault}`);
  const target = new Uint8Array(deltaSize(ops));
  let written = 0;
  let taken = 0;
  for (const op of ops) {
    const piece = typeof op === "number" ? bytes.subarray(taken, taken + op) : base.subarray(op[0], op[0] + op[1]);
    if (typeof op === "number") taken += op;
    target.set(piece, written);
    written += piece.length;
  }
  return target;
}

/** Joins pieces. A single piece is returned as it is, not copied. */
export function concatBytes(pieces: Uint8Array[]): Uint8Array {
  if (pieces.length === 1 && pieces[0]) return pieces[0];
  const joined = new Uint8Array(pieces.reduce((size, piece) => size + piece.length, 0));
  let written = 0;
  for (const piece of pieces) {
    joined.set(piece, written);
    written += piece.length;
  }
  return joined;
}

/** Counts the equal bytes of a base and a target from given offsets, comparing 32-bit words where it can. */
export class Pair {
  readonly base: Uint8Array;
  readonly target: Uint8Array;
  private readonly baseWords: DataView;
  private readonly targetWords: DataView;

  constructor(base: Uint8Array, target: Uint8Array) {
    this.base = base;
    this.target = target;
    this.baseWords = new DataView(base.buffer, base.byteOffset, base.length);
    this.targetWords = new DataView(target.buffer, target.byteOffset, target.length);
  }

  forward(base: number, target: number, most: number): number {
    const { baseWords, targetWords } = this;
    let n = 0;
    // Saving a growing history spends most of its time in this loop. Testing four words at once halves that time.
    for (; n + 16 <= most; n += 16) {
      const differences =
        (baseWords.getInt32(base + n, true) ^ targetWords.getInt32(target + n, true)) |
        (baseWords.getInt32(base + n + 4, true) ^ targetWords.getInt32(target + n + 4, true)) |
        (baseWords.getInt32(base + n + 8, true) ^ targetWords.getInt32(target + n + 8, true)) |
        (baseWords.getInt32(base + n + 12, true) ^ targetWords.getInt32(target + n + 12, true));
      if (differences !== 0) break;
    }
    while (n < most && this.base[base + n] === this.target[target + n]) n++;
    return n;
  }

  backward(base: number, target: number, most: number): number {
    const { baseWords, targetWords } = this;
    let n = 0;
    while (n + 4 <= most && baseWords.getInt32(base - n - 4, true) === targetWords.getInt32(target - n - 4, true))
      n += 4;
    while (n < most && this.base[base - n - 1] === this.target[target - n - 1]) n++;
    return n;
  }
}

/**
 * Finds the end and the hash of the chunk at `start`. A chunk ends where a rolling hash of the last bytes has `bits`
 * leading zeros. Boundaries thus depend on the content, not on offsets, and survive an insertion before them.
 */
function nextChunk(bytes: Uint8Array, start: number, end: number, bits: number): { end: number; hash: number } {
  const least = start + (1 << (bits - 2));
  const most = Math.min(end, start + (1 << (bits + 3)));
  let gear = 0;
  let hash = 0;
  let at = start;
  while (at < most) {
    const byte = bytes[at++] as number;
    gear = ((gear << 1) + (GEAR[byte] as number)) | 0;
    hash = Math.imul(hash ^ byte, 0x01000193);
    if (gear >>> (32 - bits) === 0 && at >= least) break;
  }
  return { end: at, hash: hash >> 2 };
}

/**
 * Finds matches between the middles of the base and the target. A chunk with the same hash in both is only a candidate:
 * its bytes are compared, and the match is extended in both directions as far as they are equal.
 */
function matchChunks(pair: Pair, start: number, baseEnd: number, targetEnd: number): Match[] {
  if (Math.min(baseEnd, targetEnd) - start < MIN_INNER_MATCH) return [];
  const bits = Math.max(6, Math.ceil(Math.log2((baseEnd - start) / MAX_CHUNKS)));
  const chunks = new Map<number, number[]>();
  for (let at = start; at < baseEnd; ) {
    const { end, hash } = nextChunk(pair.base, at, baseEnd, bits);
    const offsets = chunks.get(hash);
    if (!offsets) chunks.set(hash, [at]);
    else if (offsets.length < MAX_CANDIDATES) offsets.push(at);
    at = end;
  }

  const matches: Match[] = [];
  let done = start;
  for (let at = start; at < targetEnd; ) {
    const { end, hash } = nextChunk(pair.target, at, targetEnd, bits);
    let best: Match | undefined;
    for (const offset of chunks.get(hash) ?? []) {
      const before = pair.backward(offset, at, Math.min(offset, at - done));
      const after = pair.forward(offset, at, Math.min(pair.base.length - offset, targetEnd - at));
      if (after > 0 && before + after > (best?.length ?? MIN_INNER_MATCH - 1)) {
        best = { base: offset - before, target: at - before, length: before + after };
      }
    }
    if (best) {
      matches.push(best);
      done = best.target + best.length;
    }
    at = best ? done : end;
  }
  return matches;
}

function longest(matches: Match[], most: number): Match[] {
  if (matches.length <= most) return matches;
  const kept = matches.sort((a, b) => b.length - a.length).slice(0, most);
  return kept.sort((a, b) => a.target - b.target);
}
