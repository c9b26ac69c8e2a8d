import { KIB } from "../../protocol/limits.js";
import { Sha256, sha256 } from "../base/sha256.js";

/** By a version's bytes: the unfinished hash of a start of them, which the next version will probably share. */
const begun = new WeakMap<Uint8Array, Sha256>();

const LEAST_BYTES = 256 * KIB;
/** Web Crypto is about this many times as fast as `Sha256`, but cannot go on from where it stopped. */
const SLOWNESS = 8;

/**
 * The SHA-256 of `bytes`, of which the first `shared` are those of `base`. For a part that changes only near its end,
 * the hash of the start catches up over a few versions, and from then on only the end is hashed.
 */
export async function sha256After(base: Uint8Array, shared: number, bytes: Uint8Array): Promise<string> {
  const affordable = Math.floor(bytes.length / SLOWNESS);
  if (bytes.length < LEAST_BYTES || bytes.length - shared > affordable) return sha256(bytes);
  const before = begun.get(base);
  const hash = before && before.size <= shared ? before.copy() : new Sha256();
  hash.update(bytes.subarray(hash.size, Math.min(shared, hash.size + affordable)));
  begun.set(bytes, hash);
  return hash.size === shared ? hash.copy().update(bytes.subarray(shared)).hex() : sha256(bytes);
}
