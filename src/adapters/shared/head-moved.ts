import { isCairnError } from "../../client/index.js";

const MAX_RETRIES = 100;
const LONGEST_PAUSE_MS = 400;

/**
 * Repeats a save that failed because another writer moved the head first, after a random pause. When `lostRace` is
 * true, `attempt` must read the head again.
 */
export async function retryOnHeadMoved<Result>(attempt: (lostRace: boolean) => Promise<Result>): Promise<Result> {
  for (let races = 0; ; races++) {
    try {
      return await attempt(races > 0);
    } catch (error) {
      if (!isCairnError(error, "HEAD_MOVED") || races === MAX_RETRIES) throw error;
    }
    const pause = Math.random() * Math.min(LONGEST_PAUSE_MS, 20 * (2 ** races - 1));
    await new Promise((resolve) => setTimeout(resolve, pause));
  }
}
