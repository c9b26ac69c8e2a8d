import { ERROR_STATUS, type ErrorBody } from "../../protocol/errors.js";
import { type CairnErrorCode, CairnHttpError, CairnNetworkError, CairnTimeoutError } from "../base/errors.js";
import { collect } from "./streams.js";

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
  headers: { get(name: string): string | null };
  body: { getReader(): BodyReader } | null;
}

interface BodyReader {
  read(): Promise<{ done: true } | { done: false; value: Uint8Array }>;
  cancel(): Promise<void>;
}

/** An answer whose body is still to be read. */
export interface Answer {
  status: number;
  headers: FetchResponse["headers"];
  body: AsyncGenerator<Uint8Array, void>;
}

export interface Exchange {
  fetch: Fetch;
  url: string;
  init: Pick<FetchInit, "method" | "headers" | "body">;
  /** The longest wait for the headers, and then for each chunk. */
  timeouts: { headers: number; chunk: number };
  signal: AbortSignal | undefined;
}

const LONGEST_TIMER_MS = 2 ** 31 - 1;

/** One attempt at a request. Any status but a success is thrown. */
export async function exchange({ fetch, url, init, timeouts, signal }: Exchange): Promise<Answer> {
  const controller = new AbortController();
  const target = `${init.method} ${url.split("?")[0]}`;

  // Raced as well as aborted, because a caller's own `fetch` may ignore the signal.
  async function guarded<Result>(milliseconds: number, work: () => Promise<Result>): Promise<Result> {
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
  const response = await guarded(timeouts.headers, async () =>
    fetch(url, { ...init, redirect: "manual", signal: controller.signal }),
  );

  async function* read(): AsyncGenerator<Uint8Array, void> {
    const reader = response.body?.getReader();
    if (!reader) return;
    try {
      for (;;) {
        const next = await guarded(timeouts.chunk, () => reader.read());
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

/** How many bytes the body should give, if the headers say. */
export function declaredLength({ headers }: Answer): number | undefined {
  const length = (headers.get("content-encoding") ?? "identity") === "identity" ? headers.get("content-length") : null;
  return length === null ? undefined : Number(length);
}

/** The body as JSON, or undefined if it is something else. */
export async function jsonOf(answer: Answer): Promise<unknown> {
  const text = new TextDecoder().decode(await collect(answer.body));
  try {
    return JSON.parse(text);
  } catch {
    return undefined;
  }
}

async function httpError(target: string, answer: Answer): Promise<CairnHttpError> {
  const { status, headers } = answer;
  const fields = { status, retryAfterSeconds: retryAfter(headers.get("retry-after")) };
  const error = ((await jsonOf(answer)) as Partial<ErrorBody> | undefined)?.error;
  if (typeof error?.code === "string" && typeof error.message === "string" && typeof error.requestId === "string") {
    const { code, message, requestId, hint, details } = error;
    return new CairnHttpError(code, message, { ...fields, requestId, hint, details });
  }
  const location = headers.get("location");
  return new CairnHttpError(codeOfProxy(status), `${target} was answered with status ${status}, but not by Cairn`, {
    ...fields,
    hint: location ? `It redirects to ${location}. Set the url to the server's own address.` : "Check the url.",
  });
}

/** Never `NOT_FOUND`: a wrong url must not read as "nothing saved, start afresh". */
function codeOfProxy(status: number): CairnErrorCode {
  if (status === ERROR_STATUS.RATE_LIMITED) return "RATE_LIMITED";
  if (status === ERROR_STATUS.TOO_LARGE) return "TOO_LARGE";
  return status >= 500 ? "UNAVAILABLE" : "BAD_RESPONSE";
}

function retryAfter(header: string | null): number | undefined {
  if (!header) return undefined;
  const seconds = /^[\d.]+$/.test(header) ? Number(header) : (Date.parse(header) - Date.now()) / 1000;
  return Number.isFinite(seconds) ? Math.max(0, seconds) : undefined;
}
