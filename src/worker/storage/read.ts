import { ApiError } from "../../protocol/errors.js";
import { MIB } from "../../protocol/limits.js";
import type { Context } from "../platform/context.js";
import { jsonList, jsonRows } from "../platform/json-rows.js";
import { named, sql } from "../platform/sql.js";
import { Damage, decodeBlock, MAX_BLOCK_BYTES } from "./blocks.js";
import { markDamaged } from "./logs.js";
import { getObject } from "./objects.js";
import { union } from "./ranges.js";
import { type Fetch, type LogRange, planRead, type ReadPlan, type StoredBlock, WINDOW_BYTES } from "./read-plan.js";
import { endOf, lengthOf, type Range, RecipeIndex } from "./recipes.js";
import { type FlatRevision, loadFlatRevisions, type RevisionRef, revisionKey } from "./revisions.js";

/** A stretch of a revision's content. */
export interface Slice extends RevisionRef, Range {}

const AHEAD_BYTES = 8 * MIB;
const GETS_AT_ONCE = 5;
/** What a read of any size holds, about: the packs in hand and on their way, and two windows. */
const READ_BYTES = AHEAD_BYTES + 2 * WINDOW_BYTES;
const MAX_FRESH_STARTS = 16;

/** The log was rewritten under the read, which must look again where its bytes lie. */
class Moved extends Error {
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
 * `known` saves a query when the caller has already loaded the slices' layouts.
 */
export async function* readSlices(
  context: Context,
  owner: number,
  slices: readonly Slice[],
  known?: Map<string, FlatRevision>,
): AsyncGenerator<Uint8Array, void> {
  const total = lengthOf(slices);
  const lease = await context.lease(Math.min(READ_BYTES, 2 * total));
  const missing = new Set<string>();
  try {
    for (let done = 0, starts = 0; done < total; starts++) {
      const layouts = (starts === 0 && known) || (await loadFlatRevisions(context, owner, slices));
      try {
        const plan = await planSlices(context, owner, after(slices, done), layouts);
        for await (const window of runPlan(context, owner, plan)) {
          done += window.length;
          lease.renew();
          yield window;
        }
      } catch (error) {
        if (!(error instanceof Moved)) throw error;
        // A pack that D1 still names after its object was found missing has not moved: it is lost.
        if (error.missing && missing.has(error.missing.key)) throw new Damage(error.missing.log, "a pack is missing");
        if (error.missing) missing.add(error.missing.key);
        if (starts === MAX_FRESH_STARTS) throw new ApiError("UNAVAILABLE", "The part kept moving while it was read");
      }
    }
  } catch (error) {
    if (error instanceof Damage) await markDamaged(context, [error.log]).catch(() => undefined);
    throw error;
  } finally {
    lease.release();
  }
}

/** The bytes of each slice. The caller bounds their total. */
export async function readAll(
  context: Context,
  owner: number,
  slices: readonly Slice[],
  known?: Map<string, FlatRevision>,
): Promise<Uint8Array[]> {
  const bytes = new Uint8Array(lengthOf(slices));
  let at = 0;
  for await (const window of readSlices(context, owner, slices, known)) {
    bytes.set(window, at);
    at += window.length;
  }
  at = 0;
  return slices.map(({ length }) => {
    at += length;
    return bytes.subarray(at - length, at);
  });
}

function after(slices: readonly Slice[], done: number): Slice[] {
  let skip = done;
  return slices.flatMap((slice) => {
    const cut = Math.min(skip, slice.length);
    skip -= cut;
    return cut < slice.length ? [{ ...slice, start: slice.start + cut, length: slice.length - cut }] : [];
  });
}

/** Finds the blocks that hold the slices today. Tails come with the query, so packing cannot take them away. */
export async function planSlices(
  context: Context,
  owner: number,
  slices: readonly Slice[],
  layouts: Map<string, FlatRevision>,
): Promise<ReadPlan> {
  const rulers = new Map([...layouts].map(([key, { flat }]) => [key, new RecipeIndex(flat)]));
  const ranges = slices.flatMap((slice): LogRange[] => {
    const ruler = rulers.get(revisionKey(slice));
    if (!ruler) throw new ApiError("NOT_FOUND", "The part was deleted while it was being read");
    return ruler.slice(slice.start, slice.length).map(({ start, length }) => ({ log: slice.log, start, length }));
  });
  const byLog = Map.groupBy(ranges, (range) => range.log);
  // Spans that lie further apart than any block is long cannot find the same block twice.
  const spans = jsonRows(
    ["log", "start", "end"],
    [...byLog].flatMap(([log, ofLog]) =>
      union(ofLog, MAX_BLOCK_BYTES).map((span) => ({ log, start: span.start, end: endOf(span) })),
    ),
  );
  const overlapsSpan = sql`b.log = span.log AND b.start > span.start - ${MAX_BLOCK_BYTES}
    AND b.start < span."end" AND b.start + b.length > span.start`;
  const blocksAndTails = sql<StoredBlock>`
    SELECT b.log, b.start, b.length, b.id, p.key, b.at, b.size, NULL AS data
    FROM (${spans}) span
    CROSS JOIN blocks b ON ${overlapsSpan}
    CROSS JOIN packs p ON p.id = b.pack
    UNION ALL
    SELECT b.log, b.start, b.length, b.id, NULL AS key, 0 AS at, b.size, b.data
    FROM (${spans}) span
    CROSS JOIN tails b ON ${overlapsSpan}`;
  const { logs, blocks } = await context.db.read({
    logs: sql<{ id: number; scrubs: number }>`SELECT id, scrubs FROM logs
      WHERE id IN (${jsonList([...byLog.keys()])}) AND +owner = ${owner}`,
    blocks: named("find-blocks", blocksAndTails),
  });
  // A scrub since the recipes were read may have left zeros where they point.
  const scrubs = new Map(logs.map((log) => [log.id, log.scrubs]));
  if (slices.some((slice) => scrubs.get(slice.log) !== layouts.get(revisionKey(slice))?.scrubs)) throw new Moved();
  return planRead(
    ranges,
    Map.groupBy(
      blocks.sort((a, b) => a.start - b.start),
      (block) => block.log,
    ),
  );
}

async function* runPlan(context: Context, owner: number, plan: ReadPlan): AsyncGenerator<Uint8Array, void> {
  const held = new Map<Fetch, Promise<Uint8Array | undefined>>();
  let next = 0;
  const fetchAhead = (needed: Fetch): void => {
    for (let fetch = plan.fetches[next]; fetch; fetch = plan.fetches[++next]) {
      const full = held.size >= GETS_AT_ONCE || lengthOf([fetch, ...held.keys()]) > AHEAD_BYTES;
      if (full && held.has(needed)) return;
      const bytes = getObject(context, fetch.key, fetch);
      // A failure is met by the step that awaits it, if the read gets that far.
      bytes.catch(() => undefined);
      held.set(fetch, bytes);
    }
  };

  let stepIndex = 0;
  for (const { length, steps } of plan.windows) {
    const window = new Uint8Array(length);
    for (const { fetch, copies } of steps) {
      if (fetch) fetchAhead(fetch);
      const fetched = fetch && (await held.get(fetch));
      if (fetch && !fetched) throw new Moved(fetch);
      for (const [block, pieces] of copies) {
        const at = block.at - (fetch?.start ?? 0);
        const stored = fetched?.subarray(at, at + block.size) ?? Buffer.from(block.data ?? "", "base64");
        const bytes = await decodeBlock(context, owner, block, stored);
        for (const { from, to, length } of pieces) window.set(bytes.subarray(from, from + length), to);
      }
      if (fetch?.lastStep === stepIndex) held.delete(fetch);
      stepIndex++;
    }
    yield window;
  }
}
