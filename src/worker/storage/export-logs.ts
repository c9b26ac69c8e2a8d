/*
 * The storage side of an export. A stored log may hold bytes of deleted checkpoints and of other sessions' forks, so it
 * cannot be exported as it is. The chosen revisions are copied into new logs, which exist only in the archive.
 */
import { ApiError } from "../../protocol/errors.js";
import { LIMITS, MIB } from "../../protocol/limits.js";
import type { Context } from "../platform/context.js";
import type { Slice } from "./read.js";
import { addPiece, endOf, lastAtOrBefore, lengthOf, type Range, type Recipe, relate } from "./recipes.js";
import { type FlatRevision, loadFlatRevisions, type RevisionRef, ROW_WEIGHT, revisionKey } from "./revisions.js";

/**
 * These bound the memory of a copy: the flat recipes being copied, those kept as possible bases, and the tails read.
 */
const RANGES_AT_ONCE = 200_000;
const RANGES_KEPT = 100_000;
const TAIL_BYTES_AT_ONCE = 4 * MIB;
const REVISIONS_AT_ONCE = 5000;
/** What one item of a copy may have to read. */
const SLICES_AT_ONCE = 20_000;
const BYTES_AT_ONCE = 32 * MIB;
/** A stretch is a range of an original log that lies in one piece in the copy too. All of them are kept in memory. */
const MAX_STRETCHES = 250_000;

/** The search for a base ends at a recipe of this many pieces. */
const SHORT_RECIPE = 16;
const SCATTERED_KEPT = 4;

/** A revision to copy. `ranges`, and its log's `tailBytes`, tell how much memory it will take to read. */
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

/** Bytes that go to the end of the log `to` of the copy. The slice names an original revision. */
export type CopiedSlice = Slice & { to: number };

/**
 * One item of a copy: either more bytes for the ends of logs, or a revision. `weight` is the number of ranges in the
 * flat forms of the revision and its base, which an import must hold in memory to check it.
 */
export type Copied = { slices: CopiedSlice[] } | { revision: RevisionCopy; weight: number };

interface LogCopy {
  number: number;
  length: number;
  /**
   * The ranges of the original log that have been copied, sorted by `start`. `at` is each one's address in the copy.
   */
  stretches: (Range & { at: number })[];
  /** Each copied revision's number in the copy, by its original number. */
  revisions: Map<number, number>;
  /** The numbers of the latest copies that lie in many ranges, newest first. */
  scattered: number[];
}

/**
 * Copies chosen revisions into new logs, which hold each of their bytes once, in the order of first use, and nothing
 * else. Packing and scrubbing may go on meanwhile, because neither changes the address of a live byte.
 */
export class LogCopier {
  readonly counts = { logs: 0, revisions: 0, bytes: 0 };
  private readonly context: Context;
  private readonly owner: number;
  private readonly logs = new Map<number, LogCopy>();
  /** The flat forms of the latest copies, which later ones may use as bases. Keyed by the copy's `revisionKey`. */
  private readonly recent = new Map<string, Recipe>();
  private recentRanges = 0;
  private stretchCount = 0;

  constructor(context: Context, owner: number) {
    this.context = context;
    this.owner = owner;
  }

  /** A revision's log and number in the copy. `copy` must have dealt with it. */
  copyOf({ log, revision }: RevisionRef): RevisionRef {
    const copy = this.logs.get(log) as LogCopy;
    return { log: copy.number, revision: copy.revisions.get(revision) as number };
  }

  /** Yields the bytes and revisions that the copy does not have yet. Bytes come before the revisions that name them. */
  async *copy(originals: readonly Original[]): AsyncGenerator<Copied, void> {
    const wanted = originals.filter(({ log, revision }) => !this.logs.get(log)?.revisions.has(revision));
    for (const batch of inBatches(new Map(wanted.map((original) => [revisionKey(original), original])).values())) {
      const flatRevisions = await loadFlatRevisions(this.context, this.owner, batch);
      const slices: Slice[] = [];
      const revisions = batch.map((original) =>
        this.copyRevision(original, flatRevisions.get(revisionKey(original)), slices),
      );
      // The sort is stable, so each log's bytes stay in the order of their new addresses.
      const copied = slices.map((slice) => ({ ...slice, to: this.copyOf(slice).log })).sort((a, b) => a.to - b.to);
      yield* inReads(copied);
      yield* revisions;
    }
  }

  private copyRevision(original: Original, flatRevision: FlatRevision | undefined, slices: Slice[]): Copied {
    if (!flatRevision) throw new ApiError("NOT_FOUND", "The part was deleted while it was being read");
    const log = this.logs.get(original.log) ?? {
      number: this.counts.logs++,
      length: 0,
      stretches: [],
      revisions: new Map(),
      scattered: [],
    };
    this.logs.set(original.log, log);
    const flat = this.assignAddresses(log, flatRevision, slices);
    const last = log.revisions.size;
    const { base, recipe, baseRanges } = this.chooseBase(log, original, flat);
    if (flat.length > SHORT_RECIPE) log.scattered = [last + 1, ...log.scattered].slice(0, SCATTERED_KEPT);
    log.revisions.set(original.revision, last + 1);
    this.counts.revisions++;
    this.keepAsBase({ log: log.number, revision: last + 1 }, flat);
    return { revision: { log: log.number, base, recipe, sha256: original.sha256 }, weight: flat.length + baseRanges };
  }

  /**
   * The shortest form that is found for a revision. The copy of its own base usually gives it. But in a shared log that
   * may be a part, which is copied after all attachments, so other revisions that are in memory are tried too.
   */
  private chooseBase(
    log: LogCopy,
    original: Original,
    flat: Recipe,
  ): Pick<RevisionCopy, "base" | "recipe"> & { baseRanges: number } {
    let best = { base: null as number | null, recipe: flat, baseRanges: 0 };
    for (const base of new Set([log.revisions.get(original.base ?? 0) ?? 0, log.revisions.size, ...log.scattered])) {
      const baseFlat = this.recent.get(revisionKey({ log: log.number, revision: base }));
      if (!baseFlat) continue;
      const recipe = relate(baseFlat, flat);
      if (recipe.length < best.recipe.length) best = { base, recipe, baseRanges: baseFlat.length };
      if (best.recipe.length <= SHORT_RECIPE) break;
    }
    return best;
  }

  /**
   * Returns a revision's flat form in the copy's addresses. Bytes that the copy lacks get the next free addresses, and
   * are added to `slices`, to be read later.
   */
  private assignAddresses(log: LogCopy, { log: id, revision, flat: original }: FlatRevision, slices: Slice[]): Recipe {
    const { stretches } = log;
    const appendToCopy = (start: number, length: number): number => {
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
        const stretch = stretches[index];
        const isCopied = stretch !== undefined && at < endOf(stretch);
        const length =
          Math.min(endOf(piece), isCopied ? endOf(stretch) : (stretches[index + 1]?.start ?? Infinity)) - at;
        const address = isCopied ? stretch.at + at - stretch.start : appendToCopy(offset, length);
        if (!isCopied && stretch && endOf(stretch) === at && stretch.at + stretch.length === address)
          stretch.length += length;
        else if (!isCopied) this.addStretch(log, index + 1, { start: at, length, at: address });
        addPiece(flat, false, address, length);
        at += length;
        offset += length;
      }
    }
    if (flat.length <= LIMITS.partRanges) return flat;
    // In the copy's order, this revision would lie in more ranges than a part may have. So the addresses just given are
    // taken back, and it is copied whole, as one range that shares nothing.
    log.stretches = stretches
      .filter((stretch) => stretch.at < before.length)
      .map((stretch) => ({ ...stretch, length: Math.min(stretch.length, before.length - stretch.at) }));
    this.counts.bytes -= lengthOf(slices.splice(before.slices));
    log.length = before.length;
    return [{ fromBase: false, start: appendToCopy(0, lengthOf(original)), length: lengthOf(original) }];
  }

  private addStretch(log: LogCopy, index: number, stretch: LogCopy["stretches"][number]): void {
    if (++this.stretchCount > MAX_STRETCHES)
      throw new ApiError("TOO_LARGE", `The parts lie in more than the limit of ${MAX_STRETCHES} separate stretches`);
    log.stretches.splice(index, 0, stretch);
  }

  private keepAsBase(copy: RevisionRef, flat: Recipe): void {
    this.recent.set(revisionKey(copy), flat);
    this.recentRanges += flat.length + ROW_WEIGHT;
    for (const [key, oldest] of this.recent) {
      if (this.recentRanges <= RANGES_KEPT) return;
      this.recent.delete(key);
      this.recentRanges -= oldest.length + ROW_WEIGHT;
    }
  }
}

function* inReads(all: CopiedSlice[]): Generator<Copied, void> {
  let slices: CopiedSlice[] = [];
  let room = BYTES_AT_ONCE;
  for (const slice of all) {
    for (let start = slice.start; start < endOf(slice); ) {
      const length = Math.min(room, endOf(slice) - start);
      slices.push({ ...slice, start, length });
      start += length;
      room -= length;
      if (room > 0 && slices.length < SLICES_AT_ONCE) continue;
      yield { slices };
      [slices, room] = [[], BYTES_AT_ONCE];
    }
  }
  if (slices.length > 0) yield { slices };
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
