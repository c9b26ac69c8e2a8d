import { MIB } from "../../protocol/limits.js";
import { type BlockIdentity, Damage } from "./blocks.js";
import { endOf, lastAtOrBefore, type Range } from "./recipes.js";

/** Output is put together in windows of this size, and a block is decoded once for each that needs it. */
export const WINDOW_BYTES = 2 * MIB;
/** How much of a window's packs is kept for the next window, rather than fetched again. */
const CARRY_BYTES = 8 * MIB;

export interface LogRange extends Range {
  log: number;
}

/** A block in a pack, or a tail, which has its `data` instead of a `key`. */
export interface StoredBlock extends BlockIdentity, LogRange {
  key: string | null;
  at: number;
  size: number;
  data: string | null;
}

/** One ranged GET. */
export interface Fetch extends Range {
  key: string;
  log: number;
  /** The index of the last step that needs it. */
  lastStep: number;
}

/** What one window takes from one pack, or from tails. */
export interface Step {
  fetch: Fetch | undefined;
  copies: Map<StoredBlock, { from: number; to: number; length: number }[]>;
}

export interface ReadPlan {
  windows: { length: number; steps: Step[] }[];
  /** In the order of their first use. */
  fetches: Fetch[];
}

/** Plans the reading of `ranges`, one after another. `blocks` has each log's blocks in order. */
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
      const copies = entry(window.packs, block.key, () => new Map());
      entry(copies, block, () => []).push({ from: at - block.start, to: window.length, length });
      window.length += length;
      at += length;
    }
  }

  const reach = new Map<string | null, number>();
  for (const { key, at, size } of [...blocks.values()].flat()) reach.set(key, Math.max(reach.get(key) ?? 0, at + size));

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
        for (const block of needed) stretch(fetch, block);
        fetch.lastStep = stepCount;
        current.set(key, fetch);
      }
      steps.push({ fetch, copies });
      stepCount++;
    }
    plan.windows.push({ length, steps });
    previous = carried(current, reach);
  }
  return plan;
}

function entry<Key, Value>(map: Map<Key, Value>, key: Key, create: () => NoInfer<Value>): Value {
  if (!map.has(key)) map.set(key, create());
  return map.get(key) as Value;
}

function stretch(fetch: Fetch, block: StoredBlock): void {
  const end = Math.max(endOf(fetch), block.at + block.size);
  fetch.start = Math.min(fetch.start, block.at);
  fetch.length = end - fetch.start;
}

/** A fetch that is carried on may still grow, so each counts with the most that it could reach. */
function carried(fetches: Map<string, Fetch>, reach: Map<string | null, number>): Map<string, Fetch> {
  let bytes = 0;
  return new Map(
    [...fetches].reverse().filter(([key]) => {
      bytes += reach.get(key) ?? 0;
      return bytes <= CARRY_BYTES;
    }),
  );
}
