import type { ChannelVersions } from "@langchain/langgraph-checkpoint";
import type { LRUCache } from "lru-cache";
import { lruCache } from "../../client/base/lru.js";
import type { HeldParts } from "../../client/index.js";
import { hasMessages } from "./message-lists.js";
import type { Address, Place } from "./names.js";
import type { Write } from "./records.js";

/** A checkpoint that is on the server, with its bytes. */
export interface RawCheckpoint extends Address {
  id: string;
  sequence: number;
  parentKey: string | undefined;
  versions: ChannelVersions;
  parts: HeldParts;
  /** True if it was last asked for by id, as time travel does, and not as the end of its thread. */
  requestedById?: boolean;
}

interface Entry {
  address: Address;
  /** Missing while writes wait for their checkpoint. */
  raw?: RawCheckpoint;
  writes: Map<string, Write>;
  writeBytes: number;
  /** False if some writes may have been forgotten. */
  complete: boolean;
}

/** Roughly what a checkpoint, a part or a write takes besides its bytes. */
const OVERHEAD_BYTES = 512;

/** What the saver has lately saved or read. It spares requests and bytes; nothing is lost when it forgets. */
export class CheckpointCache {
  private readonly entries: LRUCache<string, Entry>;
  /** The address last seen in each place. */
  private readonly newest = new Map<string, Address>();
  /** No writes that came before their checkpoint have been forgotten for a key above this one. */
  private highestEvictedKey = "";
  /** For each read that is under way, the checkpoints that have been forgotten since it began. */
  private readonly reads = new Set<{ place: string; dropped: Set<string> }>();

  constructor(maxBytes: number) {
    this.entries = lruCache(maxBytes, (entry) => this.evict(entry));
  }

  get(address: Address): RawCheckpoint | undefined {
    return this.entries.get(idOf(address))?.raw;
  }

  /** The best base for deltas in a place. */
  last(place: Place): RawCheckpoint | undefined {
    const address = this.newest.get(placeIdOf(place));
    return address && this.get(address);
  }

  find(matches: (raw: RawCheckpoint) => boolean): RawCheckpoint | undefined {
    for (const entry of this.entries.rvalues()) if (entry?.raw && matches(entry.raw)) return entry.raw;
    return undefined;
  }

  /** All of a checkpoint's writes, or undefined if only the server can tell. */
  writes(address: Address): Write[] | undefined {
    const entry = this.entries.get(idOf(address));
    return entry?.raw && entry.complete ? [...entry.writes.values()] : undefined;
  }

  /** A checkpoint that was just saved has only the writes that were added here. */
  addSaved(raw: RawCheckpoint): void {
    this.add(raw, [], raw.key > this.highestEvictedKey);
  }

  /**
   * Remembers what `read` brings from a place. Writes that are stored while it is under way may be missing from its
   * answer, so if those could have been forgotten here too, it does not count as all of them.
   */
  async addFetched<Read extends { raw: RawCheckpoint; writes: readonly Write[] }>(
    place: Place,
    read: () => Promise<Read | undefined>,
  ): Promise<Read | undefined> {
    const watch = { place: placeIdOf(place), dropped: new Set<string>() };
    this.reads.add(watch);
    try {
      const found = await read();
      if (found) this.add(found.raw, found.writes, !watch.dropped.has(found.raw.key));
      return found;
    } finally {
      this.reads.delete(watch);
    }
  }

  /** Call it once the server has them. */
  addWrites(address: Address, writes: readonly Write[]): void {
    const entry = this.entryAt(address);
    for (const write of writes) addWrite(entry, write, write.index < 0);
    this.put(entry);
  }

  drop(address: Address): void {
    const place = placeIdOf(address);
    this.entries.delete(idOf(address));
    for (const read of this.reads) if (read.place === place) read.dropped.add(address.key);
    if (this.newest.get(place)?.key === address.key) this.newest.delete(place);
  }

  dropSession(session: string): void {
    for (const { address } of [...this.entries.values()]) if (address.session === session) this.drop(address);
  }

  private add(raw: RawCheckpoint, stored: readonly Write[], complete: boolean): void {
    const entry = this.entryAt(raw);
    entry.raw = raw;
    entry.complete = complete;
    for (const write of stored) addWrite(entry, write, true);
    this.newest.set(placeIdOf(raw), entry.address);
    this.put(entry);
  }

  private entryAt({ session, namespace, key }: Address): Entry {
    const address = { session, namespace, key };
    return this.entries.get(idOf(address)) ?? { address, writes: new Map(), writeBytes: 0, complete: false };
  }

  private put(entry: Entry): void {
    let bytes = OVERHEAD_BYTES + entry.writeBytes;
    for (const part of entry.raw?.parts.values() ?? []) {
      bytes += OVERHEAD_BYTES + part.bytes.length * (hasMessages(part.bytes) ? 3 : 1);
    }
    const id = idOf(entry.address);
    this.entries.delete(id);
    if (bytes > this.entries.maxSize) this.evict(entry);
    else this.entries.set(id, entry, { size: bytes });
  }

  /** Drops an entry for lack of room, and records that its writes are no longer all here. */
  private evict({ address }: Entry): void {
    if (address.key > this.highestEvictedKey) this.highestEvictedKey = address.key;
    this.drop(address);
  }
}

function addWrite(entry: Entry, write: Write, replaces: boolean): void {
  const slot = `${write.index}:${write.task}`;
  const before = entry.writes.get(slot);
  if (before && !replaces) return;
  entry.writes.set(slot, write);
  entry.writeBytes += write.bytes.length - (before ? before.bytes.length : -OVERHEAD_BYTES);
}

function placeIdOf({ session, namespace }: Place): string {
  return `${session}\n${namespace}`;
}

function idOf(address: Address): string {
  return `${placeIdOf(address)}\n${address.key}`;
}
