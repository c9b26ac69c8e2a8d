import { ApiError } from "../../protocol/errors.js";
import { LIMITS, MIB } from "../../protocol/limits.js";
import type { Context } from "../platform/context.js";
import { readSlices, type Slice } from "./read.js";
import { WINDOW_BYTES } from "./read-plan.js";
import { addPiece, endOf, lastAtOrBefore, lengthOf, type Range, type Recipe, relate } from "./recipes.js";
import { type FlatRevision, loadFlatRevisions, type RevisionRef, ROW_WEIGHT, revisionKey } from "./revisions.js";

/** What is held in memory at once: flat recipes being copied, those kept to serve as bases, and tails. */
const RANGES_AT_ONCE = 200_000;
const RANGES_KEPT = 100_000;
const TAIL_BYTES_AT_ONCE = 4 * MIB;
const REVISIONS_AT_ONCE = 5000;
const SLICES_AT_ONCE = 20_000;
/** The separate stretches of logs that one copy can keep track of. */
const MAX_STRETCHES = 250_000;

/** A revision to copy, with what its row and its log's say of it. */
export interface Original extends RevisionRef {
  base: number | null;
  ranges: number;
  sha256: string | null;
  tailBytes: number;
}

/** The next revision of a log of the copy. Its addresses and numbers are the copy's. */
export interface RevisionCopy {
  log: number;
  base: number | null;
  recipe: Recipe;
  sha256: string | null;
}

/** More bytes for the end of a log, or a revision, with the number of ranges in its flat form and its base's. */
export type Copied = { log: number; bytes: Uint8Array } | { revision: RevisionCopy; weight: number };

interface LogCopy {
  number: number;
  length: number;
  /** What has been copied, in the original's order, and where it lies in the copy. */
  stretches: (Range & { at: number })[];
  revisions: Map<number, number>;
}

/**
 * Copies chosen revisions into new logs that hold their bytes, once each, in the order of first use, and nothing else.
 * An address never changes its meaning, so packing and scrubbing may go on meanwhile.
 */
export class LogCopier {
  readonly counts = { logs: 0, revisions: 0, bytes: 0 };
  private readonly context: Context;
  private readonly owner: number;
  private readonly zeros: Uint8Array | undefined;
  private readonly logs = new Map<number, LogCopy>();
  /** The flat forms of the latest copies, by `keyOf` in the copy's numbers. */
  private readonly recent = new Map<string, Recipe>();
  private recentRanges = 0;
  private stretches = 0;

  /** A `rehearsal` reads no block, and gives zeros for the bytes. */
  constructor(context: Context, owner: number, { rehearsal }: { rehearsal: boolean }) {
    this.zeros = rehearsal ? new Uint8Array(WINDOW_BYTES) : undefined;
    this.context = context;
    this.owner = owner;
  }

  /** The copy of a revision, once `copy` has dealt with it. */
  copyOf({ log, revision }: RevisionRef): RevisionRef {
    const copy = this.logs.get(log) as LogCopy;
    return { log: copy.number, revision: copy.revisions.get(revision) as number };
  }

  /** Gives what is not yet in the copy. Bytes come before the revisions that need them. */
  async *copy(originals: readonly Original[]): AsyncGenerator<Copied, void> {
    const wanted = originals.filter(({ log, revision }) => !this.logs.get(log)?.revisions.has(revision));
    for (const batch of inBatches(new Map(wanted.map((original) => [revisionKey(original), original])).values())) {
      const layouts = await loadFlatRevisions(this.context, this.owner, batch);
      const slices: Slice[] = [];
      const revisions = batch.map((original) =>
        this.copyRevision(original, layouts.get(revisionKey(original)), slices),
      );
      // The sort is stable, so each log's bytes stay in the order of their new addresses.
      slices.sort((a, b) => this.copyOf(a).log - this.copyOf(b).log);
      for (let first = 0; first < slices.length; first += SLICES_AT_ONCE)
        yield* this.read(slices.slice(first, first + SLICES_AT_ONCE), layouts);
      yield* revisions;
    }
  }

  private copyRevision(original: Original, layout: FlatRevision | undefined, slices: Slice[]): Copied {
    if (!layout) throw new ApiError("NOT_FOUND", "The part was deleted while it was being read");
    const log = this.logs.get(original.log) ?? {
      number: this.counts.logs++,
      length: 0,
      stretches: [],
      revisions: new Map(),
    };
    this.logs.set(original.log, log);
    const flat = this.place(log, layout, slices);
    const last = log.revisions.size;
    const base = [log.revisions.get(original.base ?? 0) ?? last, last].find((revision) =>
      this.recent.has(revisionKey({ log: log.number, revision })),
    );
    const baseFlat = this.recent.get(revisionKey({ log: log.number, revision: base ?? 0 })) ?? [];
    const delta = relate(baseFlat, flat);
    const form = base && delta.length < flat.length ? { base, recipe: delta } : { base: null, recipe: flat };
    log.revisions.set(original.revision, last + 1);
    this.counts.revisions++;
    this.remember({ log: log.number, revision: last + 1 }, flat);
    return { revision: { log: log.number, ...form, sha256: original.sha256 }, weight: flat.length + baseFlat.length };
  }

  /** A revision's flat form in the copy. What the copy lacks is given an address there, and added to `slices`. */
  private place(log: LogCopy, { log: id, revision, flat: original }: FlatRevision, slices: Slice[]): Recipe {
    const { stretches } = log;
    const take = (start: number, length: number): number => {
      slices.push({ log: id, revision, start, length });
      this.counts.bytes += length;
      log.length += length;
      return log.length - length;
    };
    const flat: Recipe = [];
    const before = { slices: slices.length, length: log.length };
    let offset = 0;
    for (const piece of original) {
      for (let at = piece.start; at < endOf(piece) && flat.length <= LIMITS.partRanges; ) {
        const index = lastAtOrBefore(stretches.length, (i) => (stretches[i] as Range).start, at);
        const known = stretches[index];
        const has = known !== undefined && at < endOf(known);
        const length = Math.min(endOf(piece), has ? endOf(known) : (stretches[index + 1]?.start ?? Infinity)) - at;
        const address = has ? known.at + at - known.start : take(offset, length);
        if (!has && known && endOf(known) === at && known.at + known.length === address) known.length += length;
        else if (!has) this.addStretch(log, index + 1, { start: at, length, at: address });
        addPiece(flat, false, address, length);
        at += length;
        offset += length;
      }
    }
    if (flat.length <= LIMITS.partRanges) return flat;
    // The new order would leave it in more pieces than a part may have, so it alone is copied whole.
    log.stretches = stretches
      .filter((stretch) => stretch.at < before.length)
      .map((stretch) => ({ ...stretch, length: Math.min(stretch.length, before.length - stretch.at) }));
    this.counts.bytes -= lengthOf(slices.splice(before.slices));
    log.length = before.length;
    return [{ fromBase: false, start: take(0, lengthOf(original)), length: lengthOf(original) }];
  }

  private addStretch(log: LogCopy, index: number, stretch: LogCopy["stretches"][number]): void {
    if (++this.stretches > MAX_STRETCHES)
      throw new ApiError("TOO_LARGE", `The parts lie in more than the limit of ${MAX_STRETCHES} separate stretches`);
    log.stretches.splice(index, 0, stretch);
  }

  private remember(copy: RevisionRef, flat: Recipe): void {
    this.recent.set(revisionKey(copy), flat);
    this.recentRanges += flat.length + ROW_WEIGHT;
    for (const [key, oldest] of this.recent) {
      if (this.recentRanges <= RANGES_KEPT) return;
      this.recent.delete(key);
      this.recentRanges -= oldest.length + ROW_WEIGHT;
    }
  }

  /** Reads slices of many logs at once, and cuts the bytes where the log changes. */
  private async *read(slices: Slice[], layouts: Map<string, FlatRevision>): AsyncGenerator<Copied, void> {
    const runs = [...Map.groupBy(slices, (slice) => this.copyOf(slice).log)]
      .map(([log, ofLog]) => ({ log, left: lengthOf(ofLog) }))
      .reverse();
    const windows = this.zeros
      ? repeat(this.zeros, lengthOf(slices))
      : readSlices(this.context, this.owner, slices, layouts);
    for await (const window of windows) {
      for (let at = 0; at < window.length; ) {
        const run = runs.at(-1) as (typeof runs)[number];
        const bytes = window.subarray(at, at + run.left);
        at += bytes.length;
        run.left -= bytes.length;
        if (run.left === 0) runs.pop();
        yield { log: run.log, bytes };
      }
    }
  }
}

function* repeat(window: Uint8Array, length: number): Generator<Uint8Array, void> {
  for (let left = length; left > 0; left -= window.length) yield window.subarray(0, left);
}

function* inBatches(originals: Iterable<Original>): Generator<Original[], void> {
  let batch: Original[] = [];
  let logs = new Set<number>();
  let [ranges, tailBytes] = [0, 0];
  for (const original of originals) {
    batch.push(original);
    ranges += original.ranges;
    if (!logs.has(original.log)) tailBytes += original.tailBytes;
    logs.add(original.log);
    if (ranges < RANGES_AT_ONCE && tailBytes < TAIL_BYTES_AT_ONCE && batch.length < REVISIONS_AT_ONCE) continue;
    yield batch;
    [batch, logs, ranges, tailBytes] = [[], new Set(), 0, 0];
  }
  if (batch.length > 0) yield batch;
}
