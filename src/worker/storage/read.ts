import { ApiError } from "../../protocol/errors.js";
import { MIB } from "../../protocol/limits.js";
import type { Context } from "../platform/context.js";
import { Damage, decodeBlock } from "./blocks.js";
import { findBlocks } from "./find-blocks.js";
import { markDamaged } from "./logs.js";
import { getObject } from "./objects.js";
import { type Fetch, type LogRange, planRead, type ReadPlan, WINDOW_BYTES } from "./read-plan.js";
import { lengthOf, type Range, RecipeIndex } from "./recipes.js";
import { type FlatRevision, loadFlatRevisions, type RevisionRef, revisionKey } from "./revisions.js";

/** A range of a revision's content. Its `start` is an offset in that content, and not an address of the log. */
export interface Slice extends RevisionRef, Range {}

/** How much of the packs a read fetches before it needs them. */
const AHEAD_BYTES = 8 * MIB;
const GETS_AT_ONCE = 5;
/** About the most memory that a read of any size uses: the fetched packs, and two windows of output. */
const READ_BYTES = AHEAD_BYTES + 2 * WINDOW_BYTES;
const MAX_RESTARTS = 16;

/** The log was scrubbed or repacked during the read, which must look up again where its bytes lie. */
class LogRewritten extends Error {
  /** The GET that found no object, if that is how the read noticed. */
  readonly missing: Fetch | undefined;

  constructor(missing?: Fetch) {
    super("The log has been rewritten");
    this.missing = missing;
  }
}

export function wholeRevision({ log, revision, size }: RevisionRef & { size: number }): Slice {
  return { log, revision, start: 0, length: size };
}

/**
 * Streams slices, one after another, in bounded memory. Every block is checked before its bytes are given.
 *
 * A read takes no lock. If the sweep rewrites the log meanwhile, the read loads the recipes and blocks again, and goes
 * on from the byte that it had reached. `preloaded` saves the first query, if the caller has the flat revisions.
 */
export async function* readSlices(
  context: Context,
  owner: number,
  slices: readonly Slice[],
  preloaded?: Map<string, FlatRevision>,
): AsyncGenerator<Uint8Array, void> {
  const total = lengthOf(slices);
  const reservation = await context.reserveMemory(Math.min(READ_BYTES, 2 * total));
  const missingKeys = new Set<string>();
  try {
    for (let bytesSent = 0, restarts = 0; bytesSent < total; restarts++) {
      const flatRevisions = (restarts === 0 && preloaded) || (await loadFlatRevisions(context, owner, slices));
      try {
        const plan = await planSlices(context, owner, skipBytes(slices, bytesSent), flatRevisions);
        for await (const window of runPlan(context, owner, plan)) {
          bytesSent += window.length;
          reservation.renew();
          yield window;
        }
      } catch (error) {
        if (!(error instanceof LogRewritten)) throw error;
        // A missing object usually means that its pack was replaced. But if D1 still names the same pack after a
        // restart, the object is lost.
        if (error.missing && missingKeys.has(error.missing.key))
          throw new Damage(error.missing.log, "a pack is missing");
        if (error.missing) missingKeys.add(error.missing.key);
        if (restarts === MAX_RESTARTS) throw new ApiError("UNAVAILABLE", "The part kept moving while it was read");
      }
    }
  } catch (error) {
    if (error instanceof Damage) await markDamaged(context, [error.log]).catch(() => undefined);
    throw error;
  } finally {
    reservation.release();
  }
}

/** Reads each slice into memory. The caller must bound their total length. */
export async function readAll(
  context: Context,
  owner: number,
  slices: readonly Slice[],
  preloaded?: Map<string, FlatRevision>,
): Promise<Uint8Array[]> {
  const bytes = new Uint8Array(lengthOf(slices));
  let at = 0;
  for await (const window of readSlices(context, owner, slices, preloaded)) {
    bytes.set(window, at);
    at += window.length;
  }
  at = 0;
  return slices.map(({ length }) => {
    at += length;
    return bytes.subarray(at - length, at);
  });
}

function skipBytes(slices: readonly Slice[], count: number): Slice[] {
  let skip = count;
  return slices.flatMap((slice) => {
    const cut = Math.min(skip, slice.length);
    skip -= cut;
    return cut < slice.length ? [{ ...slice, start: slice.start + cut, length: slice.length - cut }] : [];
  });
}

/** Finds the blocks that hold the slices now, and plans the GETs. */
export async function planSlices(
  context: Context,
  owner: number,
  slices: readonly Slice[],
  flatRevisions: Map<string, FlatRevision>,
): Promise<ReadPlan> {
  const indexes = new Map([...flatRevisions].map(([key, { flat }]) => [key, new RecipeIndex(flat)]));
  const ranges = slices.flatMap((slice): LogRange[] => {
    const index = indexes.get(revisionKey(slice));
    if (!index) throw new ApiError("NOT_FOUND", "The part was deleted while it was being read");
    return index.slice(slice.start, slice.length).map(({ start, length }) => ({ log: slice.log, start, length }));
  });
  const { scrubs, blocks } = await findBlocks(context, owner, ranges);
  // The recipes were read by an earlier query. If the revision has since been collected and the log scrubbed, these
  // blocks may have zeros where the recipes point, with valid checksums. The count of scrubs is what reveals that.
  if (slices.some((slice) => scrubs.get(slice.log) !== flatRevisions.get(revisionKey(slice))?.scrubs))
    throw new LogRewritten();
  return planRead(ranges, blocks);
}

/** Yields the output window by window, while the GETs for later windows are already under way. */
async function* runPlan(context: Context, owner: number, plan: ReadPlan): AsyncGenerator<Uint8Array, void> {
  const fetches = new Map<Fetch, Promise<Uint8Array | undefined>>();
  let next = 0;
  const fetchAhead = (needed: Fetch): void => {
    for (let fetch = plan.fetches[next]; fetch; fetch = plan.fetches[++next]) {
      const full = fetches.size >= GETS_AT_ONCE || lengthOf([fetch, ...fetches.keys()]) > AHEAD_BYTES;
      if (full && fetches.has(needed)) return;
      const bytes = getObject(context, fetch.key, fetch);
      // The step that awaits this GET throws its failure. If the read ends before that, the failure must not count as
      // an unhandled rejection.
      bytes.catch(() => undefined);
      fetches.set(fetch, bytes);
    }
  };

  let stepIndex = 0;
  for (const { length, steps } of plan.windows) {
    const window = new Uint8Array(length);
    for (const { fetch, copies } of steps) {
      if (fetch) fetchAhead(fetch);
      const fetched = fetch && (await fetches.get(fetch));
      if (fetch && !fetched) throw new LogRewritten(fetch);
      for (const [block, pieces] of copies) {
        const at = block.at - (fetch?.start ?? 0);
        const stored = fetched?.subarray(at, at + block.size) ?? Buffer.from(block.data ?? "", "base64");
        const bytes = await decodeBlock(context, owner, block, stored);
        for (const { from, to, length } of pieces) window.set(bytes.subarray(from, from + length), to);
      }
      if (fetch?.lastStep === stepIndex) fetches.delete(fetch);
      stepIndex++;
    }
    yield window;
  }
}
