import { z } from "zod";
import { DatabaseNumber, Move, MoveRequest } from "../../protocol/databases.js";
import { NewOwner, Owner, OwnerDeletion, OwnerListQuery, OwnerRequest, OwnerUpdate } from "../../protocol/owners.js";
import { DeleteQuery, DryRunQuery, Flag, numeric } from "../../protocol/query.js";
import { PolicyPreview } from "../../protocol/sessions.js";
import { SweepReport } from "../../protocol/sweep.js";
import { NewToken, TokenRequest } from "../../protocol/tokens.js";
import { pageOf } from "../../protocol/values.js";
import { type Route, route } from "../http/route.js";
import { moveOwner } from "../moves/request.js";
import { listOwners } from "../owners/list.js";
import { createOwner, deleteOwner, getOwner, issueOwnerToken, updateOwner } from "../owners/owners.js";
import { sweepOnRequest } from "../sweep/databases.js";
import { IdParams } from "./params.js";

const admin = { tag: "Admin", auth: "admin" } as const;
const owner = { ...admin, path: "/v1/admin/owners/{id}", params: IdParams };

export const adminRoutes: Route[] = [
  route({
    ...admin,
    method: "post",
    path: "/v1/admin/owners",
    summary: "Make an owner, and its first token",
    body: { schema: OwnerRequest },
    responses: { 201: { description: "The owner, and a token with all scopes", schema: NewOwner } },
    errors: ["STORAGE_FULL"],
    receipt: "reply",
    handle: ({ context, body }) => createOwner(context, body),
  }),
  route({
    ...admin,
    method: "get",
    path: "/v1/admin/owners",
    summary: "List owners",
    query: OwnerListQuery,
    responses: { 200: { description: "A page of owners", schema: pageOf(Owner) } },
    handle: ({ context, query }) => listOwners(context, query),
  }),
  route({
    ...owner,
    method: "get",
    summary: "Get an owner",
    responses: { 200: { description: "The owner", schema: Owner } },
    handle: ({ context, params }) => getOwner(context, params.id),
  }),
  route({
    ...owner,
    method: "patch",
    summary: "Change an owner's name, retention or quota",
    query: DryRunQuery,
    body: { schema: OwnerUpdate },
    responses: {
      200: {
        description: "The owner, or in a dry run what its retention would remove",
        schema: z.union([Owner, PolicyPreview]),
      },
    },
    receipt: "reply",
    handle: ({ context, params, body, query }) => updateOwner(context, params.id, body, query.dryRun),
  }),
  route({
    ...owner,
    method: "delete",
    summary: "Delete an owner and all that it has",
    query: DeleteQuery,
    responses: { 200: { description: "What was deleted", schema: OwnerDeletion } },
    errors: ["PINNED"],
    receipt: "reply",
    handle: ({ context, params, query }) => deleteOwner(context, params.id, query),
  }),
  route({
    ...owner,
    method: "post",
    path: `${owner.path}/tokens`,
    summary: "Make a token for an owner, by default with all scopes",
    body: { schema: TokenRequest.partial(), optional: true },
    responses: { 201: { description: "The token", schema: NewToken } },
    errors: ["CONFLICT"],
    receipt: "reply",
    handle: ({ context, params, body }) => issueOwnerToken(context, params.id, body),
  }),
  route({
    ...owner,
    method: "post",
    path: `${owner.path}/move`,
    summary: "Move an owner to another database",
    description: "One request does a bounded share. Repeat it until `phase` is `done`.",
    body: { schema: MoveRequest },
    responses: { 200: { description: "How far the move has come", schema: Move } },
    errors: ["CONFLICT", "STORAGE_FULL"],
    handle: ({ context, params, body }) => moveOwner(context, params.id, body.database),
  }),
  route({
    ...admin,
    method: "post",
    path: "/v1/admin/sweep",
    summary: "Run the sweep once",
    query: DryRunQuery.extend({
      eager: Flag.default(true).meta({ description: "False makes it wait for logs to go idle, as the cron does." }),
      database: numeric(DatabaseNumber).optional().meta({ description: "The default is all." }),
    }),
    responses: { 200: { description: "What it did", schema: SweepReport } },
    handle: ({ context, query }) => sweepOnRequest(context, query),
  }),
];
