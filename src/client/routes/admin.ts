import type { Move } from "../../protocol/databases.js";
import type { NewOwner, Owner, OwnerDeletion, OwnerRequest, OwnerUpdate } from "../../protocol/owners.js";
import type { PolicyPreview } from "../../protocol/sessions.js";
import type { Status } from "../../protocol/status.js";
import type { SweepReport } from "../../protocol/sweep.js";
import type { NewToken, TokenRequest } from "../../protocol/tokens.js";
import { type DryRunOptions, type IdempotentOptions, type RequestOptions, Routes } from "../transport/http.js";
import type { List, PageParams } from "../transport/list.js";
import { path } from "../transport/url.js";
import type { DeleteOptions } from "./checkpoints.js";
import { checkSessionLimit } from "./tokens.js";

export interface MoveOptions extends RequestOptions {
  /** Called every few seconds until the move is done. */
  onProgress?(move: Move): void;
}

export class Owners extends Routes {
  /** Returns the owner with a token of all scopes. */
  async create(request: OwnerRequest, options?: IdempotentOptions): Promise<NewOwner> {
    return this.http.write({ method: "POST", path: "/v1/admin/owners", json: request }, options);
  }

  list(query: PageParams & { database?: number } = {}, options?: RequestOptions): List<Owner> {
    return this.http.list("/v1/admin/owners", query, options);
  }

  async get(id: string, options?: RequestOptions): Promise<Owner> {
    return this.http.json({ method: "GET", path: path`/v1/admin/owners/${id}` }, options);
  }

  async update(id: string, update: OwnerUpdate, options?: IdempotentOptions): Promise<Owner> {
    return this.http.write({ method: "PATCH", path: path`/v1/admin/owners/${id}`, json: update }, options);
  }

  /** The dry run of `update`: what its retention policy would remove. */
  async preview(id: string, update: OwnerUpdate, options?: RequestOptions): Promise<PolicyPreview> {
    const query = { dryRun: true };
    return this.http.json({ method: "PATCH", path: path`/v1/admin/owners/${id}`, json: update, query }, options);
  }

  async delete(id: string, options: DeleteOptions = {}): Promise<OwnerDeletion> {
    const query = { dryRun: options.dryRun, force: options.force };
    return this.http.write({ method: "DELETE", path: path`/v1/admin/owners/${id}`, query }, options);
  }

  /**
   * Moves the owner to another database, and returns once that is done. Its writes wait while its rows are copied. It is
   * safe to call again after any failure, and the database that the owner is still in cancels a move.
   */
  async move(id: string, database: number, { onProgress, ...options }: MoveOptions = {}): Promise<Move> {
    const request = { method: "POST", path: path`/v1/admin/owners/${id}/move`, json: { database } } as const;
    for (;;) {
      const move: Move = await this.http.json(request, options);
      if (move.phase === "done") return move;
      onProgress?.(move);
    }
  }

  /** A new token for the owner, by default with all scopes. */
  async createToken(id: string, request: Partial<TokenRequest> = {}, options?: IdempotentOptions): Promise<NewToken> {
    checkSessionLimit(request);
    const route = path`/v1/admin/owners/${id}/tokens`;
    return this.http.write({ method: "POST", path: route, json: request }, options);
  }
}

/** These routes need the admin token. */
export class Admin extends Routes {
  readonly owners: Owners = new Owners(this.http);

  /** One run of the cron job, in one database or else in all. Call it again while `more` is true. */
  async sweep(options: DryRunOptions & { database?: number } = {}): Promise<SweepReport> {
    const query = { dryRun: options.dryRun, database: options.database };
    return this.http.json({ method: "POST", path: "/v1/admin/sweep", query }, options);
  }

  /** After a restore: repeats the revocations and moves, and claims the bucket. If there are several, give the `database`. */
  async claim(options: RequestOptions & { force?: boolean; database?: number } = {}): Promise<Status["bucket"]> {
    const json = { force: options.force, database: options.database };
    return this.http.json({ method: "POST", path: "/v1/admin/claim", json }, options);
  }

  async status(options?: RequestOptions): Promise<Status> {
    return this.http.json({ method: "GET", path: "/v1/admin/status" }, options);
  }
}
