import { ApiError, quote } from "../../protocol/errors.js";
import type { Scope } from "../../protocol/tokens.js";
import { sql } from "../platform/sql.js";

export interface TokenRow {
  id: string;
  name: string;
  scopes: string;
  limits: string;
  prefixes: string;
  parent: string | null;
  depth: number;
  created_at: number;
  expires_at: number | null;
}

export const TOKEN_COLUMNS = sql`t.id, t.name, t.scopes, t.limits, t.prefixes, t.parent, t.depth, t.created_at, t.expires_at`;

/** An owner's usage and quota, as they were when the request's token was last checked. */
export interface Account {
  owner_name: string;
  checkpoints: number;
  stored_bytes: number;
  record_bytes: number;
  quota_bytes: number | null;
  quota_checkpoints: number | null;
}

/** What a checked token may do. */
export interface Access {
  owner: number;
  scopes: Scope[];
  /**
   * The names of the sessions that this token and the tokens that made it are limited to. A session that it uses must
   * be, or lie under, each of them. Empty for a token without a limit.
   */
  limits: string[];
  token: TokenRow;
  account: Account;
}

export function requireScope(access: Access, scope: Scope, action = "This"): void {
  if (access.scopes.includes(scope)) return;
  throw new ApiError("FORBIDDEN", `${action} needs a token with the scope "${scope}"`);
}

/**
 * Whether the token may use a session. `lineage` has the names of that session and of those above it, as an array or as
 * its JSON.
 */
export function tokenCovers({ limits }: Pick<Access, "limits">, lineage: string | string[]): boolean {
  if (limits.length === 0) return true;
  const names: string[] = typeof lineage === "string" ? JSON.parse(lineage) : lineage;
  return limits.every((limit) => names.includes(limit));
}

/**
 * Throws `FORBIDDEN` unless the token may use the session. `lineage` is undefined for a session that does not exist,
 * which gets the same error, so a limited token cannot learn which names are taken.
 */
export function requireCovered(access: Access, name: string, lineage: string | string[] | undefined): void {
  if (tokenCovers(access, lineage ?? [name])) return;
  throw new ApiError("FORBIDDEN", `The session ${quote(name)} is outside this token's limit`, {
    hint: limitHint(access.limits.at(-1) ?? ""),
  });
}

/**
 * Throws `FORBIDDEN` unless the token may give a new session this name. An owner's sessions share one set of names, so
 * a sandbox that could take any would read all that a later run saved under it.
 */
export function requireOwnName({ token }: Access, name: string): void {
  const prefixes: string[] = JSON.parse(token.prefixes);
  const missed = prefixes.findLast((prefix) => name !== prefix && !name.startsWith(`${prefix}/`));
  if (missed === undefined) return;
  throw new ApiError("FORBIDDEN", `The session ${quote(name)} is outside this token's limit`, {
    hint: limitHint(missed),
  });
}

function limitHint(session: string): string {
  return `The token is limited to ${quote(session)} and its sub-sessions. To make one, give parentSession, and a name that starts with ${quote(`${session}/`)}.`;
}

/** The value of `sessions.maker_limit` for a session that this token makes. */
export const makerLimit = ({ limits }: Access): string => limits.at(-1) ?? "";

export function requireUnlimited(access: Access): void {
  if (access.limits.length === 0) return;
  throw new ApiError("FORBIDDEN", "This concerns all of an owner's sessions, and the token is limited to one");
}
