import { Sha256 } from "#crypto";

/** For the bytes of a part's version: the unfinished hash of their first `size` bytes. */
const prefixHashes = new WeakMap<Uint8Array, { hash: Sha256; size: number }>();

/**
 * The SHA-256 of `bytes`, whose first `shared` bytes equal those of `base`. The hash of that prefix is kept unfinished,
 * and the next version continues it. So for a part that changes only near its end, only the end is hashed.
 */
export function sha256After(base: Uint8Array, shared: number, bytes: Uint8Array): string {
  const kept = prefixHashes.get(base);
  const start = kept && kept.size <= shared ? kept : { hash: new Sha256(), size: 0 };
  const hash = start.hash.copy().update(bytes.subarray(start.size, shared));
  prefixHashes.set(bytes, { hash, size: shared });
  return hash.copy().update(bytes.subarray(shared)).hex();
}
