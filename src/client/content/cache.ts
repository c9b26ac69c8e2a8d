import type { LRUCache } from "lru-cache";
import type { Checkpoint } from "../../protocol/checkpoints.js";
import { lruCache } from "../base/lru.js";

/**
 * A held part is one whose bytes the client has in memory, as they are in one checkpoint. The next save sends a delta
 * against it, and the next read asks for one. Never change its bytes.
 */
export interface HeldPart {
  checkpoint: string;
  bytes: Uint8Array;
  sha256: string;
  contentType: string;
}

/** Held parts, by name. */
export type HeldParts = ReadonlyMap<string, HeldPart>;

/** Roughly the memory that an entry takes besides its bytes. Counting it limits the number of empty parts too. */
const ENTRY_BYTES = 512;

/**
 * Keeps the parts that were last saved or loaded in each scope, which is a session and namespace. When it is full, the
 * least recently used scope is evicted.
 */
export class PartCache {
  private readonly maxBytes: number;
  private readonly scopes: LRUCache<string, HeldParts>;

  constructor(maxBytes: number) {
    this.maxBytes = maxBytes;
    this.scopes = lruCache(maxBytes);
  }

  get bytes(): number {
    return this.scopes.calculatedSize;
  }

  get(scope: string): HeldParts {
    return this.scopes.get(scope) ?? new Map();
  }

  /** Replaces what a scope holds, with as many of `parts` as fit. */
  set(scope: string, parts: HeldParts): void {
    const kept = new Map<string, HeldPart>();
    let bytes = 0;
    for (const [name, part] of parts) {
      // A view keeps its whole buffer alive.
      const cost = part.bytes.buffer.byteLength + ENTRY_BYTES + 2 * (scope.length + name.length);
      if (bytes + cost > this.maxBytes) continue;
      kept.set(name, part);
      bytes += cost;
    }
    if (kept.size === 0) this.delete(scope);
    else this.scopes.set(scope, kept, { size: bytes });
  }

  /**
   * Records that `parts` were just saved in `checkpoint`, or loaded from it.
   *
   * A part that was held before stays if the checkpoint has a part of that name. If its bytes are the same there, it
   * now names this checkpoint as its base, because older checkpoints expire first and a delta needs a live base.
   */
  advance(scope: string, checkpoint: Checkpoint, parts: HeldParts): void {
    const next = new Map(parts);
    for (const [name, held] of this.get(scope)) {
      const part = Object.hasOwn(checkpoint.parts, name) ? checkpoint.parts[name] : undefined;
      if (!part || next.has(name)) continue;
      const same = part.sha256 === held.sha256;
      next.set(name, same ? { ...held, checkpoint: checkpoint.id, contentType: part.contentType } : held);
    }
    this.set(scope, next);
  }

  delete(scope: string): void {
    this.scopes.delete(scope);
  }
}

/**
 * The checkpoint to send as `have`. A read can name only one, so this picks the one of which the most bytes are held.
 */
export function bestBase(parts: HeldParts): string | undefined {
  const sizes = new Map<string, number>();
  for (const { checkpoint, bytes } of parts.values())
    sizes.set(checkpoint, (sizes.get(checkpoint) ?? 0) + bytes.length);
  return [...sizes].sort((a, b) => b[1] - a[1])[0]?.[0];
}
