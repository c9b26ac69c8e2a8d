// Turns the values of one request into pieces, so that it sends no bytes that its session already holds.
import { concatBytes, type PieceOp } from "../../protocol/delta.js";
import { KIB, LIMITS } from "../../protocol/limits.js";
import type { Source } from "../../protocol/save.js";
import { isCairnError } from "../base/errors.js";
import type { HeldParts } from "./cache.js";
import { type Copy, CopyFinder } from "./find-copies.js";
import type { HeldBytes, RecentValues } from "./recent.js";

/** A part or an attachment that is about to be sent. */
export interface Value {
  /** How another value of the same request names it. */
  source: Source;
  bytes: Uint8Array;
}

/** How a value is sent. Its pieces count their sources in the request's list. */
export interface Pieced {
  pieces: PieceOp[];
  newBytes: Uint8Array;
}

export interface SharingOptions {
  /** The parts to compute deltas against: what the last `save` or `resolve` returned. */
  held?: HeldParts;
  /** The parts of other checkpoints that the values may repeat. */
  related?: readonly HeldParts[];
  /**
   * What this writer lately sent to the session. With it every value is sent as pieces, which stores them all together,
   * so that later ones can share their bytes. Without it, only those are that repeat another.
   */
  recent?: RecentValues;
  /** Is told how many new bytes a plan has. It may add to `recent`, and then returns true to ask for another plan. */
  readMore?: (newBytes: number) => Promise<boolean>;
}

/** A request waits for one that is on its way only if it would otherwise send this many of the same bytes again. */
const WORTH_WAITING = KIB;
const MAX_WAITS = 4;

/** The sharing of one request, over all its attempts. */
export class Sharing {
  /** The request's `sources`, and the values that go as pieces. `plan` sets both. */
  sources: Source[] = [];
  pieced = new Map<Value, Pieced>();
  private readonly values: readonly Value[];
  private readonly options: SharingOptions;
  /** The sources that the server has refused, as JSON. */
  private readonly refused = new Set<string>();
  private endAttempt: (() => void) | undefined;

  /** A value may copy from those before it in `values`. */
  constructor(values: readonly Value[], options: SharingOptions) {
    this.values = values;
    this.options = options;
  }

  /** Plans an attempt. The caller must call `end` after it, whatever its outcome. */
  async plan(): Promise<void> {
    const { recent, readMore } = this.options;
    for (let waits = 0; ; ) {
      this.findPieces();
      if (!recent) return;
      const newBytes = concatBytes([...this.pieced.values()].map((pieced) => pieced.newBytes));
      if (await readMore?.(newBytes.length)) continue;
      const earlier = waits++ < MAX_WAITS && newBytes.length >= WORTH_WAITING ? recent.underWay() : [];
      const copies = new CopyFinder(earlier.map((request) => request.newBytes)).find(newBytes, earlier.length);
      if (copies.reduce((sum, copy) => sum + copy.length, 0) < WORTH_WAITING) {
        this.endAttempt = recent.begin(newBytes);
        return;
      }
      await Promise.all(copies.map((copy) => earlier[copy.source]?.ended));
    }
  }

  /** `sources` as a request in this namespace gives them, which need not repeat that. */
  sourcesIn(namespace = ""): Source[] {
    return this.sources.map((source) =>
      "key" in source && source.namespace === namespace ? { ...source, namespace: undefined } : source,
    );
  }

  /** Records that the server has stored a value, and how later requests name it. */
  stored(value: Value, source: Source, namespace: string): void {
    this.options.recent?.add(source, namespace, value.bytes, this.pieced.get(value)?.pieces);
  }

  /** If `error` refuses some of the sources, leaves those out of the next plan, and returns true. */
  dropRefused(error: unknown): boolean {
    const numbers =
      isCairnError(error, "BASE_GONE") && Array.isArray(error.details.sources) ? error.details.sources : [];
    const gone = this.sources.filter((_, number) => numbers.includes(number));
    for (const source of gone) this.refused.add(JSON.stringify(source));
    this.options.recent?.forget(gone);
    return gone.length > 0;
  }

  end(): void {
    this.endAttempt?.();
  }

  private findPieces(): void {
    const { held, related = [], recent } = this.options;
    const isUsable = ({ source }: { source: Source }): boolean => !this.refused.has(JSON.stringify(source));
    const own = new Map([...(held ?? [])].map(([name, part]) => [name, heldBytesOf(name, part)]));
    const parts = related.flatMap((ofCheckpoint) => [...ofCheckpoint].map(([name, part]) => heldBytesOf(name, part)));
    // The same bytes may be held under several checkpoints. The last entry stays, since the newest expires last.
    const byBytes = new Map([...(recent?.held() ?? []), ...parts, ...own.values()].map((one) => [one.bytes, one]));
    const stored = [...byBytes.values()].filter(isUsable);
    const candidates = [...stored, ...this.values.map((value) => ({ ...value, offset: 0 }))];
    const finder = new CopyFinder(candidates.map((one) => (isUsable(one) ? one.bytes : new Uint8Array())));

    const found = new Map<Value, Copy[]>();
    const asPieces = new Set<Value | undefined>(recent && this.values);
    for (const [index, value] of this.values.entries()) {
      const last = "part" in value.source ? own.get(value.source.part) : undefined;
      const base = last && stored.includes(last) ? stored.indexOf(last) : undefined;
      const usable = stored.length + index;
      // With nothing but its own base to copy from, a part goes as a plain delta, and need not be searched.
      const copies = recent || usable > Number(base !== undefined) ? finder.find(value.bytes, usable, base) : [];
      found.set(value, copies);
      if (copies.some((copy) => copy.source !== base)) asPieces.add(value);
      for (const copy of copies) asPieces.add(this.values[copy.source - stored.length]);
    }

    const numbers = new Map<Source, number>();
    const pieceOf = (copy: Copy): PieceOp | undefined => {
      const { source, offset } = candidates[copy.source] as HeldBytes;
      if (!numbers.has(source) && numbers.size < LIMITS.sources) numbers.set(source, numbers.size);
      const number = numbers.get(source);
      return number === undefined ? undefined : [number, offset + copy.offset, copy.length];
    };
    const pieced = [...found].filter(([value]) => asPieces.has(value));
    this.pieced = new Map(pieced.map(([value, copies]) => [value, toPieces(value.bytes, copies, pieceOf)]));
    this.sources = [...numbers.keys()];
  }
}

function heldBytesOf(name: string, { checkpoint, bytes }: { checkpoint: string; bytes: Uint8Array }): HeldBytes {
  return { source: { checkpoint, part: name }, offset: 0, bytes };
}

/** Fills the gaps between copies with new bytes. A copy for which `pieceOf` gives nothing becomes new bytes too. */
function toPieces(bytes: Uint8Array, copies: Copy[], pieceOf: (copy: Copy) => PieceOp | undefined): Pieced {
  const pieces: PieceOp[] = [];
  const gaps: Uint8Array[] = [];
  let done = 0;
  const addGapUntil = (end: number): void => {
    if (end === done) return;
    pieces.push(end - done);
    gaps.push(bytes.subarray(done, end));
  };
  for (const copy of copies) {
    const piece = pieceOf(copy);
    if (piece === undefined) continue;
    addGapUntil(copy.at);
    pieces.push(piece);
    done = copy.at + copy.length;
  }
  addGapUntil(bytes.length);
  return { pieces, newBytes: concatBytes(gaps) };
}
