import { DIFF_LIMITS } from "../../protocol/diff.js";
import { describeBytes } from "../../protocol/limits.js";
import type { Context } from "../platform/context.js";

/** Bytes scanned and items compared: a few seconds of CPU. A Worker's clock stands still while it computes. */
const STEPS = 600_000_000;

/** The work on one part ends here. The message is the answer's `cut`. */
export class Cut extends Error {}

/** What one answer may still read, compute and show. */
export class Budget {
  steps = STEPS;
  characters: number = DIFF_LIMITS.outputCharacters;
  private bytes: number = DIFF_LIMITS.readBytes;
  private readonly context: Context;

  constructor(context: Context) {
    this.context = context;
  }

  /** Comes before each query. */
  read(bytes: number): void {
    if (this.context.db.calls >= DIFF_LIMITS.queries) {
      throw new Cut(`One diff makes at most ${DIFF_LIMITS.queries} reads: ask for fewer parts.`);
    }
    if (bytes > this.bytes) throw new Cut(`One diff reads at most ${describeBytes(DIFF_LIMITS.readBytes)}.`);
    this.bytes -= bytes;
  }

  work(steps: number): void {
    this.steps -= steps;
    if (this.steps < 0) throw new Cut("There are too many differences to work out in one diff.");
  }
}

/** One list of changes in the answer, which ends at its limit or with the answer's room. */
export class Listing<Item> {
  readonly items: Item[] = [];
  /** Why the list is incomplete, if it is. */
  cut: string | undefined;
  readonly budget: Budget;
  private readonly limit: number;
  private counted = 0;

  constructor(budget: Budget, limit: number) {
    this.budget = budget;
    this.limit = limit;
  }

  /** False if there is no room. The item is then not even made. */
  add(make: () => Item): boolean {
    if (this.counted >= this.limit) this.cut ??= `Only the first ${this.limit} changes are listed.`;
    else if (this.addUncounted(make)) return ++this.counted > 0;
    return false;
  }

  /** For what is shown beside the changes. */
  addUncounted(make: () => Item): boolean {
    const { budget } = this;
    if (budget.characters <= 0) {
      this.cut ??= "The answer is full: ask for fewer parts.";
      return false;
    }
    // What `make` puts into lists of its own is counted once, with the item.
    const room = budget.characters;
    const item = make();
    budget.characters = room - JSON.stringify(item).length;
    this.items.push(item);
    return true;
  }

  /** Runs work that fills the list. What it has listed stays, if a limit ends it. */
  fill(work: () => void): this {
    try {
      work();
    } catch (error) {
      this.endWith(error);
    }
    return this;
  }

  endWith(error: unknown): void {
    if (!(error instanceof Cut)) throw error;
    this.cut = error.message;
  }
}
