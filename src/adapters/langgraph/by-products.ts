// A run stores more than its state: its input, a prompt that is cleared again, the state as a subgraph is given it. The
// next turn often makes these again, a little longer. A saver that ran the last turn still holds them, and copies from
// them. For any other saver, each root checkpoint's metadata says where they are.
import { sha256 } from "#crypto";
import { CopyFinder } from "../../client/content/find-copies.js";
import type { RecentValues, WholeValue } from "../../client/content/recent.js";
import { type Cairn, isCairnError, type Source } from "../../client/index.js";
import { KIB } from "../../protocol/limits.js";
import { type Address, NAMESPACE_SEPARATOR } from "./names.js";

/** Fewer bytes than this are not worth a request to read them. */
const MIN_BYTES = 4 * KIB;
const MAX_BY_PRODUCTS = 4;
/** With this limit on a location as JSON, the notes fit in the metadata. */
const MAX_LOCATION_LENGTH = 512;
/** A by-product is read only for a request that has at least this share of its size in new bytes. */
const MIN_NEW_SHARE = 1 / 4;

/** A part's checkpoint and name, or an attachment's namespace, key and name. It has no hash, which would outlive it. */
type Location = [checkpoint: string, part: string] | [namespace: string, key: string, attachment: string];

/** A by-product as the metadata has it. */
export interface Note {
  at: Location;
  /** How many of its bytes the state lacked. */
  size: number;
  /** Set once a later turn has begun. */
  old?: true;
}

/** The by-products of one thread's present turn and of the one before. */
export class ByProducts {
  /** The newest comes first. */
  private all: Note[] = [];
  /** The notes of another saver whose bytes are still to be read, each with its request once that has begun. */
  private unread = new Map<Note, Promise<void> | undefined>();
  /** The locations of the values that have been compared with the state. */
  private compared = new Set<string>();

  get notes(): Note[] | undefined {
    return this.all.length > 0 ? [...this.all] : undefined;
  }

  /** Takes over from the saver that wrote `notes` into a checkpoint's metadata. */
  adopt(notes: unknown): void {
    this.all = Array.isArray(notes) ? notes.filter(isNote).slice(0, MAX_BY_PRODUCTS) : [];
    this.unread = new Map(this.all.map((note) => [note, undefined]));
  }

  beginTurn(): void {
    this.all = this.all.filter((note) => !note.old);
    for (const note of this.all) note.old = true;
  }

  /**
   * Looks among `values` for those that the checkpoint at `address` leaves behind. `state` is its parts, by name, and
   * `above` those of the graphs above it.
   */
  find(address: Address, values: WholeValue[], state: Map<string, Uint8Array>, above: Uint8Array[]): void {
    const present = [...above, ...state.values()];
    const large = new Map(values.filter(({ bytes }) => bytes.length >= MIN_BYTES).map((one) => [idOf(one), one]));
    this.compared = new Set([...this.compared].filter((id) => large.has(id)));
    // Of two values with the same bytes the first is noted, and a part is the quicker to read.
    const due = [...large.values()]
      .filter((value) => !this.compared.has(idOf(value)) && !present.includes(value.bytes) && precedes(value, address))
      .sort((a, b) => Number("part" in b.source) - Number("part" in a.source));
    for (const value of due) this.compared.add(idOf(value));
    // A part that stayed unchanged lies in several checkpoints.
    const distinct = due.filter((value) => value === due.find(({ bytes }) => bytes === value.bytes));

    const finder = new CopyFinder([...present, ...distinct.map(({ bytes }) => bytes)]);
    for (const [index, value] of distinct.entries()) {
      const nextVersion = "part" in value.source ? state.get(value.source.part) : undefined;
      const copies = finder.find(value.bytes, present.length + index, nextVersion && present.indexOf(nextVersion));
      const size = copies.reduce((rest, copy) => rest - copy.length, value.bytes.length);
      if (size >= MIN_BYTES && idOf(value).length <= MAX_LOCATION_LENGTH)
        this.all = [{ at: locationOf(value), size }, ...this.all].slice(0, MAX_BY_PRODUCTS);
    }
  }

  /** Reads into `recent` one by-product that may spare a request its `newBytes`. Returns false if there is none. */
  async readOne(cairn: Cairn, session: string, recent: RecentValues, newBytes: number): Promise<boolean> {
    if (newBytes < MIN_BYTES) return false;
    const note = this.all.find((one) => this.unread.has(one) && newBytes >= MIN_NEW_SHARE * one.size);
    if (!note) return false;
    const reading =
      this.unread.get(note) ??
      read(cairn, session, note.at).then((value) => {
        if (value) recent.addEarlier(value.source, value.bytes);
      });
    this.unread.set(note, reading);
    await reading.finally(() => this.unread.delete(note));
    return true;
  }
}

/** Whether the checkpoint at `address` comes after a value, and so would hold its bytes if they went into the state. */
function precedes({ source, namespace }: WholeValue, address: Address): boolean {
  // Keys sort by time. Writes can be stored while earlier checkpoints still wait to be saved.
  if ("key" in source && source.key >= address.key) return false;
  return (
    address.namespace === "" || `${namespace}${NAMESPACE_SEPARATOR}`.startsWith(address.namespace + NAMESPACE_SEPARATOR)
  );
}

function locationOf({ source, namespace }: WholeValue): Location {
  return "part" in source ? [source.checkpoint ?? "", source.part] : [namespace, source.key, source.attachment];
}

const idOf = (value: WholeValue): string => JSON.stringify(locationOf(value));

function isNote(value: Partial<Note> | null): value is Note {
  const { at, size } = value ?? {};
  const isLocation = Array.isArray(at) && [2, 3].includes(at.length) && at.every((name) => typeof name === "string");
  return isLocation && typeof size === "number";
}

/** Undefined if it cannot be had, as when it has expired. The request then sends those bytes itself. */
async function read(
  cairn: Cairn,
  session: string,
  at: Location,
): Promise<{ source: Source; bytes: Uint8Array } | undefined> {
  try {
    if (at.length === 2) {
      const [checkpoint, part] = at;
      return { source: { checkpoint, part }, bytes: await cairn.checkpoints.readPart(checkpoint, part) };
    }
    const [namespace, key, attachment] = at;
    const checkpoint = await cairn.checkpoints.list({ session, namespace, key, limit: 1 }).first();
    const bytes = checkpoint && (await cairn.checkpoints.readAttachment(checkpoint.id, attachment));
    return bytes && { source: { namespace, key, attachment, sha256: await sha256(bytes) }, bytes };
  } catch (error) {
    if (isCairnError(error)) return undefined;
    throw error;
  }
}
