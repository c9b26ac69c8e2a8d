import type { PieceOp } from "../../protocol/delta.js";
import { KIB } from "../../protocol/limits.js";
import type { Source } from "../../protocol/save.js";
import type { HeldParts } from "./cache.js";
import { MIN_COPY } from "./find-copies.js";

/** Bytes that the server has, at `offset` in `source`. */
export interface HeldBytes {
  source: Source;
  offset: number;
  bytes: Uint8Array;
}

/** A part or an attachment of a session, with all its bytes. */
export interface WholeValue {
  source: Source;
  namespace: string;
  bytes: Uint8Array;
}

interface Entry {
  source: Source;
  /** Undefined for a value that this writer has neither saved nor resumed from. */
  namespace: string | undefined;
  /** The same for all versions of a part, or of an attachment. */
  name: string;
  held: HeldBytes[];
  /** The pieces that it was sent as, for as long as it is held whole. */
  pieces: PieceOp[] | undefined;
}

interface RequestUnderWay {
  newBytes: Uint8Array;
  ended: Promise<void>;
}

const MAX_VALUES = 512;
/** So many values that are larger than this are held whole. */
const LARGE_VALUES = 4;
const LARGE_BYTES = 16 * KIB;

/**
 * The parts and attachments that one writer lately sent to a session, for its next requests to copy from. It only saves
 * bytes: a request checks each source, and does without those that the server no longer has.
 *
 * A workflow may repeat its whole state in every value. So of the older large values only the bytes that were new in
 * them are held, since the rest is in the values that they copied from.
 */
export class RecentValues {
  /** The oldest comes first. */
  private entries: Entry[] = [];
  private readonly requests = new Set<RequestUnderWay>();

  /** Roughly the memory that it takes. */
  get bytes(): number {
    return this.held().reduce((sum, { bytes }) => sum + bytes.length, KIB);
  }

  held(): HeldBytes[] {
    return this.entries.flatMap((entry) => entry.held);
  }

  /** The values that were added with a namespace, and are still held whole. */
  whole(): WholeValue[] {
    return this.entries.flatMap(({ source, namespace, held: [first], pieces }) =>
      pieces && first && namespace !== undefined ? { source, namespace, bytes: first.bytes } : [],
    );
  }

  /** Adds a value that the server has stored. `pieces` are those that it was sent as, if that is known. */
  add(source: Source, namespace: string, bytes: Uint8Array, pieces: PieceOp[] = [bytes.length]): void {
    if (bytes.length < MIN_COPY) return;
    const name = JSON.stringify([namespace, "part" in source ? source.part : [source.key, source.attachment]]);
    const others = this.entries.filter((entry) => "part" in source || entry.name !== name);
    for (const entry of others) if (entry.name === name) keepOnlyNewBytes(entry);
    this.keep([...others, { source, namespace, name, held: [{ source, offset: 0, bytes }], pieces }]);
  }

  /** Adds a value that was read only to be copied from. It is no version of any other. */
  addEarlier(source: Source, bytes: Uint8Array): void {
    const held = [{ source, offset: 0, bytes }];
    this.keep([...this.entries, { source, namespace: undefined, name: "", held, pieces: [] }]);
  }

  /** Adds parts that were read. Which of their bytes were new is not known, so each is held whole or not at all. */
  addRead(namespace: string, parts: HeldParts): void {
    for (const [part, { checkpoint, bytes }] of parts) this.add({ checkpoint, part }, namespace, bytes, []);
  }

  /** Forgets sources that the server has refused. Retention takes the oldest first, so all older ones go too. */
  forget(sources: readonly Source[]): void {
    const isGone = this.entries.map((entry) => sources.includes(entry.source));
    this.entries = this.entries.slice(isGone.lastIndexOf(true) + 1);
  }

  /** The requests that have been planned, and have not yet been answered. */
  underWay(): RequestUnderWay[] {
    return [...this.requests];
  }

  /** Records that a request with these new bytes is under way, until the function that is returned is called. */
  begin(newBytes: Uint8Array): () => void {
    let resolve = (): void => {};
    const ended = new Promise<void>((resolveEnded) => {
      resolve = resolveEnded;
    });
    const request = { newBytes, ended };
    this.requests.add(request);
    return () => {
      this.requests.delete(request);
      resolve();
    };
  }

  /** Holds as much of `entries` as the limits allow. */
  private keep(entries: Entry[]): void {
    const large = entries.filter((entry) => entry.pieces && (entry.held[0]?.bytes.length ?? 0) > LARGE_BYTES);
    for (const entry of large.slice(0, -LARGE_VALUES)) keepOnlyNewBytes(entry);
    this.entries = entries.filter((entry) => entry.held.length > 0).slice(-MAX_VALUES);
  }
}

function keepOnlyNewBytes(entry: Entry): void {
  const [whole] = entry.held;
  if (!whole || !entry.pieces) return;
  entry.held = [];
  let offset = 0;
  for (const piece of entry.pieces) {
    // The bytes are copied, because a view would keep the whole value in memory.
    if (typeof piece === "number" && piece >= MIN_COPY)
      entry.held.push({ source: entry.source, offset, bytes: whole.bytes.slice(offset, offset + piece) });
    offset += typeof piece === "number" ? piece : piece[2];
  }
  entry.pieces = undefined;
}
