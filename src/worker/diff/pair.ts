import { KIB, MIB } from "../../protocol/limits.js";
import type { StoredPart } from "../model/stored-parts.js";
import { type Context, withMemory } from "../platform/context.js";
import { readAll } from "../storage/read.js";
import { type FlatRevision, loadFlatRevisions, revisionKey } from "../storage/revisions.js";
import { type Anchor, findAnchors } from "./anchors.js";
import type { Budget } from "./budget.js";
import { commonEnd, commonStart, NOTHING } from "./bytes.js";

/** A read takes this much more on each side, so that a look just around it needs no other. */
export const MARGIN = 16 * KIB;
const MAX_STEP = 4 * MIB;

export interface Reading {
  context: Context;
  owner: number;
  budget: Budget;
}

/** The lengths of reads that look for something: small at first, since it is usually near. */
export function* steps(total: number): Generator<{ done: number; length: number }> {
  for (let done = 0, step = MARGIN; done < total; done += step, step = Math.min(MAX_STEP, 8 * step)) {
    yield { done, length: Math.min(step, total - done) };
  }
}

/** One side's bytes. A part that is missing has none. */
export class Side {
  readonly held: StoredPart | undefined;
  readonly size: number;
  private readonly reading: Reading;
  private readonly layouts: Map<string, FlatRevision>;
  private last = { start: 0, bytes: NOTHING };

  constructor(reading: Reading, layouts: Map<string, FlatRevision>, held: StoredPart | undefined) {
    this.held = held;
    this.size = held?.size ?? 0;
    this.reading = reading;
    this.layouts = layouts;
  }

  /** What there is from `from` up to `to`. For a long stretch, the caller holds a lease. */
  async read(from: number, to: number): Promise<Buffer> {
    const [first, end] = [Math.max(0, from), Math.min(this.size, to)];
    if (!this.held || first >= end) return NOTHING;
    if (first < this.last.start || end > this.last.start + this.last.bytes.length) {
      const { context, owner, budget } = this.reading;
      const start = Math.max(0, first - MARGIN);
      const slice = { ...this.held, start, length: Math.min(this.size, end + MARGIN) - start };
      budget.read(slice.length);
      this.forget();
      const [bytes = NOTHING] = await readAll(context, owner, [slice], this.layouts);
      this.last = { start, bytes: Buffer.from(bytes.buffer, bytes.byteOffset, bytes.length) };
    }
    return this.last.bytes.subarray(first - this.last.start, end - this.last.start);
  }

  forget(): void {
    this.last = { start: 0, bytes: NOTHING };
  }
}

/** Two versions of a part. What their recipes show them to share is never read. */
export class Pair {
  readonly before: Side;
  readonly after: Side;
  /** In the order of `after`. */
  readonly anchors: Anchor[];
  private readonly context: Context;

  static async open(reading: Reading, before: StoredPart | undefined, after: StoredPart | undefined): Promise<Pair> {
    const refs = [before, after].filter((held) => held !== undefined);
    reading.budget.read(0);
    return new Pair(reading, await loadFlatRevisions(reading.context, reading.owner, refs), before, after);
  }

  private constructor(reading: Reading, layouts: Map<string, FlatRevision>, before?: StoredPart, after?: StoredPart) {
    this.context = reading.context;
    this.before = new Side(reading, layouts, before);
    this.after = new Side(reading, layouts, after);
    const [a, b] = [before, after].map((held) => held && layouts.get(revisionKey(held)));
    this.anchors = a && b && a.log === b.log ? findAnchors(a.flat, b.flat) : [];
  }

  get shorter(): number {
    return Math.min(this.before.size, this.after.size);
  }

  /** How many bytes are equal from the start. */
  sharedStart(): Promise<number> {
    const known = this.anchors.filter(({ before, after }) => before === after);
    return this.run(
      known.map(({ after, length }) => [after, after + length]),
      this.shorter,
      async (from, to) => commonStart(await this.before.read(from, to), await this.after.read(from, to)),
    );
  }

  /** How many bytes are equal from the end, not counting the first `start` of either side. */
  sharedEnd(start: number): Promise<number> {
    const [a, b] = [this.before.size, this.after.size];
    const known = this.anchors.filter(({ before, after }) => a - before === b - after).reverse();
    return this.run(
      known.map(({ after, length }) => [b - after - length, b - after]),
      this.shorter - start,
      async (from, to) => commonEnd(await this.before.read(a - to, a - from), await this.after.read(b - to, b - from)),
    );
  }

  /** Holds a lease for work on long stretches, which are let go with it. */
  holding<Result>(bytes: number, work: () => Promise<Result>): Promise<Result> {
    return withMemory(this.context, bytes, async () => {
      try {
        return await work();
      } finally {
        if (bytes > MIB) for (const side of [this.before, this.after]) side.forget();
      }
    });
  }

  /** The length of an equal run, of at most `most`. Only what lies between its `known` stretches is compared. */
  private async run(
    known: [from: number, to: number][],
    most: number,
    compare: (from: number, to: number) => Promise<number>,
  ): Promise<number> {
    let at = 0;
    for (const [from, to] of [...known, [most, most] as const]) {
      for (const { done, length } of steps(Math.min(from, most) - at)) {
        const equal = await this.holding(2 * length, () => compare(at + done, at + done + length));
        if (equal < length) return at + done + equal;
      }
      at = to;
    }
    return most;
  }
}
