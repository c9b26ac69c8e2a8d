// Tells the option `onRequest` about each attempt at a request.
import { utf8Bytes } from "../base/bytes.js";

/** One attempt at a request, after its answer has been read or it has failed. It holds no token, query or content. */
export interface RequestEvent {
  method: string;
  /** The route as the API's reference names it, such as `/v1/sessions/{session}/latest`. */
  route: string;
  /** The path that was asked for, with its names and ids. */
  path: string;
  /** 1 for the first attempt, 2 for the first retry, and so on. */
  attempt: number;
  /** The HTTP status, or 0 if there was no answer. */
  status: number;
  /** The server's id for the request, which its log has too. */
  requestId: string | undefined;
  /** The size of the request's body. */
  sentBytes: number;
  /** How much of the answer's body was read, after any compression was undone. */
  receivedBytes: number;
  /** In milliseconds since 1970. */
  startedAt: number;
  /** Until the last byte of the answer. */
  durationMs: number;
  /** Why the attempt failed, if it did: a `CairnError`, or the reason of an abort. */
  error: unknown;
}

export type OnRequest = (event: RequestEvent) => unknown;

/** By a segment of a path, the parameter that follows it. */
const PARAMETERS = new Map(
  Object.entries({
    sessions: "session",
    checkpoints: "id",
    shares: "id",
    tokens: "id",
    owners: "id",
    diff: "other",
    parts: "name",
    chunks: "name",
    attachments: "name",
  }),
);

export function routeOf(path: string): string {
  const route: string[] = [];
  for (const segment of path.split("/")) {
    const parameter = PARAMETERS.get(route.at(-1) ?? "");
    route.push(parameter ? `{${parameter}}` : segment);
  }
  return route.join("/");
}

/** Gathers the event of one attempt while it runs. */
export class Observation {
  status = 0;
  requestId: string | undefined;
  receivedBytes = 0;
  private readonly startedAt = Date.now();
  private readonly start = performance.now();
  private readonly request: Observed;

  constructor(request: Observed) {
    this.request = request;
  }

  /** Calls `onRequest`. Its own failure is only logged, because that must not fail a save that has succeeded. */
  end(error?: unknown): void {
    const { onRequest, method, path, attempt, body } = this.request;
    if (!onRequest) return;
    const { status, requestId, receivedBytes, startedAt } = this;
    const durationMs = performance.now() - this.start;
    const sentBytes = typeof body === "string" ? utf8Bytes(body).length : (body?.length ?? 0);
    const event = {
      method,
      route: routeOf(path),
      path,
      attempt,
      status,
      requestId,
      sentBytes,
      receivedBytes,
      startedAt,
      durationMs,
      error,
    };
    new Promise((resolve) => resolve(onRequest(event))).catch((failure) =>
      console.error("Cairn's onRequest failed:", failure),
    );
  }
}

interface Observed extends Pick<RequestEvent, "method" | "path" | "attempt"> {
  onRequest: OnRequest | undefined;
  body: string | Uint8Array | undefined;
}
