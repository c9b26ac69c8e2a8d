import {
  Checkpoint,
  CheckpointDeletion,
  CheckpointListQuery,
  CheckpointPatch,
  Chunk,
  ChunksQuery,
  DeleteCheckpointQuery,
  DeleteCheckpointRequest,
  ExpectedHeadQuery,
  IncludeQuery,
  Lease,
  LeaseRequest,
  Moment,
  RelativesQuery,
  RestoreRequest,
} from "../../protocol/checkpoints.js";
import { DeleteQuery } from "../../protocol/query.js";
import { Name, pageOf } from "../../protocol/values.js";
import { findCheckpoint } from "../auth/visible.js";
import { deleteCheckpoint, patchCheckpoint } from "../checkpoints/change.js";
import { listChunks } from "../checkpoints/chunks.js";
import { openContent } from "../checkpoints/content.js";
import { leaseCheckpoint } from "../checkpoints/lease.js";
import { listAncestors, listCheckpoints, listChildren } from "../checkpoints/list.js";
import { describeMoment } from "../checkpoints/moment.js";
import { presentCheckpoint } from "../checkpoints/present.js";
import { getCheckpoint } from "../checkpoints/read.js";
import { describeRestored, restoreCheckpoint } from "../checkpoints/restore.js";
import { DOWNLOAD_RESPONSES, DownloadRequestHeaders, download } from "../http/download.js";
import { type Call, type Route, route } from "../http/route.js";
import { IdParams } from "./params.js";

const tag = "Checkpoints";
const path = "/v1/checkpoints/{id}";
const one = { 200: { description: "The checkpoint", schema: Checkpoint } };
const many = { 200: { description: "A page of checkpoints", schema: pageOf(Checkpoint) } };

async function asItIsNow({ context, access, params }: Call<{ id: string }>): Promise<Checkpoint> {
  return presentCheckpoint(context, await findCheckpoint(context, access, params.id));
}

function contentRoute(kind: "part" | "attachment"): Route {
  return route({
    method: "get",
    path: `${path}/${kind}s/{name+}`,
    tag,
    summary: `Read the bytes of ${kind === "part" ? "a part" : "an attachment"}`,
    auth: ["read"],
    checksTokenInHandler: true,
    params: IdParams.extend({ name: Name }),
    headers: DownloadRequestHeaders,
    responses: DOWNLOAD_RESPONSES,
    errors: ["DATA_CORRUPT"],
    handle: async ({ context, authenticator, request, params }) =>
      download(context, request, await openContent(context, authenticator, params.id, kind, params.name)),
  });
}

function relativesRoute(name: string, summary: string, list: typeof listAncestors): Route {
  return route({
    method: "get",
    path: `${path}/${name}`,
    tag,
    summary,
    auth: ["read"],
    params: IdParams,
    query: RelativesQuery,
    responses: many,
    errors: ["DATA_CORRUPT"],
    handle: ({ context, access, params, query }) => list(context, access, params.id, query),
  });
}

export const checkpointRoutes: Route[] = [
  route({
    method: "get",
    path: "/v1/checkpoints",
    tag,
    summary: "List checkpoints, in commit order",
    auth: ["read"],
    query: CheckpointListQuery,
    responses: many,
    errors: ["DATA_CORRUPT"],
    handle: ({ context, access, query }) => listCheckpoints(context, access, query),
  }),
  route({
    method: "get",
    path,
    tag,
    summary: "Get a checkpoint",
    auth: ["read"],
    params: IdParams,
    query: IncludeQuery,
    responses: one,
    errors: ["DATA_CORRUPT"],
    handle: ({ context, access, params, query }) => getCheckpoint(context, access, params.id, query),
  }),
  route({
    method: "patch",
    path,
    tag,
    summary: "Change a checkpoint's name, notes, tags or pin",
    description: "Unpinning also needs the scope delete, and force if the checkpoint would expire at once.",
    auth: ["write"],
    params: IdParams,
    query: DeleteQuery,
    body: { schema: CheckpointPatch },
    responses: one,
    errors: ["PINNED", "QUOTA_EXCEEDED"],
    receipt: asItIsNow,
    handle: ({ context, access, params, body, query }) => patchCheckpoint(context, access, params.id, body, query),
  }),
  route({
    method: "delete",
    path,
    tag,
    summary: "Delete a checkpoint",
    description: "Deleting the head moves it to its parent, else to the newest checkpoint.",
    auth: ["delete"],
    params: IdParams,
    query: DeleteCheckpointQuery,
    body: { schema: DeleteCheckpointRequest, optional: true },
    responses: { 200: { description: "What was deleted", schema: CheckpointDeletion } },
    errors: ["HEAD_MOVED", "PINNED"],
    receipt: "reply",
    handle: ({ context, access, params, query, body }) =>
      deleteCheckpoint(context, access, params.id, { ...query, ...body }),
  }),
  route({
    method: "post",
    path: `${path}/restore`,
    tag,
    summary: "Move the head to a checkpoint",
    description: "For a main that its session has left, the head becomes a new copy of it. The answer is the new head.",
    auth: ["write"],
    params: IdParams,
    query: ExpectedHeadQuery,
    body: { schema: RestoreRequest, optional: true },
    responses: one,
    errors: ["HEAD_MOVED", "CONFLICT", "QUOTA_EXCEEDED"],
    receipt: ({ context, access, params }) => describeRestored(context, access, params.id),
    handle: ({ context, access, params, query, body }) =>
      restoreCheckpoint(context, access, params.id, { ...query, ...body }.expectedHead),
  }),
  route({
    method: "get",
    path: `${path}/moment`,
    tag,
    summary: "List the checkpoints that make up a checkpoint's moment",
    auth: ["read"],
    params: IdParams,
    responses: { 200: { description: "The moment", schema: Moment } },
    errors: ["TOO_LARGE"],
    handle: async ({ context, access, params }) =>
      describeMoment(context, await findCheckpoint(context, access, params.id)),
  }),
  route({
    method: "put",
    path: `${path}/lease`,
    tag,
    summary: "Take, extend or end the lease of a head",
    description: "Of the runs that read a head at once, one gets its lease, and so may go on from it.",
    auth: ["write"],
    params: IdParams,
    body: { schema: LeaseRequest },
    responses: { 200: { description: "The lease", schema: Lease } },
    errors: ["HEAD_MOVED"],
    handle: ({ context, access, params, body }) => leaseCheckpoint(context, access, params.id, body),
  }),
  contentRoute("part"),
  contentRoute("attachment"),
  route({
    method: "get",
    path: `${path}/chunks/{name+}`,
    tag,
    summary: "List the chunks of a part",
    description: "A client that does not hold the part finds a delta against it by these.",
    auth: ["read"],
    checksTokenInHandler: true,
    params: IdParams.extend({ name: Name }),
    query: ChunksQuery,
    responses: { 200: { description: "A page of chunks, in order", schema: pageOf(Chunk) } },
    errors: ["BASE_GONE", "DATA_CORRUPT"],
    handle: ({ context, authenticator, params, query }) => listChunks(context, authenticator, params, query.cursor),
  }),
  relativesRoute("ancestors", "List a checkpoint's ancestors, nearest first", listAncestors),
  relativesRoute("children", "List a checkpoint's children", listChildren),
];
