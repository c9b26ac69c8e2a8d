import { isCairnError } from "../../client/index.js";

const MOST_RACES = 100;
const LONGEST_PAUSE_MS = 400;

/** Runs the work for each name in the order in which it was asked for. */
export class Turns {
  private readonly last = new Map<string, Promise<unknown>>();

  take<Result>(name: string, work: () => Promise<Result>): Promise<Result> {
    const result = (this.last.get(name) ?? Promise.resolve()).then(work);
    const settled = Promise.allSettled([result]).then(() => {
      if (this.last.get(name) === settled) this.last.delete(name);
    });
    this.last.set(name, settled);
    return result;
  }
}

/** Repeats a conditional save that another writer got ahead of. From then on, `attempt` must read the head anew. */
export async function untilUncontested<Result>(attempt: (lostRace: boolean) => Promise<Result>): Promise<Result> {
  for (let races = 0; ; races++) {
    try {
      return await attempt(races > 0);
    } catch (error) {
      if (!isCairnError(error, "HEAD_MOVED") || races === MOST_RACES) throw error;
    }
    const pause = Math.random() * Math.min(LONGEST_PAUSE_MS, 20 * (2 ** races - 1));
    await new Promise((resolve) => setTimeout(resolve, pause));
  }
}
