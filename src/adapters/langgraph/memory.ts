import type { ChannelVersions } from "@langchain/langgraph-checkpoint";
import { Recent } from "../../client/base/recent.js";
import type { HeldParts } from "../../client/index.js";
import { hasMessages } from "./message-lists.js";
import type { Address, Place } from "./names.js";
import type { Write } from "./records.js";

/** A checkpoint that is on the server, with its bytes. */
export interface Known extends Address {
  id: string;
  sequence: number;
  parentKey: string | undefined;
  versions: ChannelVersions;
  parts: HeldParts;
  /** True if it was last asked for by id, as time travel does, and not as the end of its thread. */
  addressed?: boolean;
}

interface Entry {
  address: Address;
  /** Missing while writes wait for their checkpoint. */
  known?: Known;
  writes: Map<string, Write>;
  writeBytes: number;
  /** False if some writes may have been forgotten. */
  complete: boolean;
}

/** Roughly what a checkpoint, a part or a write takes besides its bytes. */
const OVERHEAD_BYTES = 512;

/** What the saver has lately saved or read. It spares requests and bytes; nothing is lost when it forgets. */
export class Memory {
  private readonly entries: Recent<Entry>;
  /** The address last seen in each place. */
  private readonly newest = new Map<string, Address>();
  /** No writes that came before their checkpoint have been forgotten for a key above this one. */
  private forgottenUpTo = "";
  /** For each read that is under way, the checkpoints that have been forgotten since it began. */
  private readonly reads = new Set<{ place: string; forgotten: Set<string> }>();

  constructor(maxBytes: number) {
    this.entries = new Recent(maxBytes, ({ address }) => {
      if (address.key > this.forgottenUpTo) this.forgottenUpTo = address.key;
      this.drop(address);
    });
  }

  get(address: Address): Known | undefined {
    return this.entries.get(idOf(address))?.known;
  }

  /** The best base for deltas in a place. */
  last(place: Place): Known | undefined {
    const address = this.newest.get(placeIdOf(place));
    return address && this.get(address);
  }

  find(matches: (known: Known) => boolean): Known | undefined {
    for (const { known } of this.entries.values()) if (known && matches(known)) return known;
    return undefined;
  }

  /** All of a checkpoint's writes, or undefined if only the server can tell. */
  writes(address: Address): Write[] | undefined {
    const entry = this.entries.get(idOf(address));
    return entry?.known && entry.complete ? [...entry.writes.values()] : undefined;
  }

  /** A checkpoint that was just saved has only the writes that were added here. */
  remember(known: Known): void {
    this.note(known, [], known.key > this.forgottenUpTo);
  }

  /**
   * Remembers what `read` brings from a place. Writes that are stored while it is under way may be missing from its
   * answer, so if those could have been forgotten here too, it does not count as all of them.
   */
  async rememberRead<Read extends { known: Known; writes: readonly Write[] }>(
    place: Place,
    read: () => Promise<Read | undefined>,
  ): Promise<Read | undefined> {
    const watch = { place: placeIdOf(place), forgotten: new Set<string>() };
    this.reads.add(watch);
    try {
      const found = await read();
      if (found) this.note(found.known, found.writes, !watch.forgotten.has(found.known.key));
      return found;
    } finally {
      this.reads.delete(watch);
    }
  }

  /** Call it once the server has them. */
  addWrites(address: Address, writes: readonly Write[]): void {
    const entry = this.entryAt(address);
    for (const write of writes) addWrite(entry, write, write.index < 0);
    this.keep(entry);
  }

  drop(address: Address): void {
    const place = placeIdOf(address);
    this.entries.delete(idOf(address));
    for (const read of this.reads) if (read.place === place) read.forgotten.add(address.key);
    if (this.newest.get(place)?.key === address.key) this.newest.delete(place);
  }

  dropSession(session: string): void {
    for (const { address } of this.entries.values()) if (address.session === session) this.drop(address);
  }

  private note(known: Known, stored: readonly Write[], complete: boolean): void {
    const entry = this.entryAt(known);
    entry.known = known;
    entry.complete = complete;
    for (const write of stored) addWrite(entry, write, true);
    this.newest.set(placeIdOf(known), entry.address);
    this.keep(entry);
  }

  private entryAt({ session, namespace, key }: Address): Entry {
    const address = { session, namespace, key };
    return this.entries.get(idOf(address)) ?? { address, writes: new Map(), writeBytes: 0, complete: false };
  }

  private keep(entry: Entry): void {
    let bytes = OVERHEAD_BYTES + entry.writeBytes;
    for (const part of entry.known?.parts.values() ?? []) {
      bytes += OVERHEAD_BYTES + part.bytes.length * (hasMessages(part.bytes) ? 3 : 1);
    }
    this.entries.set(idOf(entry.address), entry, bytes);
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
