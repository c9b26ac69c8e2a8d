import type { Import } from "../protocol/archives.js";
import type { Health } from "../protocol/health.js";
import { MIB } from "../protocol/limits.js";
import type { Expiring, Usage } from "../protocol/owners.js";
import type { Identity } from "../protocol/tokens.js";
import type { VerifyReport, VerifyRequest } from "../protocol/verify.js";
import { localError } from "./base/errors.js";
import { checkNames, checkOptions } from "./base/options.js";
import { PartCache } from "./content/cache.js";
import { Content } from "./content/content.js";
import { Admin } from "./routes/admin.js";
import { type ImportOptions, importArchive } from "./routes/archives.js";
import { Checkpoints } from "./routes/checkpoints.js";
import { Sessions } from "./routes/sessions.js";
import { Shared, Shares } from "./routes/shares.js";
import { Tokens } from "./routes/tokens.js";
import { Uploads } from "./routes/uploads.js";
import { SessionHandle } from "./session/handle.js";
import type { Parts, SessionOptions } from "./session/options.js";
import type { Fetch } from "./transport/attempt.js";
import { Http, type RequestOptions } from "./transport/http.js";
import type { List, PageParams } from "./transport/list.js";
import type { OnRequest } from "./transport/observe.js";
import { hasPrivateHost } from "./transport/private-host.js";
import type { ByteSource } from "./transport/streams.js";
import { baseUrl } from "./transport/url.js";

export interface CairnOptions extends Omit<RequestOptions, "signal"> {
  /** The default is `CAIRN_URL`, or else the address of `cairn serve`: `http://127.0.0.1:8787`. */
  url?: string;
  /** The default is `CAIRN_TOKEN`. */
  token?: string;
  /**
   * Sends the token over plain `http://` even to a host that is not loopback or private. The default is true if
   * `CAIRN_ALLOW_HTTP` is `1` or `true`.
   */
  allowHttp?: boolean;
  fetch?: Fetch;
  /** Called once for each attempt at a request, retries included, when it has ended. Nothing waits for it. */
  onRequest?: OnRequest;
  /** The most memory for the parts that the client keeps to compute deltas against. The default is 256 MiB. */
  cacheBytes?: number;
}

export const CLIENT_OPTIONS = [
  "url",
  "token",
  "allowHttp",
  "fetch",
  "onRequest",
  "timeoutMs",
  "retries",
  "cacheBytes",
] as const;

function environment(name: string): string | undefined {
  return (globalThis as { process?: { env?: Record<string, string | undefined> } }).process?.env?.[name] || undefined;
}

/** A client of one server, with one token. */
export class Cairn {
  readonly url: string;
  readonly checkpoints: Checkpoints;
  readonly sessions: Sessions;
  readonly uploads: Uploads;
  readonly tokens: Tokens;
  readonly shares: Shares;
  readonly shared: Shared;
  readonly admin: Admin;
  /** Saves and reads parts as deltas. Session handles use it, and so can an adapter of your own. */
  readonly content: Content;
  /** Calls any route, with the client's token, timeouts and retries. */
  readonly http: Http;
  private readonly cache: PartCache;

  constructor(options: CairnOptions = {}) {
    checkOptions("new Cairn()", options, CLIENT_OPTIONS);
    const token = (options.token ?? environment("CAIRN_TOKEN"))?.trim();
    if (token && /[^ -~]/.test(token)) {
      throw localError("UNAUTHORIZED", "The token has a character that a header cannot carry, such as a line break");
    }
    this.url = baseUrl(options.url ?? environment("CAIRN_URL") ?? "http://127.0.0.1:8787");
    const allowHttp = options.allowHttp ?? /^(1|true)$/i.test(environment("CAIRN_ALLOW_HTTP") ?? "");
    if (token && allowHttp !== true && this.url.startsWith("http:") && !hasPrivateHost(this.url)) {
      throw localError("BAD_REQUEST", `The token is not sent to ${this.url}, because plain http would expose it`, {
        hint: "Use https. If the network is trusted, set CAIRN_ALLOW_HTTP=1, or the SDK's option allowHttp.",
      });
    }
    this.http = new Http({
      url: this.url,
      token,
      fetch: options.fetch ?? ((url, init) => fetch(url, init)),
      onRequest: options.onRequest,
      timeoutMs: options.timeoutMs ?? 60_000,
      retries: options.retries ?? 5,
    });
    this.checkpoints = new Checkpoints(this.http);
    this.sessions = new Sessions(this.http);
    this.uploads = new Uploads(this.http);
    this.tokens = new Tokens(this.http);
    this.shares = new Shares(this.http);
    this.shared = new Shared(this.http);
    this.admin = new Admin(this.http);
    this.content = new Content(this.checkpoints, this.sessions, this.uploads);
    this.cache = new PartCache(options.cacheBytes ?? 256 * MIB);
  }

  /**
   * Makes a handle that saves to and loads from one session. It sends nothing until it is used. Without an id, it uses
   * `defaultSession`. An id that is given as undefined is refused, because its caller meant some other session.
   */
  session<Shape extends object = Parts>(options?: SessionOptions): SessionHandle<Shape>;
  session<Shape extends object = Parts>(id: string, options?: SessionOptions): SessionHandle<Shape>;
  session<Shape extends object = Parts>(...given: [(string | SessionOptions)?, SessionOptions?]): SessionHandle<Shape> {
    const [first, second = {}] = given;
    const onlyOptions = given.length === 1 && typeof first === "object" && first !== null;
    const [id, options] = onlyOptions ? [undefined, first] : [first as string | undefined, second];
    if (given.length > 0 && !onlyOptions) checkNames("cairn.session()", { id }, ["id"]);
    checkOptions("cairn.session()", options, ["namespace", "parentSession", "expectedHead"]);
    checkNames("cairn.session()", options, ["namespace", "parentSession"]);
    const { checkpoints, sessions, content, cache } = this;
    const defaultSession = (given?: RequestOptions): Promise<string> => this.defaultSession(given);
    return new SessionHandle({ checkpoints, sessions, content, cache, defaultSession }, id, options);
  }

  /** `CAIRN_SESSION`, or else the session that the token is limited to. */
  async defaultSession(options?: RequestOptions): Promise<string> {
    const session = environment("CAIRN_SESSION") ?? (await this.me(options)).token.session;
    if (session !== null) return session;
    throw localError("BAD_REQUEST", "No session was named, and the token is not limited to one", {
      hint: "Name a session, or set CAIRN_SESSION.",
    });
  }

  /** Describes the token: its owner, its scopes, and the session that it is limited to, if any. */
  async me(options?: RequestOptions): Promise<Identity> {
    return this.http.json({ method: "GET", path: "/v1/me" }, options);
  }

  async usage(options?: RequestOptions): Promise<Usage> {
    return this.http.json({ method: "GET", path: "/v1/usage" }, options);
  }

  /** The sessions that lose a checkpoint within a week, each with the first that it loses. */
  expiring(query: Omit<PageParams, "order"> = {}, options?: RequestOptions): List<Expiring> {
    return this.http.list("/v1/usage/expiring", query, options);
  }

  /**
   * Imports an archive of any size. Importing the same archive again changes nothing, and gives the status `duplicate`.
   */
  async import(archive: ByteSource, options: ImportOptions = {}): Promise<Import> {
    return importArchive(this, archive, options);
  }

  /** Checks the owner's data, and yields one report for each request. The data is sound if no report has a problem. */
  async *verify(request: VerifyRequest = {}, options?: RequestOptions): AsyncGenerator<VerifyReport, void> {
    let { cursor } = request;
    do {
      const json = { ...request, cursor };
      const report = await this.http.json<VerifyReport>({ method: "POST", path: "/v1/verify", json }, options);
      yield report;
      cursor = report.nextCursor;
    } while (cursor !== null);
  }

  /** Resolves if the server, its database and its bucket work. It needs no token. */
  async health(options?: RequestOptions): Promise<Health> {
    return this.http.json({ method: "GET", path: "/health" }, options);
  }
}
