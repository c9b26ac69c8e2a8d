/** The clock, randomness, waiting and the log. Tests pass their own, so that a seed replays a failure. */
export interface Platform {
  now(): number;
  randomBytes(count: number): Uint8Array;
  sleep(milliseconds: number): Promise<void>;
  /** Writes one structured line. Never pass it a token or a part's content. */
  log(line: Record<string, unknown>): void;
}

export const realPlatform: Platform = {
  now: () => Date.now(),
  randomBytes: (count) => crypto.getRandomValues(new Uint8Array(count)),
  sleep: (milliseconds) => new Promise((resolve) => setTimeout(resolve, milliseconds)),
  log: (line) => console.log(JSON.stringify(line)),
};

export const SECOND = 1000;
export const MINUTE = 60 * SECOND;
export const HOUR = 60 * MINUTE;
export const DAY = 24 * HOUR;

export function isoTime(time: number): string;
export function isoTime(time: number | null): string | null;
export function isoTime(time: number | null): string | null {
  return time === null ? null : new Date(time).toISOString();
}

/**
 * Waits before a retry, twice as long after each attempt, counted from 1. The wait is partly random, so that competing
 * requests spread out.
 */
export function backOff(platform: Platform, attempt: number, firstMilliseconds: number): Promise<void> {
  const jitter = 0.5 + (platform.randomBytes(1)[0] ?? 0) / 255;
  return platform.sleep(Math.min(2 * SECOND, firstMilliseconds * 2 ** (attempt - 1)) * jitter);
}
