import type { NewToken, Token, TokenRequest, TokenRevocation } from "../../protocol/tokens.js";
import { type DryRunOptions, type RequestOptions, Routes } from "../transport/http.js";
import type { List, PageParams } from "../transport/list.js";
import { path } from "../transport/url.js";

export class Tokens extends Routes {
  /** The answer is the only place where the token's text is shown. */
  async create(request: TokenRequest, options?: RequestOptions): Promise<NewToken> {
    return this.http.json({ method: "POST", path: "/v1/tokens", json: request, repeatable: false }, options);
  }

  list(query: PageParams = {}, options?: RequestOptions): List<Token> {
    return this.http.list("/v1/tokens", query, options);
  }

  /** Also revokes the tokens and shares that it made. */
  async revoke(id: string, options: DryRunOptions = {}): Promise<TokenRevocation> {
    const query = { dryRun: options.dryRun };
    return this.http.json({ method: "DELETE", path: path`/v1/tokens/${id}`, query }, options);
  }
}
