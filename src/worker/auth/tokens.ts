import { ApiError, quote } from "../../protocol/errors.js";
import { LIMITS } from "../../protocol/limits.js";
import type { PageQuery } from "../../protocol/query.js";
import { type NewToken, SCOPES, type Token, type TokenRequest, type TokenRevocation } from "../../protocol/tokens.js";
import type { Page } from "../../protocol/values.js";
import { ROW_BYTES, textBytes } from "../model/record-bytes.js";
import { findSession, sessionId } from "../model/sessions.js";
import type { Context } from "../platform/context.js";
import { WriteConflict } from "../platform/database.js";
import { randomText } from "../platform/ids.js";
import { mapPage, scanPage } from "../platform/pages.js";
import { isoTime, SECOND } from "../platform/platform.js";
import { writeReceipt } from "../platform/receipts.js";
import { and, type Sql, sql } from "../platform/sql.js";
import { type Access, requireCovered, requireScope, TOKEN_COLUMNS, type TokenRow } from "./access.js";
import { newTokenText } from "./credentials.js";
import { addRecords, lostRoom } from "./quota.js";
import { noteRevocation, recordRevocationsNow } from "./revocations.js";

export function presentToken(row: TokenRow): Token {
  const prefix = (JSON.parse(row.prefixes) as string[]).at(-1);
  return {
    id: row.id,
    name: JSON.parse(row.name),
    scopes: JSON.parse(row.scopes),
    session: (JSON.parse(row.limits) as string[]).at(-1) ?? null,
    namePrefix: prefix && `${prefix}/`,
    createdBy: row.parent,
    createdAt: isoTime(row.created_at),
    expiresAt: isoTime(row.expires_at),
  };
}

/** A new token, and the statements that store it. It inherits the limits and the expiry of its `maker`. */
export function draftToken(
  context: Context,
  owner: number,
  request: TokenRequest,
  maker?: Access,
): { token: NewToken; statements: Sql[] } {
  const now = context.now();
  const { text, hash } = newTokenText(context, owner);
  const inherited = maker?.limits ?? [];
  const limits = request.session && request.session !== inherited.at(-1) ? [...inherited, request.session] : inherited;
  const prefixes: string[] = [
    ...JSON.parse(maker?.token.prefixes ?? "[]"),
    ...(request.anyName ? [] : limits.slice(-1)),
  ];
  const row: TokenRow = {
    id: `tok_${randomText(context, 12)}`,
    name: JSON.stringify(request.name ?? null),
    scopes: JSON.stringify(SCOPES.filter((scope) => request.scopes.includes(scope))),
    limits: JSON.stringify(limits),
    prefixes: JSON.stringify([...new Set(prefixes)]),
    parent: maker?.token.id ?? null,
    depth: (maker?.token.depth ?? 0) + 1,
    created_at: now,
    expires_at: request.ttlSeconds ? now + request.ttlSeconds * SECOND : (maker?.token.expires_at ?? null),
  };
  const statements = [
    ...(maker ? addRecords(maker, ROW_BYTES + textBytes(row.name, row.limits, row.prefixes)) : []),
    sql`UPDATE owners SET position = position + 1 WHERE id = ${owner}`,
    sql`INSERT OR IGNORE INTO tokens (id, owner, position, hash, name, scopes, limits, prefixes, parent, depth, created_at, expires_at)
      SELECT ${row.id}, id, position, ${hash}, ${row.name}, ${row.scopes}, ${row.limits}, ${row.prefixes},
        ${row.parent}, ${row.depth}, ${now}, ${row.expires_at}
      FROM owners WHERE id = ${owner}`,
  ];
  return { token: { ...presentToken(row), token: text }, statements };
}

/**
 * Refuses a token for a sub-session that a sandbox has made, unless the request names its parent. Whoever asks may
 * expect a new, private session, and that sandbox would read all that is saved there. `makerLimits` are those of the
 * token that asks: a sandbox knows its own sub-sessions.
 */
export async function requireNameNotTaken(
  context: Context,
  owner: number,
  { session, parentSession }: Partial<TokenRequest>,
  makerLimits: string[] = [],
): Promise<void> {
  if (!session || makerLimits.includes(session)) return;
  const found = await context.db.first(sql<{ parent: string; maker_limit: string | null }>`
    SELECT p.name AS parent, s.maker_limit FROM sessions s CROSS JOIN sessions p ON p.id = s.parent
    WHERE s.id = ${sessionId(owner, session)}`);
  if (!found || found.parent === parentSession) return;
  const { parent, maker_limit: madeUnder } = found;
  const isOwn = madeUnder === null ? makerLimits.length > 0 : ["", session, ...makerLimits].includes(madeUnder);
  if (isOwn && parentSession === undefined) return;
  throw new ApiError(
    "CONFLICT",
    `The name ${quote(session)} is taken by a sub-session of ${quote(parent)}, whose tokens can read all that is saved there`,
    {
      hint: `Choose another name, or delete that session. If it is the one you mean, give ${quote(parent)} as parentSession (--parent-session).`,
      details: { parentSession: parent },
    },
  );
}

/** A token never makes one that can do more, or lives longer, than itself. */
export async function createToken(context: Context, access: Access, request: TokenRequest): Promise<NewToken> {
  for (const scope of request.scopes) requireScope(access, scope, `Granting "${scope}"`);
  const { expires_at, depth } = access.token;
  if (depth >= LIMITS.tokenDepth) {
    throw new ApiError("BAD_REQUEST", `Tokens made by tokens have a limit of ${LIMITS.tokenDepth} generations`);
  }
  if (request.session && access.limits.length > 0) {
    requireCovered(access, request.session, (await findSession(context, access.owner, request.session))?.lineage);
  }
  if (request.anyName && access.token.prefixes !== "[]") {
    throw new ApiError("FORBIDDEN", "This token cannot grant anyName, because its own new names are limited");
  }
  await requireNameNotTaken(context, access.owner, request, access.limits);
  const { token, statements } = draftToken(context, access.owner, request, access);
  if (expires_at !== null && Date.parse(token.expiresAt ?? "") > expires_at) {
    throw new ApiError("FORBIDDEN", `ttlSeconds would outlast this token, which expires at ${isoTime(expires_at)}`, {
      hint: "Leave ttlSeconds out to give it the same expiry.",
    });
  }
  await context.db.writeRepeatable([...writeReceipt(context, token), ...statements]).catch((error) => {
    throw error instanceof WriteConflict && !lostRoom(context)
      ? new ApiError("UNAUTHORIZED", "The token has just been revoked")
      : error;
  });
  return token;
}

/** The ids of a token and of all that descend from it. */
export function tokenAndDescendants(id: string): Sql {
  return sql`WITH RECURSIVE family (id) AS (SELECT ${id} UNION SELECT k.id FROM family f JOIN tokens k ON k.parent = f.id)
    SELECT id FROM family`;
}

/**
 * True for the live tokens `t` that the caller may list and revoke. A caller that is limited to a session manages only
 * itself and the tokens that descend from it.
 */
function isManagedBy(context: Context, access: Access): Sql {
  return and(
    sql`t.owner = ${access.owner} AND (t.expires_at IS NULL OR t.expires_at > ${context.now()})`,
    access.limits.length > 0 && sql`t.id IN (${tokenAndDescendants(access.token.id)})`,
  );
}

export async function listTokens(context: Context, access: Access, query: PageQuery): Promise<Page<Token>> {
  const page = await scanPage<TokenRow>(context, query, {
    kind: "tokens",
    table: sql`tokens t INDEXED BY tokens_by_owner`,
    range: sql`t.owner = ${access.owner}`,
    position: sql`t.position`,
    alias: sql`t`,
    columns: TOKEN_COLUMNS,
    filter: isManagedBy(context, access),
  });
  return mapPage(page, presentToken);
}

/** Deletes a token. Foreign keys delete the tokens and the shares that it made along with it. */
export async function revokeToken(
  context: Context,
  access: Access,
  id: string,
  dryRun: boolean,
): Promise<TokenRevocation> {
  const found = await context.db.first(sql<{ tokens: number }>`
    SELECT (SELECT count(*) FROM (${tokenAndDescendants(id)})) AS tokens FROM tokens t WHERE t.id = ${id} AND ${isManagedBy(context, access)}`);
  if (!found)
    throw new ApiError(
      "NOT_FOUND",
      id.startsWith("tok_")
        ? `There is no token ${quote(id)}`
        : "There is no such token: give its id, which starts with tok_",
    );
  const reply = { id, dryRun, tokens: found.tokens };
  if (!dryRun) {
    await context.db.writeRepeatable([
      ...writeReceipt(context, reply),
      sql`DELETE FROM tokens WHERE id = ${id} AND owner = ${access.owner}`,
      noteRevocation(id),
    ]);
    await recordRevocationsNow(context);
  }
  return reply;
}
