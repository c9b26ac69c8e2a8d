import { CairnError } from "../base/errors.js";

const FIRST_DELAY_MS = 250;
const LONGEST_DELAY_MS = 10_000;
/** If `Retry-After` asks for a longer wait than this, the error is thrown to the caller instead. */
const LONGEST_RETRY_AFTER_SECONDS = 60;

/** Whether a failure is temporary. The request may have been carried out anyway, and sending it again may succeed. */
export function isTransient(error: unknown): error is CairnError {
  if (!(error instanceof CairnError)) return false;
  if (error.code === "NETWORK_ERROR" || error.code === "TIMEOUT") return true;
  return error.status === 408 || error.status === 429 || (error.status >= 500 && error.code !== "DATA_CORRUPT");
}

/** Counts the failures of one request, and waits between its attempts. */
export class Backoff {
  /** The number of the attempt that is under way, from 1. */
  attempt = 1;
  private readonly retries: number;
  private readonly signal: AbortSignal | undefined;
  private failures = 0;

  constructor(retries: number, signal: AbortSignal | undefined) {
    this.retries = retries;
    this.signal = signal;
  }

  /** Waits until it is time for the next attempt, or throws `error` if there should be none. */
  async after(error: unknown): Promise<void> {
    if (!isTransient(error) || error.code === "STORAGE_FULL" || !(this.failures < this.retries)) throw error;
    const asked = error.retryAfterSeconds ?? 0;
    if (asked > LONGEST_RETRY_AFTER_SECONDS) throw error;
    const ceiling = Math.min(LONGEST_DELAY_MS, FIRST_DELAY_MS * 2 ** this.failures++);
    await sleep(asked * 1000 + ceiling * (0.25 + 0.75 * Math.random()), this.signal);
    this.attempt++;
  }

  /** Forgets the failures so far. A download calls this when bytes arrive, so only failures in a row count. */
  reset(): void {
    this.failures = 0;
  }
}

async function sleep(milliseconds: number, signal: AbortSignal | undefined): Promise<void> {
  let timer: ReturnType<typeof setTimeout> | undefined;
  const elapsed = new Promise<void>((resolve) => {
    timer = setTimeout(resolve, milliseconds);
  });
  await abortable(elapsed, signal).finally(() => clearTimeout(timer));
}

/** Waits for `promise`, but no longer than until `signal` aborts. */
export function abortable<Result>(promise: Promise<Result>, signal: AbortSignal | undefined): Promise<Result> {
  if (!signal) return promise;
  return new Promise((resolve, reject) => {
    const onAbort = (): void => reject(signal.reason);
    if (signal.aborted) onAbort();
    signal.addEventListener("abort", onAbort);
    promise.then(resolve, reject).finally(() => signal.removeEventListener("abort", onAbort));
  });
}
