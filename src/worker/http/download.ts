import { z } from "zod";
import { ApiError } from "../../protocol/errors.js";
import { ErrorResponse } from "../../protocol/values.js";
import type { Content } from "../checkpoints/content.js";
import { type Context, logFailure } from "../platform/context.js";
import { parseRange } from "./range.js";

export const Bytes = z.string().meta({ format: "binary" });

export const DownloadRequestHeaders = z.object({
  Range: z.string().optional(),
  "If-None-Match": z.string().optional(),
});

export const DOWNLOAD_RESPONSES = {
  200: { description: "The exact bytes", schema: Bytes, type: "*/*" },
  206: { description: "The range that was asked for", schema: Bytes, type: "*/*" },
  304: { description: "The ETag matches" },
  416: { description: "BAD_REQUEST: the range lies past the end", schema: ErrorResponse },
};

/**
 * Headers for stored bytes. A browser must never render them as a page, and Cloudflare must not recompress them or
 * weaken their ETag.
 */
export const DOWNLOAD_HEADERS = {
  "content-disposition": "attachment",
  "content-security-policy": "default-src 'none'; sandbox",
  "x-content-type-options": "nosniff",
  "cache-control": "private, no-store, no-transform",
  // The local runtime ignores no-transform, and would gzip. That drops Content-Length, so a download that broke off
  // would look whole.
  "content-encoding": "identity",
};
const TYPES_THAT_BROWSERS_RENDER =
  /^(text\/(html|xml|xsl)|application\/xml|multipart\/x-mixed-replace|[^;]*\+xml)\s*(;|$)/i;

/** Answers with bytes, honouring `Range`, `If-Range` and `If-None-Match`. */
export async function download(
  context: Context,
  request: Request,
  { size, contentType, etag, read }: Content,
): Promise<Response> {
  const headers = new Headers({
    ...DOWNLOAD_HEADERS,
    "content-type": TYPES_THAT_BROWSERS_RENDER.test(contentType) ? "application/octet-stream" : contentType,
    "accept-ranges": "bytes",
    etag: `"${etag}"`,
  });
  const cached = request.headers.get("if-none-match")?.split(",") ?? [];
  if (cached.some((tag) => ["*", `"${etag}"`].includes(tag.trim().replace(/^W\//, ""))))
    return new Response(null, { status: 304, headers });

  const current = (request.headers.get("if-range") ?? `"${etag}"`) === `"${etag}"`;
  const range = current ? parseRange(request.headers.get("range"), size) : undefined;
  if (range?.length === 0) {
    const error = {
      code: "BAD_REQUEST",
      message: `The range lies outside the ${size} bytes that there are`,
      requestId: context.id,
    };
    return Response.json({ error }, { status: 416, headers: { "content-range": `bytes */${size}` } });
  }
  const { start, length } = range ?? { start: 0, length: size };
  if (range) headers.set("content-range", `bytes ${start}-${start + length - 1}/${size}`);
  headers.set("content-length", String(length));
  const body = request.method === "HEAD" ? null : await streamBody(context, read(start, length), length);
  return new Response(body, { status: range ? 206 : 200, headers });
}

/**
 * Makes a response's body of exactly `length` bytes. The first chunk is read before the response starts, so a failure
 * there is still an ordinary error response. A later failure ends the body short of its length, which the client
 * notices.
 */
export async function streamBody(
  context: Context,
  chunks: AsyncGenerator<Uint8Array, void>,
  length: number,
): Promise<ReadableStream | Uint8Array> {
  context.memoryUser.isDownload = true;
  const first = await chunks.next();
  if (first.done || first.value.length === length) {
    await chunks.return();
    return first.value ?? new Uint8Array();
  }
  const { readable, writable } = new FixedLengthStream(length);
  const writer = writable.getWriter();
  context.defer("download", async () => {
    try {
      await writer.write(first.value);
      for await (const chunk of chunks) await writer.write(chunk);
      await writer.close();
    } catch (error) {
      // An error that is not an ApiError means that the client hung up, which is not worth logging.
      if (error instanceof ApiError) logFailure(context, "download", error);
      await Promise.allSettled([chunks.return(), writer.abort(error)]);
    }
  });
  return readable;
}
