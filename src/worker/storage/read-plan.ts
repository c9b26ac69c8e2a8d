import { MIB } from "../../protocol/limits.js";
import { type BlockIdentity, Damage } from "./blocks.js";
import { endOf, lastAtOrBefore, type Range, sizeOf } from "./recipes.js";

/** Output is put together in windows of this size. A block is decoded once for each window that needs it. */
export const WINDOW_BYTES = 2 * MIB;
/** How much of the packs that one window used may stay in memory for the next, to save fetching them again. */
const KEPT_BYTES = 8 * MIB;
/** The most sections that a read cuts one pack into. */
const MAX_SECTIONS = 4;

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

/** Blocks of a read that lie close together in one pack. `size` counts from the first to the last, with the gaps. */
interface Section {
  key: string;
  size: number;
}

/** One ranged GET. */
export interface Fetch extends Range {
  key: string;
  log: number;
  /** The index of the last step that needs it, counted over all windows. After that its bytes can be dropped. */
  lastStep: number;
}

/** What one window takes from one section of a pack, or from tails. */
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
 * first pass cuts the output into windows, and notes what each takes from which section of a pack. The second gives
 * each section of a window one GET, or extends the GET that the previous window made of the same section.
 */
export function planRead(ranges: readonly LogRange[], blocks: Map<number, StoredBlock[]>): ReadPlan {
  const windows: { length: number; copies: Step["copies"] }[] = [];
  for (const range of ranges) {
    const ofLog = blocks.get(range.log) ?? [];
    for (let at = range.start; at < endOf(range); ) {
      const block = ofLog[lastAtOrBefore(ofLog.length, (index) => (ofLog[index] as Range).start, at)];
      if (!block || at >= endOf(block)) throw new Damage(range.log, "a block is missing");
      let window = windows.at(-1);
      if (!window || window.length === WINDOW_BYTES) {
        window = { length: 0, copies: new Map() };
        windows.push(window);
      }
      const length = Math.min(endOf(range) - at, endOf(block) - at, WINDOW_BYTES - window.length);
      getOrCreate(window.copies, block, () => []).push({ from: at - block.start, to: window.length, length });
      window.length += length;
      at += length;
    }
  }

  const sections = sectionsOf(new Set(windows.flatMap(({ copies }) => [...copies.keys()])));
  const plan: ReadPlan = { windows: [], fetches: [] };
  let previous = new Map<Section, Fetch>();
  let stepCount = 0;
  for (const { length, copies } of windows) {
    const current = new Map<Section, Fetch>();
    const steps: Step[] = [];
    for (const [section, ofSection] of Map.groupBy(copies, ([block]) => sections.get(block))) {
      let fetch: Fetch | undefined;
      if (section) {
        const needed = ofSection.map(([block]) => block);
        fetch = previous.get(section);
        if (!fetch) {
          const { log, at } = needed[0] as StoredBlock;
          fetch = { key: section.key, log, start: at, length: 0, lastStep: 0 };
          plan.fetches.push(fetch);
        }
        for (const block of needed) extendFetch(fetch, block);
        fetch.lastStep = stepCount;
        current.set(section, fetch);
      }
      steps.push({ fetch, copies: new Map(ofSection) });
      stepCount++;
    }
    plan.windows.push({ length, steps });
    previous = fetchesToKeep(current);
  }
  return plan;
}

/**
 * Gives each block that lies in a pack its section. A pack is one section, unless the gaps between the needed blocks
 * come to more than half as much as those, as when other forks' lanes lie there. It is then cut at its widest gaps.
 */
function sectionsOf(needed: Set<StoredBlock>): Map<StoredBlock, Section> {
  const sections = new Map<StoredBlock, Section>();
  for (const [key, blocks] of Map.groupBy(needed, (block) => block.key)) {
    if (key === null) continue;
    blocks.sort((a, b) => a.at - b.at);
    const gaps = blocks.map((block, index) => {
      const before = blocks[index - 1];
      return { block, size: before ? block.at - before.at - before.size : 0 };
    });
    const startsSection = new Set<StoredBlock>();
    let wasted = sizeOf(gaps);
    for (const gap of gaps.toSorted((a, b) => b.size - a.size).slice(0, MAX_SECTIONS - 1)) {
      if (wasted <= sizeOf(blocks) / 2) break;
      startsSection.add(gap.block);
      wasted -= gap.size;
    }
    let section = { key, size: 0 };
    for (const { block, size: gapBefore } of gaps) {
      if (startsSection.has(block)) section = { key, size: block.size };
      else section.size += gapBefore + block.size;
      sections.set(block, section);
    }
  }
  return sections;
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
function fetchesToKeep(fetches: Map<Section, Fetch>): Map<Section, Fetch> {
  let bytes = 0;
  return new Map(
    [...fetches].reverse().filter(([section]) => {
      bytes += section.size;
      return bytes <= KEPT_BYTES;
    }),
  );
}
