import { useEffect, useRef, useState } from "preact/hooks";

/** Long enough that holding an arrow key down loads nothing. */
export const STEP_DELAY_MS = 70;

export interface Load<Value> {
  /** Neither this nor `error` is set while it loads. */
  value?: Value;
  error?: unknown;
  retry(): void;
}

/** Loads a value, anew whenever `key` changes. `delayMs` spares the server keys that pass quickly. */
export function useLoad<Value>(key: string, load: (signal: AbortSignal) => Promise<Value>, delayMs = 0): Load<Value> {
  const [attempt, setAttempt] = useState(0);
  const [outcome, setOutcome] = useState<{ run: string; value?: Value; error?: unknown }>();
  const latest = useRef(load);
  latest.current = load;
  const run = `${attempt} ${key}`;
  useEffect(() => {
    const controller = new AbortController();
    const timer = setTimeout(async () => {
      const result = await latest.current(controller.signal).then(
        (value) => ({ value }),
        (error: unknown) => ({ error }),
      );
      if (!controller.signal.aborted) setOutcome({ run, ...result });
    }, delayMs);
    return () => {
      clearTimeout(timer);
      controller.abort();
      setOutcome(undefined);
    };
  }, [run, delayMs]);
  return { ...(outcome?.run === run && outcome), retry: () => setAttempt(attempt + 1) };
}
