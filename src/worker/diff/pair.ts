import { KIB, MIB } from "../../protocol/limits.js";
import type { StoredPart } from "../model/stored-parts.js";
import { type Context, withMemory } from "../platform/context.js";
import { readAll } from "../storage/read.js";
import { type FlatRevision, loadFlatRevisions, revisionKey } from "../storage/revisions.js";
import { type Anchor, findAnchors } from "./anchors.js";
import type { Budget } from "./budget.js";
import { commonEnd, commonStart, NOTHING } from "./bytes.js";

/** Each read fetches this much extra at both ends, so that a look at the nearby bytes needs no second read. */
export const MARGIN = 16 * KIB;
const MAX_STEP = 4 * MIB;

export interface Reading {
  context: Context;
  owner: number;
  budget: Budget;
}

/**
 * Splits a search through `total` bytes into reads that grow in length. They start small because what is sought is
 * usually near.
 */
export function* growingReads(total: number): Generator<{ done: number; length: number }> {
  for (let done = 0, step = MARGIN; done < total; done += step, step = Math.min(MAX_STEP, 8 * step)) {
    yield { done, length: Math.min(step, total - done) };
  }
}

/** Reads one of the two versions of a part, and remembers the last read. A missing part reads as empty. */
export class Side {
  readonly part: StoredPart | undefined;
  readonly size: number;
  private readonly reading: Reading;
  private readonly revisions: Map<string, FlatRevision>;
  private last = { start: 0, bytes: NOTHING };

  constructor(reading: Reading, revisions: Map<string, FlatRevision>, part: StoredPart | undefined) {
    this.part = part;
    this.size = part?.size ?? 0;
    this.reading = reading;
    this.revisions = revisions;
  }

  /** The bytes `from` up to `to`, clipped to the part. For a long stretch, the caller must have reserved memory. */
  async read(from: number, to: number): Promise<Buffer> {
    const [first, end] = [Math.max(0, from), Math.min(this.size, to)];
    if (!this.part || first >= end) return NOTHING;
    if (first < this.last.start || end > this.last.start + this.last.bytes.length) {
      const { context, owner, budget } = this.reading;
      const start = Math.max(0, first - MARGIN);
      const slice = { ...this.part, start, length: Math.min(this.size, end + MARGIN) - start };
      budget.read(slice.length);
      this.forget();
      const [bytes = NOTHING] = await readAll(context, owner, [slice], this.revisions);
      this.last = { start, bytes: Buffer.from(bytes.buffer, bytes.byteOffset, bytes.length) };
    }
    return this.last.bytes.subarray(first - this.last.start, end - this.last.start);
  }

  forget(): void {
    this.last = { start: 0, bytes: NOTHING };
  }
}

/** Two versions of a part. Bytes that their recipes show to be shared are never read. */
export class Pair {
  readonly before: Side;
  readonly after: Side;
  /** In the order of `after`. */
  readonly anchors: Anchor[];
  private readonly context: Context;

  static async open(reading: Reading, before: StoredPart | undefined, after: StoredPart | undefined): Promise<Pair> {
    const refs = [before, after].filter((part) => part !== undefined);
    reading.budget.read(0);
    return new Pair(reading, await loadFlatRevisions(reading.context, reading.owner, refs), before, after);
  }

  private constructor(reading: Reading, revisions: Map<string, FlatRevision>, before?: StoredPart, after?: StoredPart) {
    this.context = reading.context;
    this.before = new Side(reading, revisions, before);
    this.after = new Side(reading, revisions, after);
    const [a, b] = [before, after].map((part) => part && revisions.get(revisionKey(part)));
    this.anchors = a && b && a.log === b.log ? findAnchors(a.flat, b.flat) : [];
  }

  get shorter(): number {
    return Math.min(this.before.size, this.after.size);
  }

  /** How many bytes are equal from the start. */
  sharedStart(): Promise<number> {
    const known = this.anchors.filter(({ before, after }) => before === after);
    return this.equalLength(
      known.map(({ after, length }) => [after, after + length]),
      this.shorter,
      async (from, to) => commonStart(await this.before.read(from, to), await this.after.read(from, to)),
    );
  }

  /** How many bytes are equal from the end, not counting the first `start` of either side. */
  sharedEnd(start: number): Promise<number> {
    const [a, b] = [this.before.size, this.after.size];
    const known = this.anchors.filter(({ before, after }) => a - before === b - after).reverse();
    return this.equalLength(
      known.map(({ after, length }) => [b - after - length, b - after]),
      this.shorter - start,
      async (from, to) => commonEnd(await this.before.read(a - to, a - from), await this.after.read(b - to, b - from)),
    );
  }

  /**
   * Reserves memory while `work` runs. After large work, the remembered reads are dropped, since nothing accounts for
   * them any more.
   */
  withMemory<Result>(bytes: number, work: () => Promise<Result>): Promise<Result> {
    return withMemory(this.context, bytes, async () => {
      try {
        return await work();
      } finally {
        if (bytes > MIB) for (const side of [this.before, this.after]) side.forget();
      }
    });
  }

  /**
   * Counts the equal bytes from one end, up to `most`. The `known` stretches are equal already, so only the gaps
   * between them are compared.
   */
  private async equalLength(
    known: [from: number, to: number][],
    most: number,
    compare: (from: number, to: number) => Promise<number>,
  ): Promise<number> {
    let at = 0;
    for (const [from, to] of [...known, [most, most] as const]) {
      for (const { done, length } of growingReads(Math.min(from, most) - at)) {
        const equal = await this.withMemory(2 * length, () => compare(at + done, at + done + length));
        if (equal < length) return at + done + equal;
      }
      at = to;
    }
    return most;
  }
}
