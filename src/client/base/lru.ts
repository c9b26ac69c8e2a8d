import { LRUCache } from "lru-cache";

/**
 * A cache that evicts its least recently used entries to stay within `maxBytes`. Pass each entry's `size` to `set`.
 * `set` ignores the size if the key already has that very object, so delete an entry that has grown before setting it.
 */
export function lruCache<Value extends object>(
  maxBytes: number,
  onEvict?: (value: Value) => void,
): LRUCache<string, Value> {
  return new LRUCache<string, Value>({
    // The library takes only positive integers, while users may set `cacheBytes` to 0 or Infinity.
    maxSize: Math.min(Math.max(1, Math.floor(maxBytes)), Number.MAX_SAFE_INTEGER),
    disposeAfter: onEvict && ((value, _key, reason) => reason === "evict" && onEvict(value)),
  });
}
