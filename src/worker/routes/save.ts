import { Checkpoint } from "../../protocol/checkpoints.js";
import { ApiError, type ErrorCode } from "../../protocol/errors.js";
import { ForkRequest } from "../../protocol/fork.js";
import { LIMITS } from "../../protocol/limits.js";
import { SaveRequest, Upload } from "../../protocol/save.js";
import { bearerOf } from "../auth/credentials.js";
import { forkCheckpoint } from "../checkpoints/fork.js";
import { presentCheckpoint } from "../checkpoints/present.js";
import { type Saved, saveCheckpoint } from "../checkpoints/save.js";
import { createUpload } from "../checkpoints/uploads.js";
import { contentUnder } from "../http/parse-body.js";
import { IdempotencyHeaders, idempotencyKeyOf } from "../http/repeats.js";
import { json } from "../http/responses.js";
import { type Route, route } from "../http/route.js";
import type { Context } from "../platform/context.js";
import { IdParams } from "./params.js";
import { parseSaveForm, SaveForm, saveContentAt } from "./save-form.js";

const SAVE_ERRORS: ErrorCode[] = [
  "NOT_FOUND",
  "QUOTA_EXCEEDED",
  "STORAGE_FULL",
  "CONFLICT",
  "OFFSET_MISMATCH",
  "BASE_GONE",
  "IDEMPOTENCY_MISMATCH",
];

function created(context: Context, { row, replayed }: Saved): Response {
  return json(presentCheckpoint(context, row), 201, {
    location: `/v1/checkpoints/${row.id}`,
    ...(replayed && { "idempotent-replayed": "true" }),
  });
}

export const saveRoutes: Route[] = [
  route({
    method: "post",
    path: "/v1/checkpoints",
    tag: "Checkpoints",
    summary: "Save a checkpoint",
    description: "Creates the session if it is new. Parts that are not named are kept from the parent.",
    auth: ["write"],
    checksTokenInHandler: true,
    headers: IdempotencyHeaders,
    body: { schema: SaveRequest, contentAt: saveContentAt, form: { schema: SaveForm, parse: parseSaveForm } },
    responses: { 201: { description: "The checkpoint, now durable", schema: Checkpoint } },
    errors: [...SAVE_ERRORS, "HEAD_MOVED"],
    handle: async ({ context, authenticator, request, body, contents }) =>
      created(
        context,
        await saveCheckpoint(context, authenticator, { request: body, contents }, idempotencyKeyOf(request)),
      ),
  }),
  route({
    method: "post",
    path: "/v1/checkpoints/{id}/fork",
    tag: "Checkpoints",
    summary: "Start a new session from a checkpoint",
    description: "Copies no bytes, and outlives its source.",
    auth: ["read", "write"],
    params: IdParams,
    headers: IdempotencyHeaders,
    body: { schema: ForkRequest, contentAt: contentUnder("parts") },
    responses: { 201: { description: "The first checkpoint of the new session", schema: Checkpoint } },
    errors: [...SAVE_ERRORS, "DATA_CORRUPT"],
    handle: async ({ context, authenticator, request, params, body, contents }) =>
      created(
        context,
        await forkCheckpoint(context, authenticator, params.id, body, contents, idempotencyKeyOf(request)),
      ),
  }),
  route({
    method: "post",
    path: "/v1/uploads",
    tag: "Checkpoints",
    summary: "Upload a piece of a large part",
    description: "The body is streamed. An upload serves one save, and expires after a day.",
    auth: ["write"],
    headers: IdempotencyHeaders,
    body: "stream",
    responses: { 201: { description: "The upload", schema: Upload } },
    errors: ["QUOTA_EXCEEDED", "STORAGE_FULL"],
    async handle({ context, authenticator, request, stream }) {
      if (/^\s*multipart\/form-data/i.test(request.headers.get("content-type") ?? "")) {
        throw new ApiError("BAD_REQUEST", "An upload is the raw body, not a multipart form", {
          hint: "With curl, use --data-binary @FILE.",
        });
      }
      const key = idempotencyKeyOf(request);
      const chunks = stream.chunks(LIMITS.uploadBytes, "The upload");
      const keyed = key === undefined ? undefined : { token: bearerOf(request), key };
      return createUpload(context, authenticator, chunks, stream.size, keyed);
    },
  }),
];
