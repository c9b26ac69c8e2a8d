import { ARCHIVE_EXTENSION, ARCHIVE_TYPE, Import, ImportQuery, ImportRequest } from "../../protocol/archives.js";
import { concatBytes } from "../../protocol/delta.js";
import { ApiError } from "../../protocol/errors.js";
import { describeBytes, LIMITS } from "../../protocol/limits.js";
import { exportArchive } from "../archive/export.js";
import { importBody, importUploads } from "../archive/import.js";
import { type Selection, selectCheckpoint, selectSession } from "../archive/selection.js";
import { SMALL_BODY_BYTES } from "../http/body.js";
import { Bytes, DOWNLOAD_HEADERS, streamBody } from "../http/download.js";
import { json } from "../http/responses.js";
import { type Call, type Route, route } from "../http/route.js";
import { parseJson } from "../platform/json-body.js";
import { validate } from "../platform/validate.js";
import { IdParams, SessionParams } from "./params.js";

const tag = "Export and import";
const STATUS = { imported: 201, duplicate: 200, pending: 202 };

const exportRoute = {
  method: "get",
  tag,
  description: "In clear text, whatever the deployment's keys. A failure midway breaks the transfer off.",
  auth: ["read"],
  responses: { 200: { description: "The archive", schema: Bytes, type: ARCHIVE_TYPE } },
  errors: ["TOO_LARGE", "DATA_CORRUPT"],
} satisfies Partial<Route>;

async function archive({ context, request }: Call, selection: Selection): Promise<Response> {
  const file = (selection.only?.id ?? selection.name).replace(/[^\w-]+/g, "_").slice(0, 100) + ARCHIVE_EXTENSION;
  const headers = {
    ...DOWNLOAD_HEADERS,
    "content-type": ARCHIVE_TYPE,
    "content-disposition": `attachment; filename="${file}"`,
  };
  if (request.method === "HEAD") return new Response(null, { headers });
  const { length, chunks } = await exportArchive(context, selection);
  return new Response(await streamBody(context, chunks, length), {
    headers: { ...headers, "content-length": String(length) },
  });
}

async function readUploads(chunks: AsyncIterable<Uint8Array>): Promise<string[]> {
  const pieces: Uint8Array[] = [];
  let size = 0;
  for await (const chunk of chunks) {
    size += chunk.length;
    if (size > SMALL_BODY_BYTES)
      throw new ApiError(
        "TOO_LARGE",
        `The list of uploads is larger than the limit of ${describeBytes(SMALL_BODY_BYTES)}`,
      );
    pieces.push(chunk);
  }
  return validate(ImportRequest, parseJson(concatBytes(pieces), "The request body").value, "field").uploads;
}

/** Unless its type says that it is bytes, a body that starts like a JSON object is one, so curl's default type works for both. */
async function runImport({
  context,
  authenticator,
  request,
  query,
  stream,
}: Call<unknown, ImportQuery>): Promise<Import> {
  const rest = stream.chunks(LIMITS.uploadBytes, "The archive");
  const { value: first = new Uint8Array() } = await rest.next();
  async function* chunks(): AsyncGenerator<Uint8Array, void> {
    yield first;
    yield* rest;
  }
  const type = request.headers.get("content-type")?.toLowerCase() ?? "";
  const isBytes = [ARCHIVE_TYPE, "application/octet-stream"].some((bytes) => type.startsWith(bytes));
  if (isBytes || !/^\s*(\{|$)/.test(new TextDecoder().decode(first.subarray(0, 64))) || first.length === 0)
    return importBody(context, authenticator, query, chunks());
  return importUploads(context, authenticator, query, await readUploads(chunks()));
}

export const transferRoutes: Route[] = [
  route({
    ...exportRoute,
    path: "/v1/checkpoints/{id}/export",
    summary: "Export a checkpoint",
    params: IdParams,
    handle: async (call) => archive(call, await selectCheckpoint(call.context, call.access, call.params.id)),
  }),
  route({
    ...exportRoute,
    path: "/v1/sessions/{session}/export",
    summary: "Export a session, with its sub-sessions",
    params: SessionParams,
    handle: async (call) => archive(call, await selectSession(call.context, call.access, call.params.session)),
  }),
  route({
    method: "post",
    path: "/v1/imports",
    tag,
    summary: "Import an archive",
    description:
      'The body is the archive, of up to 64 MiB, or the JSON `{ "uploads": [ID, ...] }` of its pieces in order. ' +
      "After a 202, post the answer's `uploads` with the same query, until the status is another. Safe to repeat.",
    auth: ["write"],
    query: ImportQuery,
    body: "stream",
    responses: {
      201: { description: "The session has appeared", schema: Import },
      200: { description: "The session already has all that the archive holds", schema: Import },
      202: { description: "Work is left, and nothing is visible yet", schema: Import },
    },
    errors: ["NOT_FOUND", "CONFLICT", "QUOTA_EXCEEDED", "DATA_CORRUPT"],
    async handle(call) {
      const result = await runImport(call);
      return json(result, STATUS[result.status]);
    },
  }),
];
