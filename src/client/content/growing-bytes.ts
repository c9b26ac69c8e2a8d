import { commonStart } from "../../protocol/delta.js";
import { KIB, MIB } from "../../protocol/limits.js";

/** The copies that may be extended in place: their buffer has spare room after them, which no other copy uses. */
const extendable = new WeakSet<Uint8Array>();

const MIN_BYTES = 256 * KIB;
const MAX_SPARE_BYTES = MIB;

/**
 * Copies `source`, so that the caller may go on changing it.
 *
 * For a long history, allocating and filling a new buffer costs more than all the rest of a save. So if `source` only
 * adds to `previous`, the last copy, the new bytes are written into the spare room after `previous`, and both copies
 * share one buffer. No byte of `previous` changes.
 */
export function copyAfter(previous: Uint8Array | undefined, source: Uint8Array): Uint8Array {
  if (!previous || source.length < MIN_BYTES || commonStart(previous, source) < previous.length) return source.slice();
  const fits = source.length <= previous.buffer.byteLength && extendable.delete(previous);
  const buffer = fits
    ? previous.buffer
    : new ArrayBuffer(source.length + Math.min(MAX_SPARE_BYTES, source.length >>> 3));
  const kept = fits ? previous.length : 0;
  const copy = new Uint8Array(buffer, 0, source.length);
  copy.set(source.subarray(kept), kept);
  extendable.add(copy);
  return copy;
}
