import { ApiError } from "../../protocol/errors.js";
import type { Scope } from "../../protocol/tokens.js";
import { syncDeploymentWindow, windowIsBehind } from "../model/deployment-window.js";
import { sha256 } from "../platform/bytes.js";
import type { Context } from "../platform/context.js";
import type { Queries, Rows } from "../platform/database.js";
import { guard } from "../platform/guards.js";
import { type Sql, sql } from "../platform/sql.js";
import { type Access, type Account, requireScope, TOKEN_COLUMNS, type TokenRow } from "./access.js";
import { bearerOf, claimsOf, isAdminToken } from "./credentials.js";
import { followOwner } from "./follow-owner.js";
import { requireNotRestoring } from "./revocations.js";

function unknownToken(hint?: string): ApiError {
  return new ApiError("UNAUTHORIZED", "The token is unknown, expired or revoked", hint ? { hint } : {});
}

/**
 * Checks an owner's token, and sends the request's D1 calls to that owner's database. The check can share a batch with
 * the request's first queries, which saves a D1 call.
 */
export class Authenticator {
  /**
   * The owner that the token's text names. This is only a claim until the token has been checked. Queries may use it,
   * because `read` returns their rows only if the check in the same batch succeeds.
   */
  readonly owner: number;
  /** Set once the token has been found, even if it lacks a scope. */
  found: Access | undefined;
  readonly tokenHash: string;
  private readonly context: Context;
  private readonly scopes: readonly Scope[];

  constructor(context: Context, request: Request, scopes: readonly Scope[]) {
    requireNotRestoring(context);
    const text = bearerOf(request);
    const claims = claimsOf(context, text);
    if (!claims) {
      const isAdmin = isAdminToken(context, text);
      throw unknownToken(
        isAdmin ? "The admin token works only under /v1/admin. Make an owner there, and use its token." : undefined,
      );
    }
    followOwner(context, claims.owner, claims.database);
    this.owner = claims.owner;
    this.context = context;
    this.tokenHash = sha256(text);
    this.scopes = scopes;
  }

  async access(): Promise<Access> {
    return this.found ? this.withScopes(this.found) : (await this.read({})).access;
  }

  /** Runs queries that name `owner`, and checks the token anew in the same batch. */
  async read<Named extends Queries>(queries: Named): Promise<{ access: Access; rows: Rows<Named> }> {
    const { context } = this;
    const bearer = sql<TokenRow & Account & { window_is_behind: number }>`
      SELECT ${TOKEN_COLUMNS}, o.name AS owner_name, o.checkpoints, o.stored_bytes, o.record_bytes,
        o.quota_bytes, o.quota_checkpoints,
        ${windowIsBehind(context)} AS window_is_behind
      ${this.fromValidToken()}`;
    const results = await context.db.read({ ...queries, bearer });
    const row = results.bearer[0] as (typeof bearer)["row"] | undefined;
    if (!row) throw unknownToken();
    this.found = {
      owner: this.owner,
      scopes: JSON.parse(row.scopes),
      limits: JSON.parse(row.limits),
      token: row,
      account: row,
    };
    const access = this.withScopes(this.found);
    // Which checkpoints are live depends on the window, so the queries are run again if this changes it.
    const changed = row.window_is_behind && (await syncDeploymentWindow(context));
    return { access, rows: changed ? await context.db.read(queries) : results };
  }

  /**
   * Checks the token in a write's own batch, given what an earlier request with it was allowed. A token's row never
   * changes. The guard also fails if `read` would have to change the window, or if the owner has gained or lost a byte quota.
   */
  guardUnchanged(access: Access): Sql {
    const hadByteQuota = this.withScopes(access).account.quota_bytes !== null;
    return guard(
      "token-valid",
      sql`(SELECT NOT ${windowIsBehind(this.context)} AND (o.quota_bytes IS NOT NULL) = ${hadByteQuota}
        ${this.fromValidToken()})`,
    );
  }

  /** The FROM and WHERE clauses that give the token `t` and its owner `o`, or no row if the token does not work. */
  private fromValidToken(): Sql {
    return sql`FROM tokens t CROSS JOIN owners o ON o.id = t.owner
      WHERE t.hash = ${this.tokenHash} AND +t.owner = ${this.owner} AND o.deleted_at IS NULL
        AND (t.expires_at IS NULL OR t.expires_at > ${this.context.now()})`;
  }

  private withScopes(access: Access): Access {
    for (const scope of this.scopes) requireScope(access, scope);
    return access;
  }
}

/** With no admin token set, nothing passes. */
export async function requireAdmin(context: Context, request: Request): Promise<void> {
  if (isAdminToken(context, bearerOf(request))) return;
  if (context.settings.adminToken === undefined) {
    throw new ApiError("UNAUTHORIZED", "The admin routes are closed, because CAIRN_ADMIN_TOKEN is not set");
  }
  await new Authenticator(context, request, []).access();
  throw new ApiError("FORBIDDEN", "This needs the admin token, not an owner's");
}
