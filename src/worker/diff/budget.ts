import { DIFF_LIMITS } from "../../protocol/diff.js";
import { describeBytes } from "../../protocol/limits.js";
import type { Context } from "../platform/context.js";

/**
 * The limit on computing, in steps of about one byte scanned: a few seconds of CPU. Steps are counted because a
 * Worker's clock stands still while it computes.
 */
const STEPS = 600_000_000;

/** Thrown when a limit ends the comparison of one part. Its message becomes `cut` in the answer. */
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

  /** Call before each query, with the bytes that it will read. Throws `Cut` if either is over the limit. */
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

/** One list of changes in the answer. It stops taking items at its own limit, or when the whole answer is full. */
export class ChangeList<Item> {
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

  /** Adds the item that `make` returns. If there is no room, returns false without calling `make`. */
  add(make: () => Item): boolean {
    if (this.counted >= this.limit) this.cut ??= `Only the first ${this.limit} changes are listed.`;
    else if (this.addUncounted(make)) return ++this.counted > 0;
    return false;
  }

  /** Like `add`, for an item that does not count as a change, such as a line of context. */
  addUncounted(make: () => Item): boolean {
    const { budget } = this;
    if (budget.characters <= 0) {
      this.cut ??= "The answer is full: ask for fewer parts.";
      return false;
    }
    // `make` may fill nested lists, which charge the budget too. Charging from the earlier balance counts them only
    // once.
    const room = budget.characters;
    const item = make();
    budget.characters = room - JSON.stringify(item).length;
    this.items.push(item);
    return true;
  }

  /** Runs work that fills the list. If the work throws `Cut`, the list keeps what it has, and records the reason. */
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
