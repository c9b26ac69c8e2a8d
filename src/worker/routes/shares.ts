import { z } from "zod";
import { DryRunQuery } from "../../protocol/query.js";
import {
  NewShare,
  Share,
  SharedCheckpoint,
  ShareListQuery,
  ShareRequest,
  ShareRevocation,
} from "../../protocol/shares.js";
import { Name, pageOf } from "../../protocol/values.js";
import { DOWNLOAD_RESPONSES, DownloadRequestHeaders, download } from "../http/download.js";
import { type Route, route } from "../http/route.js";
import { createShare, listShares, revokeShare } from "../shares/manage.js";
import { getShared, openSharedPart } from "../shares/read.js";
import { IdParams } from "./params.js";

const tag = "Shares";

export const shareRoutes: Route[] = [
  route({
    method: "post",
    path: "/v1/shares",
    tag,
    summary: "Share one checkpoint, read only, for a time",
    description: "It ends no later than the token that makes it. Its secret is shown only here.",
    auth: ["manage", "read"],
    body: { schema: ShareRequest },
    responses: { 201: { description: "The share, with its link", schema: NewShare } },
    errors: ["NOT_FOUND", "QUOTA_EXCEEDED"],
    receipt: "reply",
    handle: ({ context, access, body, request }) => createShare(context, access, body, new URL(request.url).origin),
  }),
  route({
    method: "get",
    path: "/v1/shares",
    tag,
    summary: "List the shares that still work",
    auth: ["manage"],
    query: ShareListQuery,
    responses: { 200: { description: "A page of shares, without their secrets", schema: pageOf(Share) } },
    handle: ({ context, access, query }) => listShares(context, access, query),
  }),
  route({
    method: "delete",
    path: "/v1/shares/{id}",
    tag,
    summary: "Revoke a share",
    auth: ["manage"],
    params: IdParams,
    query: DryRunQuery,
    responses: { 200: { description: "What was revoked", schema: ShareRevocation } },
    receipt: "reply",
    handle: ({ context, access, params, query }) => revokeShare(context, access, params.id, query.dryRun),
  }),
  route({
    method: "get",
    path: "/v1/shared",
    tag,
    summary: "Get a shared checkpoint",
    auth: "share",
    responses: { 200: { description: "What the share shows", schema: SharedCheckpoint } },
    handle: ({ context, request }) => getShared(context, request),
  }),
  route({
    method: "get",
    path: "/v1/shared/parts/{name+}",
    tag,
    summary: "Read the bytes of a shared checkpoint's part",
    auth: "share",
    params: z.object({ name: Name }),
    headers: DownloadRequestHeaders,
    responses: DOWNLOAD_RESPONSES,
    errors: ["DATA_CORRUPT"],
    handle: async ({ context, request, params }) =>
      download(context, request, await openSharedPart(context, request, params.name)),
  }),
];
