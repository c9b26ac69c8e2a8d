import { CairnNetworkError, CairnTimeoutError } from "../base/errors.js";
import { type Answer, httpError } from "./answer.js";

/** As much of `fetch` as the SDK uses. The global one fits, and so does a wrapper that passes `init` on. */
export type Fetch = (url: string, init: FetchInit) => Promise<FetchResponse>;

interface FetchInit {
  method: string;
  headers: Record<string, string>;
  body?: string | Uint8Array<ArrayBuffer>;
  redirect: "manual";
  signal: AbortSignal;
}

interface FetchResponse {
  ok: boolean;
  status: number;
  headers: Answer["headers"];
  body: { getReader(): BodyReader } | null;
}

interface BodyReader {
  read(): Promise<{ done: true } | { done: false; value: Uint8Array }>;
  cancel(): Promise<void>;
}

export interface Attempt {
  fetch: Fetch;
  url: string;
  init: Pick<FetchInit, "method" | "headers" | "body">;
  /** The longest wait for the headers, and then for each chunk. */
  timeouts: { headers: number; chunk: number };
  signal: AbortSignal | undefined;
}

const LONGEST_TIMER_MS = 2 ** 31 - 1;

/** One attempt at a request. Any status but a success is thrown. */
export async function attemptRequest({ fetch, url, init, timeouts, signal }: Attempt): Promise<Answer> {
  const controller = new AbortController();
  const target = `${init.method} ${url.split("?")[0]}`;

  // Raced as well as aborted, because a caller's own `fetch` may ignore the signal.
  async function withTimeout<Result>(milliseconds: number, work: () => Promise<Result>): Promise<Result> {
    let stop: (reason: unknown) => void = () => {};
    const stopped = new Promise<never>((_, reject) => {
      stop = reject;
    });
    const onAbort = (): void => stop(signal?.reason);
    const onTimeout = (): void => stop(new CairnTimeoutError(`${target} got no answer for ${milliseconds} ms`));
    const timer = setTimeout(onTimeout, Math.min(milliseconds, LONGEST_TIMER_MS));
    signal?.addEventListener("abort", onAbort);
    try {
      signal?.throwIfAborted();
      return await Promise.race([work(), stopped]);
    } catch (cause) {
      controller.abort();
      signal?.throwIfAborted();
      if (cause instanceof CairnTimeoutError) throw cause;
      throw new CairnNetworkError(`${target} failed: ${innermostMessage(cause)}`, { cause });
    } finally {
      clearTimeout(timer);
      signal?.removeEventListener("abort", onAbort);
    }
  }

  // A followed redirect turns a POST into a GET, whose 200 would pass for a save.
  const response = await withTimeout(timeouts.headers, async () =>
    fetch(url, { ...init, redirect: "manual", signal: controller.signal }),
  );

  async function* read(): AsyncGenerator<Uint8Array, void> {
    const reader = response.body?.getReader();
    if (!reader) return;
    try {
      for (;;) {
        const next = await withTimeout(timeouts.chunk, () => reader.read());
        if (next.done) return;
        yield next.value;
      }
    } finally {
      reader.cancel().catch(() => {});
    }
  }

  const answer = { status: response.status, headers: response.headers, body: read() };
  if (!response.ok) throw await httpError(target, answer);
  return answer;
}

function innermostMessage(error: unknown): string {
  if (!(error instanceof Error)) return String(error);
  const inner = error instanceof AggregateError ? error.errors[0] : error.cause;
  return inner instanceof Error ? innermostMessage(inner) : error.message;
}
