import { CairnNetworkError, CairnTimeoutError } from "../base/errors.js";
import { type Answer, httpError } from "./answer.js";
import type { Observation } from "./observe.js";

/**
 * The part of `fetch` that the SDK uses. The global `fetch` satisfies it, and so does a wrapper that passes `init` on.
 */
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
  /** In milliseconds: the longest wait for the headers, and then for each chunk of the body. */
  timeouts: { headers: number; chunk: number };
  signal: AbortSignal | undefined;
}

/** `setTimeout` fires at once if it is given a longer delay than this. */
const LONGEST_TIMER_MS = 2 ** 31 - 1;

/**
 * Sends a request once, without retries. It throws a `CairnError` for a network failure, a timeout, or any status that
 * is not a success. It ends the observation when it throws, or else when the answer's body ends.
 */
export async function attemptRequest(
  { fetch, url, init, timeouts, signal }: Attempt,
  observation: Observation,
): Promise<Answer> {
  const controller = new AbortController();
  const target = `${init.method} ${url.split("?")[0]}`;

  // Runs `work` until it finishes, the time is up, or the caller aborts. Aborting the request is not enough to stop the
  // wait, because a caller's own `fetch` may ignore the signal. So `work` is also raced against a promise that rejects.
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

  async function* read(response: FetchResponse): AsyncGenerator<Uint8Array, void> {
    const reader = response.body?.getReader();
    let failure: unknown;
    try {
      while (reader) {
        const next = await withTimeout(timeouts.chunk, () => reader.read());
        if (next.done) return;
        observation.receivedBytes += next.value.length;
        yield next.value;
      }
    } catch (error) {
      failure = error;
      throw error;
    } finally {
      reader?.cancel().catch(() => {});
      if (response.ok) observation.end(failure);
    }
  }

  try {
    // Redirects are not followed. Following one turns a POST into a GET, whose 200 would look like a successful save.
    const response = await withTimeout(timeouts.headers, async () =>
      fetch(url, { ...init, redirect: "manual", signal: controller.signal }),
    );
    observation.status = response.status;
    observation.requestId = response.headers.get("x-request-id") ?? undefined;
    const answer = { status: response.status, headers: response.headers, body: read(response) };
    if (!response.ok) throw await httpError(target, answer);
    return answer;
  } catch (error) {
    observation.end(error);
    throw error;
  }
}

function innermostMessage(error: unknown): string {
  if (!isError(error)) return String(error);
  const inner = (error as Partial<AggregateError>).errors?.[0] ?? error.cause;
  return isError(inner) ? innermostMessage(inner) : error.message;
}

/** In a sandbox such as Jest's, what `fetch` throws is no instance of the sandbox's `Error`. */
function isError(value: unknown): value is Error {
  return typeof (value as Partial<Error> | undefined)?.message === "string";
}
