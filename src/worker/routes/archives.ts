import { z } from "zod";
import {
  ARCHIVE_EXTENSION,
  ARCHIVE_TYPE,
  ExportQuery,
  Import,
  ImportQuery,
  ResumableExport,
} from "../../protocol/archives.js";
import { exportArchive } from "../archive/export.js";
import { exportPiece, startExport } from "../archive/export-pieces.js";
import { type HeldSelection, holdAndSelect } from "../archive/hold.js";
import { importBody, importUploads } from "../archive/import.js";
import { type Selection, selectCheckpoint, selectSession } from "../archive/selection.js";
import { Bytes, DOWNLOAD_HEADERS, streamBody } from "../http/download.js";
import { json } from "../http/responses.js";
import { type Call, type Route, route } from "../http/route.js";
import { readImportBody } from "./import-body.js";
import { IdParams, SessionParams } from "./params.js";

const tag = "Export and import";
const STATUS = { imported: 201, duplicate: 200, pending: 202 };

const exportRoute = {
  method: "get",
  tag,
  description: "In clear text, whatever the deployment's keys. A failure midway breaks the transfer off.",
  auth: ["read"],
  query: ExportQuery,
  headers: z.object({
    Prefer: z
      .string()
      .optional()
      .meta({ description: "With `small`, an archive of over 16 MiB is refused, not streamed." }),
  }),
  responses: {
    200: { description: "The archive, or a piece of it", schema: Bytes, type: ARCHIVE_TYPE },
    201: { description: "An export in pieces has started", schema: ResumableExport },
  },
  errors: ["TOO_LARGE", "DATA_CORRUPT", "STORAGE_FULL"],
} satisfies Partial<Route>;

async function respondWithArchive(
  { context, request, query }: Call<unknown, ExportQuery>,
  select: () => Promise<Selection>,
): Promise<Response> {
  const selection = await select();
  const file = (selection.only?.id ?? selection.name).replace(/[^\w-]+/g, "_").slice(0, 100) + ARCHIVE_EXTENSION;
  const headers = {
    ...DOWNLOAD_HEADERS,
    "content-type": ARCHIVE_TYPE,
    "content-disposition": `attachment; filename="${file}"`,
  };
  if (request.method === "HEAD") return new Response(null, { headers });
  const { id, resumable } = query;
  const hold = (): Promise<HeldSelection> => holdAndSelect(context, selection, select);
  if (resumable && id === undefined) return json(await startExport(context, await hold()), 201);
  const { length, chunks } = await (id === undefined
    ? exportArchive(context, await hold(), { onlySmall: request.headers.get("prefer") === "small" })
    : exportPiece(context, selection, { ...query, id }));
  return new Response(await streamBody(context, chunks, length), {
    headers: { ...headers, "content-length": String(length) },
  });
}

export const archiveRoutes: Route[] = [
  route({
    ...exportRoute,
    path: "/v1/checkpoints/{id}/export",
    summary: "Export a checkpoint",
    params: IdParams,
    handle: (call) => respondWithArchive(call, () => selectCheckpoint(call.context, call.access, call.params.id)),
  }),
  route({
    ...exportRoute,
    path: "/v1/sessions/{session}/export",
    summary: "Export a session, with its sub-sessions",
    params: SessionParams,
    handle: (call) => respondWithArchive(call, () => selectSession(call.context, call.access, call.params.session)),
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
    errors: ["NOT_FOUND", "CONFLICT", "QUOTA_EXCEEDED", "STORAGE_FULL", "DATA_CORRUPT"],
    async handle({ context, authenticator, request, query, stream }) {
      const body = await readImportBody(request, stream);
      const result = await ("uploads" in body
        ? importUploads(context, authenticator, query, body.uploads)
        : importBody(context, authenticator, query, body.archive));
      return json(result, STATUS[result.status]);
    },
  }),
];
