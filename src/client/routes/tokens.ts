import type { NewToken, Token, TokenRequest, TokenRevocation } from "../../protocol/tokens.js";
import { checkNames } from "../base/options.js";
import { type DryRunOptions, type IdempotentOptions, type RequestOptions, Routes } from "../transport/http.js";
import type { List, PageParams } from "../transport/list.js";
import { path } from "../transport/url.js";

/** Refuses a `session` that is given as undefined, which would make a token for every session. Null asks for that. */
export function checkSessionLimit(request: Partial<TokenRequest>): void {
  if (request.session !== null) checkNames("A new token", request, ["session"]);
}

export class Tokens extends Routes {
  /** The answer is the only place where the token's text is shown. */
  async create(request: TokenRequest, options?: IdempotentOptions): Promise<NewToken> {
    checkSessionLimit(request);
    return this.http.write({ method: "POST", path: "/v1/tokens", json: request }, options);
  }

  list(query: PageParams = {}, options?: RequestOptions): List<Token> {
    return this.http.list("/v1/tokens", query, options);
  }

  /** Also revokes the tokens and shares that it made. */
  async revoke(id: string, options: DryRunOptions = {}): Promise<TokenRevocation> {
    const query = { dryRun: options.dryRun };
    return this.http.write({ method: "DELETE", path: path`/v1/tokens/${id}`, query }, options);
  }
}
