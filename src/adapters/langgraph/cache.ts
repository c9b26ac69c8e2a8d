import type { ChannelVersions } from "@langchain/langgraph-checkpoint";
import type { LRUCache } from "lru-cache";
import { lruCache } from "../../client/base/lru.js";
import type { HeldParts } from "../../client/index.js";
import { hasMessages } from "./message-lists.js";
import { type Address, type Place, placeIdOf } from "./names.js";
import type { Write } from "./records.js";

/** A checkpoint that is stored on the server, with its parts as bytes that have not been deserialised. */
export interface RawCheckpoint extends Address {
  id: string;
  sequence: number;
  parentKey: string | undefined;
  versions: ChannelVersions;
  parts: HeldParts;
}

interface Entry {
  address: Address;
  /** Missing if writes have arrived before their checkpoint was saved. */
  raw?: RawCheckpoint;
  writes: Map<string, Write>;
  writeBytes: number;
  /** True if `writes` has all the checkpoint's writes. False if some may have been evicted. */
  complete: boolean;
}

/** Roughly what a checkpoint, a part or a write takes besides its bytes. */
const OVERHEAD_BYTES = 512;

/**
 * The checkpoints and pending writes that the saver recently saved or read. It only saves requests and bytes: all of it
 * is on the server too, so nothing is lost when an entry is evicted.
 */
export class CheckpointCache {
  private readonly entries: LRUCache<string, Entry>;
  /** The address last seen in each place. */
  private readonly newest = new Map<string, Address>();
  /**
   * The highest key that has been evicted. Writes can arrive before their checkpoint, and be evicted before it is
   * saved. A checkpoint with a higher key than this cannot have lost any in that way.
   */
  private highestEvictedKey = "";
  /** For each read in progress, the keys of the checkpoints that have been dropped from the cache since it began. */
  private readonly reads = new Set<{ place: string; dropped: Set<string> }>();

  constructor(maxBytes: number) {
    this.entries = lruCache(maxBytes, (entry) => this.evict(entry));
  }

  get(address: Address): RawCheckpoint | undefined {
    return this.entries.get(idOf(address))?.raw;
  }

  /** The checkpoint last saved or read in a session and namespace, which is the best base for the next delta. */
  last(place: Place): RawCheckpoint | undefined {
    const address = this.newest.get(placeIdOf(place));
    return address && this.get(address);
  }

  find(matches: (raw: RawCheckpoint) => boolean): RawCheckpoint | undefined {
    for (const entry of this.entries.rvalues()) if (entry?.raw && matches(entry.raw)) return entry.raw;
    return undefined;
  }

  /** All of a checkpoint's writes, or undefined if the cache may lack some and the server must be asked. */
  writes(address: Address): Write[] | undefined {
    const entry = this.entries.get(idOf(address));
    return entry?.raw && entry.complete ? [...entry.writes.values()] : undefined;
  }

  /**
   * Adds a checkpoint that was just saved. Its only writes are those that `addWrites` was given, unless they were
   * evicted.
   */
  addSaved(raw: RawCheckpoint): void {
    this.add(raw, [], raw.key > this.highestEvictedKey);
  }

  /**
   * Runs `read`, and adds the checkpoint and the writes that it returns.
   *
   * A write that is stored during the read may be missing from the answer. Normally the cache has it from `addWrites`.
   * But if the checkpoint's entry was dropped during the read, the write may be in neither, so the entry is marked
   * incomplete.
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

  /**
   * Adds writes that the server has acknowledged. As there, only a write with a negative index replaces an earlier one.
   */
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

function idOf(address: Address): string {
  return `${placeIdOf(address)}\n${address.key}`;
}
