import type { Page } from "../../protocol/values.js";
import { randomKey } from "../base/bytes.js";
import { CairnHttpError, localError } from "../base/errors.js";
import { plainJson } from "../json/writer.js";
import { type Answer, jsonOf } from "./answer.js";
import { attemptRequest, type Fetch } from "./attempt.js";
import { List } from "./list.js";
import { Observation, type OnRequest } from "./observe.js";
import { Backoff } from "./retry.js";
import { requestUrl } from "./url.js";

export interface RequestOptions {
  signal?: AbortSignal;
  /** The longest silence of the server in one attempt. The default is 60,000. A large body gets longer to be sent. */
  timeoutMs?: number;
  /** Further attempts after a network error, a timeout, a 429 or a 5xx. The default is 5. */
  retries?: number;
}

export interface IdempotentOptions extends RequestOptions {
  /** The default is a random key, which makes this call's own retries safe. */
  idempotencyKey?: string;
}

export interface RepeatableOptions extends IdempotentOptions {
  /**
   * Sends no idempotency key, whose record costs the server two rows. It is for a write that changes nothing when it is
   * repeated. The caller must then cope with the repeat's answer, such as `CONFLICT` for a key that its first try took.
   */
  repeatable?: boolean;
}

export interface DryRunOptions extends IdempotentOptions {
  /** Report what would happen, and change nothing. */
  dryRun?: boolean;
}

export interface Call {
  method: "GET" | "POST" | "PUT" | "PATCH" | "DELETE";
  /** See `RepeatableOptions`. */
  repeatable?: boolean;
  /** The path, with its segments already percent-encoded. */
  path: string;
  query?: object;
  headers?: Record<string, string>;
  json?: unknown;
  bytes?: Uint8Array;
}

export interface Connection {
  url: string;
  token: string | undefined;
  fetch: Fetch;
  timeoutMs: number;
  retries: number;
  onRequest?: OnRequest;
}

/** The timeout grows with the size of the body, so that a connection of this speed can still send it. */
const SLOWEST_BYTES_PER_MS = 50;

/** Refuses a write whose caller asked for a dry run that the request does not carry, because it would really be done. */
function refuseIgnoredDryRun({ method, path, query = {} }: Call, options: RequestOptions): void {
  if (method === "GET") return;
  const [asked] = Object.entries(options).find(([name, value]) => value && /^dry[-_]?run$/i.test(name)) ?? [];
  if (asked === undefined || asked in query) return;
  throw localError("BAD_REQUEST", `${method} ${path} has no option ${JSON.stringify(asked)}, so it was not sent`, {
    hint: "dryRun" in query ? "Its name is dryRun." : "To try a retention policy, call preview.",
  });
}

/** Sends requests with the token, timeouts and retries. */
export class Http {
  // A `#` field is hidden at run time too, so logging a client does not print its token.
  readonly #connection: Connection;

  constructor(connection: Connection) {
    this.#connection = connection;
  }

  /** Like `json`, under the caller's idempotency key if there is one. */
  write<Result>(call: Call, options: RepeatableOptions = {}): Promise<Result> {
    if (options.repeatable) return this.json({ ...call, repeatable: true }, options);
    const key = options.idempotencyKey;
    return this.json(key === undefined ? call : { ...call, headers: { "idempotency-key": key } }, options);
  }

  async json<Result>(call: Call, options: RequestOptions = {}): Promise<Result> {
    return this.send(call, options, async (answer) => {
      const result = await jsonOf(answer);
      if (typeof result === "object" && result !== null) return result as Result;
      throw new CairnHttpError("BAD_RESPONSE", `The answer to ${call.method} ${call.path} is not JSON`, {
        status: answer.status,
        hint: "Check the url.",
      });
    });
  }

  list<Item>(path: string, query: { cursor?: string }, options?: RequestOptions): List<Item> {
    return new List((cursor = query.cursor) =>
      this.json<Page<Item>>({ method: "GET", path, query: { ...query, cursor } }, options),
    );
  }

  /**
   * Sends `call` and passes the answer to `read`, retrying if either fails. A write has the same idempotency key in all
   * its attempts. The JSON is serialised before the first `await`, so later changes to the caller's objects do not
   * affect a retry.
   */
  async send<Result>(call: Call, options: RequestOptions, read: (answer: Answer) => Promise<Result>): Promise<Result> {
    const attempt = this.prepare(call, options);
    const backoff = this.backoff(options);
    for (;;) {
      try {
        return await read(await attempt(backoff));
      } catch (error) {
        await backoff.after(error);
      }
    }
  }

  /**
   * Retries until the headers of a successful answer arrive. The caller reads the body, and handles a failure in it.
   */
  open(call: Call, options: RequestOptions = {}): Promise<Answer> {
    return this.send(call, options, async (answer) => answer);
  }

  /** Makes one attempt, for a caller that does its own retrying with `backoff`. */
  openOnce(call: Call, options: RequestOptions, backoff: Backoff): Promise<Answer> {
    return this.prepare(call, options)(backoff);
  }

  backoff(options: RequestOptions): Backoff {
    return new Backoff(options.retries ?? this.#connection.retries, options.signal);
  }

  /** Encodes a call, and returns the function that makes an attempt at it. */
  private prepare(call: Call, options: RequestOptions): (backoff: Backoff) => Promise<Answer> {
    refuseIgnoredDryRun(call, options);
    const { url, token, fetch, onRequest } = this.#connection;
    const body = call.json === undefined ? call.bytes : plainJson(call.json, "");
    const headers = { ...call.headers };
    if (call.method !== "GET" && !call.repeatable) headers["idempotency-key"] ??= randomKey();
    if (token) headers.authorization = `Bearer ${token}`;
    if (body !== undefined) headers["content-type"] = call.bytes ? "application/octet-stream" : "application/json";
    const timeoutMs = options.timeoutMs ?? this.#connection.timeoutMs;
    const request = {
      fetch,
      url: requestUrl(url + call.path, call.query),
      init: { method: call.method, headers, body: body as string | Uint8Array<ArrayBuffer> | undefined },
      timeouts: { headers: timeoutMs + Math.floor((body?.length ?? 0) / SLOWEST_BYTES_PER_MS), chunk: timeoutMs },
      signal: options.signal,
    };
    const { method, path } = call;
    return ({ attempt }) => attemptRequest(request, new Observation({ onRequest, method, path, attempt, body }));
  }
}

/** A group of routes. */
export abstract class Routes {
  protected readonly http: Http;

  constructor(http: Http) {
    this.http = http;
  }
}
