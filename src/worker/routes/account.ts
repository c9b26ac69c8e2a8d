import { Expiring, ExpiringQuery, Usage } from "../../protocol/owners.js";
import { DryRunQuery, PageQuery } from "../../protocol/query.js";
import { Identity, NewToken, Token, TokenRequest, TokenRevocation } from "../../protocol/tokens.js";
import { pageOf } from "../../protocol/values.js";
import { createToken, listTokens, presentToken, revokeToken } from "../auth/tokens.js";
import { type Route, route } from "../http/route.js";
import { listExpiring } from "../owners/expiring.js";
import { publicOwnerId } from "../owners/owners.js";
import { getUsage } from "../owners/usage.js";
import { IdParams } from "./params.js";

const tag = "Account";

export const accountRoutes: Route[] = [
  route({
    method: "get",
    path: "/v1/me",
    tag,
    summary: "Describe the calling token and its owner",
    auth: [],
    responses: { 200: { description: "The caller", schema: Identity } },
    handle: async ({ access }): Promise<Identity> => ({
      owner: { id: publicOwnerId(access.owner), name: access.account.owner_name },
      token: presentToken(access.token),
    }),
  }),
  route({
    method: "post",
    path: "/v1/tokens",
    tag,
    summary: "Make a token",
    description: "It can be no stronger and no longer-lived than the token that makes it. Its text is shown only here.",
    auth: ["manage"],
    body: { schema: TokenRequest },
    responses: { 201: { description: "The token", schema: NewToken } },
    errors: ["CONFLICT", "QUOTA_EXCEEDED"],
    receipt: "reply",
    handle: ({ context, access, body }) => createToken(context, access, body),
  }),
  route({
    method: "get",
    path: "/v1/tokens",
    tag,
    summary: "List tokens",
    auth: ["manage"],
    query: PageQuery,
    responses: { 200: { description: "A page of tokens, without their text", schema: pageOf(Token) } },
    handle: ({ context, access, query }) => listTokens(context, access, query),
  }),
  route({
    method: "delete",
    path: "/v1/tokens/{id}",
    tag,
    summary: "Revoke a token, and the tokens and shares that it made",
    auth: ["manage"],
    params: IdParams,
    query: DryRunQuery,
    responses: { 200: { description: "What was revoked", schema: TokenRevocation } },
    receipt: "reply",
    handle: ({ context, access, params, query }) => revokeToken(context, access, params.id, query.dryRun),
  }),
  route({
    method: "get",
    path: "/v1/usage",
    tag,
    summary: "Get the owner's usage and quota",
    auth: ["manage"],
    responses: { 200: { description: "The usage", schema: Usage } },
    handle: ({ context, access }) => getUsage(context, access),
  }),
  route({
    method: "get",
    path: "/v1/usage/expiring",
    tag,
    summary: "List the sessions that lose a checkpoint within a week",
    description: "Each page is soonest first. The pages follow each other nearly so.",
    auth: ["manage"],
    query: ExpiringQuery,
    responses: {
      200: {
        description: "A page of sessions, each with the first checkpoint that it loses",
        schema: pageOf(Expiring),
      },
    },
    handle: ({ context, access, query }) => listExpiring(context, access, query),
  }),
];
