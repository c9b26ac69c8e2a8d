import { MIB } from "../../protocol/limits.js";
import { type BlockIdentity, Damage } from "./blocks.js";
import { endOf, lastAtOrBefore, type Range } from "./recipes.js";

/** Output is put together in windows of this size. A block is decoded once for each window that needs it. */
export const WINDOW_BYTES = 2 * MIB;
/** How much of the packs that one window used may stay in memory for the next, to save fetching them again. */
const KEPT_BYTES = 8 * MIB;

export interface LogRange extends Range {
  log: number;
}

/** Where a block is stored: in the pack with this `key`, or, for a tail, in `data` as base64. */
export interface StoredBlock extends BlockIdentity, LogRange {
  key: string | null;
  /** The offset and the size of its stored form in the pack. */
  at: number;
  size: number;
  data: string | null;
}

/** One ranged GET. */
export interface Fetch extends Range {
  key: string;
  log: number;
  /** The index of the last step that needs it, counted over all windows. After that its bytes can be dropped. */
  lastStep: number;
}

/** What one window takes from one pack, or from tails. */
export interface Step {
  fetch: Fetch | undefined;
  /** For each block, the bytes to copy: `from` is an offset in the decoded block, and `to` is one in the window. */
  copies: Map<StoredBlock, { from: number; to: number; length: number }[]>;
}

export interface ReadPlan {
  windows: { length: number; steps: Step[] }[];
  /** In the order of their first use. */
  fetches: Fetch[];
}

/**
 * Plans the reading of `ranges`, one after another. `blocks` has each log's blocks in the order of their addresses. The
 * first pass cuts the output into windows, and notes what each takes from which pack. The second gives each pack of a
 * window one GET, or extends the GET that the previous window made of the same pack.
 */
export function planRead(ranges: readonly LogRange[], blocks: Map<number, StoredBlock[]>): ReadPlan {
  const windows: { length: number; packs: Map<string | null, Step["copies"]> }[] = [];
  for (const range of ranges) {
    const ofLog = blocks.get(range.log) ?? [];
    for (let at = range.start; at < endOf(range); ) {
      const block = ofLog[lastAtOrBefore(ofLog.length, (index) => (ofLog[index] as Range).start, at)];
      if (!block || at >= endOf(block)) throw new Damage(range.log, "a block is missing");
      let window = windows.at(-1);
      if (!window || window.length === WINDOW_BYTES) {
        window = { length: 0, packs: new Map() };
        windows.push(window);
      }
      const length = Math.min(endOf(range) - at, endOf(block) - at, WINDOW_BYTES - window.length);
      const copies = getOrCreate(window.packs, block.key, () => new Map());
      getOrCreate(copies, block, () => []).push({ from: at - block.start, to: window.length, length });
      window.length += length;
      at += length;
    }
  }

  const packEnds = new Map<string | null, number>();
  for (const { key, at, size } of [...blocks.values()].flat())
    packEnds.set(key, Math.max(packEnds.get(key) ?? 0, at + size));

  const plan: ReadPlan = { windows: [], fetches: [] };
  let previous = new Map<string, Fetch>();
  let stepCount = 0;
  for (const { length, packs } of windows) {
    const current = new Map<string, Fetch>();
    const steps: Step[] = [];
    for (const [key, copies] of packs) {
      let fetch: Fetch | undefined;
      if (key !== null) {
        const needed = [...copies.keys()];
        fetch = previous.get(key);
        if (!fetch) {
          const { log, at } = needed[0] as StoredBlock;
          fetch = { key, log, start: at, length: 0, lastStep: 0 };
          plan.fetches.push(fetch);
        }
        for (const block of needed) extendFetch(fetch, block);
        fetch.lastStep = stepCount;
        current.set(key, fetch);
      }
      steps.push({ fetch, copies });
      stepCount++;
    }
    plan.windows.push({ length, steps });
    previous = fetchesToKeep(current, packEnds);
  }
  return plan;
}

function getOrCreate<Key, Value>(map: Map<Key, Value>, key: Key, create: () => NoInfer<Value>): Value {
  if (!map.has(key)) map.set(key, create());
  return map.get(key) as Value;
}

function extendFetch(fetch: Fetch, block: StoredBlock): void {
  const end = Math.max(endOf(fetch), block.at + block.size);
  fetch.start = Math.min(fetch.start, block.at);
  fetch.length = end - fetch.start;
}

/**
 * Chooses which of a window's GETs the next window may share, latest first. A shared GET may still be extended, so each
 * is counted at the most that it could grow to.
 */
function fetchesToKeep(fetches: Map<string, Fetch>, packEnds: Map<string | null, number>): Map<string, Fetch> {
  let bytes = 0;
  return new Map(
    [...fetches].reverse().filter(([key]) => {
      bytes += packEnds.get(key) ?? 0;
      return bytes <= KEPT_BYTES;
    }),
  );
}
