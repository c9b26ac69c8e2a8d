import { useEffect, useRef, useState } from "preact/hooks";
import { isTransient } from "../../client/transport/retry.js";

/**
 * How long a view waits before it loads the selected checkpoint's contents. This is longer than the gap between key
 * repeats, so holding an arrow key down in the tree loads nothing for the rows that it passes.
 */
export const SELECTION_DELAY_MS = 70;

/** How long the page waits before it tries again what failed for a passing reason. */
export const RETRY_MS = 3000;

export interface Load<Value> {
  /** While the load is in progress, both this and `error` are undefined. */
  value?: Value;
  error?: unknown;
  retry(): void;
}

/**
 * Calls `load` and returns its outcome. Whenever `key` changes, the load in progress is aborted and a new one starts,
 * so `key` must cover everything that the value depends on. A load waits `delayMs` first, so that a key which changes
 * again within that time costs no request. A load that fails for a passing reason is tried again, less often each time.
 */
export function useLoad<Value>(key: string, load: (signal: AbortSignal) => Promise<Value>, delayMs = 0): Load<Value> {
  const [attempt, setAttempt] = useState(0);
  const [outcome, setOutcome] = useState<{ loadKey: string; value?: Value; error?: unknown }>();
  const latestLoad = useRef(load);
  latestLoad.current = load;
  const loadKey = `${attempt} ${key}`;
  useEffect(() => {
    const controller = new AbortController();
    let failures = 0;
    const run = async (): Promise<void> => {
      const result: { value?: Value; error?: unknown } = await latestLoad.current(controller.signal).then(
        (value) => ({ value }),
        (error: unknown) => ({ error }),
      );
      if (controller.signal.aborted) return;
      setOutcome({ loadKey, ...result });
      if (isTransient(result.error)) timer = setTimeout(run, RETRY_MS * Math.min(++failures, 10));
    };
    let timer = setTimeout(run, delayMs);
    return () => {
      clearTimeout(timer);
      controller.abort();
      setOutcome(undefined);
    };
  }, [loadKey, delayMs]);
  // The first render after a change of key still has the old key's outcome, which must not be returned.
  return { ...(outcome?.loadKey === loadKey && outcome), retry: () => setAttempt((count) => count + 1) };
}
