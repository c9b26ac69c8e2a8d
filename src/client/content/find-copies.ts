// Finds what a value shares with any of many others. `findDelta` cuts both sides into chunks, which reads all their
// bytes. Here the sources may be a hundred times as large as what is new, so they are only sampled, and the target is
// searched for those samples wherever no copy has been found yet.
import { commonStart, Pair } from "../../protocol/delta.js";
import { LIMITS } from "../../protocol/limits.js";

/** `length` bytes of the target, from `at` on, equal those of a source from `offset` on. */
export interface Copy {
  source: number;
  offset: number;
  at: number;
  length: number;
}

/**
 * Shorter copies are ignored. Most of them are a format's own boilerplate, which compresses well, while each copy adds
 * ranges to every later version of the value.
 */
export const MIN_COPY = 320;
/** From the value's own last version shorter copies pay too: at its start and end, and in what lies between those. */
const MIN_EDGE_COPY = 32;
const MIN_EDITED_COPY = 96;

const SAMPLE_BYTES = 32;
/** A larger source is sampled more sparsely, so only longer copies from it are sure to be found. */
const SAMPLES_PER_SOURCE = 1 << 15;
/** So are all sources, if they are very large together. This bounds the table. */
const SAMPLES = 1 << 19;
/** A slot of the table is a sample's hash, its source plus one, and its offset. */
const SLOT = 3;

export class CopyFinder {
  private readonly sources: readonly Uint8Array[];
  /** A hash table of samples. Of two that want one slot, the later source wins, and within it the earlier sample. */
  private table: Int32Array | undefined;
  private sampledSources = 0;
  private readonly leastStride: number;

  constructor(sources: readonly Uint8Array[]) {
    this.sources = sources;
    this.leastStride = Math.max(SAMPLE_BYTES, sources.reduce((sum, { length }) => sum + length, 0) / SAMPLES);
  }

  /**
   * The copies that make up most of `target`, in order. Only the first `usable` sources are searched, and that number
   * must not fall from one call to the next. `base` is the source that is the target's own last version.
   */
  find(target: Uint8Array, usable: number, base?: number): Copy[] {
    const { prefix, suffix } = this.edges(target, base);
    const end = target.length - (suffix?.length ?? 0);
    const isEdited = (source: number, offset: number): boolean =>
      source === base && offset >= (prefix?.length ?? 0) && offset < (suffix?.offset ?? Infinity);
    const copies = prefix ? [prefix] : [];
    const words = wordsOf(target);
    // Growing a copy back over earlier ones compares their bytes again. This bounds that work on repetitive data.
    let mayCompareAgain = 8 * target.length;

    for (let done = prefix?.length ?? 0, at = done; at + SAMPLE_BYTES <= end && end - done >= MIN_EDITED_COPY; ) {
      const sample = this.lookUp(hashAt(words, at), usable);
      if (sample) {
        const { source, offset } = sample;
        const pair = new Pair(this.sources[source] as Uint8Array, target);
        const after = pair.forward(offset, at, Math.min(pair.base.length - offset, end - at));
        const before = pair.backward(offset, at, Math.min(offset, at, at - done + Math.max(0, mayCompareAgain)));
        if (after >= SAMPLE_BYTES && before + after >= (isEdited(source, offset) ? MIN_EDITED_COPY : MIN_COPY)) {
          mayCompareAgain -= Math.max(0, before - (at - done));
          addCopy(copies, { source, offset: offset - before, at: at - before, length: before + after });
          done = at += after;
          continue;
        }
      }
      // The longer nothing is found, the larger the step. It is odd, so it still meets the samples of a long copy.
      at += 1 + 2 * Math.min(7, (at - done) >> 14);
    }
    if (suffix) addCopy(copies, this.continued(copies.at(-1), target, suffix) ?? suffix);
    return longest(copies, LIMITS.deltaOps / 2 - 1);
  }

  /** The start and the end that the target has in common with its base. */
  private edges(target: Uint8Array, source: number | undefined): { prefix?: Copy; suffix?: Copy } {
    if (source === undefined) return {};
    const base = this.sources[source] as Uint8Array;
    const start = commonStart(base, target);
    const prefix = start >= MIN_EDGE_COPY ? { source, offset: 0, at: 0, length: start } : undefined;
    const most = Math.min(base.length, target.length) - (prefix?.length ?? 0);
    const length = new Pair(base, target).backward(base.length, target.length, most);
    const suffix = { source, offset: base.length - length, at: target.length - length, length };
    return { prefix, suffix: length >= MIN_EDGE_COPY ? suffix : undefined };
  }

  /** `last`, grown to the end of the target, if its source goes on with the same bytes as `suffix`. */
  private continued(last: Copy | undefined, target: Uint8Array, suffix: Copy): Copy | undefined {
    if (!last || last.at + last.length !== suffix.at) return undefined;
    const rest = (this.sources[last.source] as Uint8Array).subarray(last.offset + last.length);
    const goesOn = commonStart(rest, target.subarray(suffix.at)) === suffix.length;
    return goesOn ? { ...last, length: last.length + suffix.length } : undefined;
  }

  private lookUp(hash: number, usable: number): { source: number; offset: number } | undefined {
    this.table ??= this.emptyTable();
    const { table } = this;
    for (; this.sampledSources < usable; this.sampledSources++) this.sample(table, this.sampledSources);
    const slot = slotOf(table, hash);
    const source = (table[slot + 1] as number) - 1;
    return table[slot] === hash && source >= 0 ? { source, offset: table[slot + 2] as number } : undefined;
  }

  /** The distance between a source's samples, which is a power of two. */
  private strideOf({ length }: Uint8Array): number {
    return 2 ** Math.ceil(Math.log2(Math.max(this.leastStride, length / SAMPLES_PER_SOURCE)));
  }

  private emptyTable(): Int32Array {
    const samples = this.sources.reduce((sum, bytes) => sum + bytes.length / this.strideOf(bytes), 1);
    return new Int32Array(SLOT << Math.ceil(Math.log2(2 * samples)));
  }

  private sample(table: Int32Array, source: number): void {
    const bytes = this.sources[source] as Uint8Array;
    const [words, stride] = [wordsOf(bytes), this.strideOf(bytes)];
    for (let offset = Math.floor((bytes.length - SAMPLE_BYTES) / stride) * stride; offset >= 0; offset -= stride) {
      const hash = hashAt(words, offset);
      const slot = slotOf(table, hash);
      table[slot] = hash;
      table[slot + 1] = source + 1;
      table[slot + 2] = offset;
    }
  }
}

/**
 * Adds a copy at the end. It replaces the earlier ones that it covers, or all but covers, so one long copy wins over many
 * short ones. A list is then taken from its last version, and not from an older one that has the same wrapping.
 */
function addCopy(copies: Copy[], copy: Copy): void {
  const isCovered = ({ at, length }: Copy): boolean => at > copy.at - MIN_EDITED_COPY && at + length > copy.at;
  while (copies.length > 0 && isCovered(copies.at(-1) as Copy)) copies.pop();
  const last = copies.at(-1);
  const overlap = last ? Math.max(0, last.at + last.length - copy.at) : 0;
  copies.push({ ...copy, offset: copy.offset + overlap, at: copy.at + overlap, length: copy.length - overlap });
}

function longest(copies: Copy[], most: number): Copy[] {
  if (copies.length <= most) return copies;
  const kept = copies.sort((a, b) => b.length - a.length).slice(0, most);
  return kept.sort((a, b) => a.at - b.at);
}

function slotOf(table: Int32Array, hash: number): number {
  return SLOT * (hash & (table.length / SLOT - 1));
}

function wordsOf(bytes: Uint8Array): DataView {
  return new DataView(bytes.buffer, bytes.byteOffset, bytes.length);
}

function hashAt(words: DataView, at: number): number {
  let hash = 0;
  for (let word = 0; word < SAMPLE_BYTES; word += 4) {
    hash = Math.imul(hash ^ words.getInt32(at + word, true), 0x9e3779b1);
    hash ^= hash >>> 15;
  }
  return hash;
}
