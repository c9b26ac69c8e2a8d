import { z } from "zod";
import { ApiError } from "../../protocol/errors.js";
import { ErrorResponse } from "../../protocol/values.js";
import type { Content } from "../checkpoints/content.js";
import { type Context, logFailure } from "../platform/context.js";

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

/** Stored bytes are never rendered as a page, and the edge must not recompress them or weaken their ETag. */
export const DOWNLOAD_HEADERS = {
  "content-disposition": "attachment",
  "content-security-policy": "default-src 'none'; sandbox",
  "x-content-type-options": "nosniff",
  "cache-control": "private, no-store, no-transform",
  // The local runtime ignores no-transform. Gzip drops the length, and a transfer that broke off would look whole.
  "content-encoding": "identity",
};
const RENDERED = /^(text\/(html|xml|xsl)|application\/xml|multipart\/x-mixed-replace|[^;]*\+xml)\s*(;|$)/i;

/** One range of bytes. Undefined means all of them, which HTTP allows as the answer to several ranges or another unit. */
export function parseRange(header: string | null, size: number): { start: number; length: number } | undefined {
  if (header === null || !/^\s*bytes\s*=[^,]*$/i.test(header)) return undefined;
  const [, first = "", last = ""] = /^\s*bytes\s*=\s*(\d*)\s*-\s*(\d*)\s*$/i.exec(header) ?? [];
  if ((first === "" && last === "") || (first !== "" && last !== "" && Number(last) < Number(first))) {
    throw new ApiError("BAD_REQUEST", "The Range header must be bytes=FIRST-LAST, bytes=FIRST- or bytes=-COUNT");
  }
  if (first === "" && size === 0) return undefined;
  const start = first === "" ? Math.max(0, size - Number(last)) : Number(first);
  const end = first === "" || last === "" ? size : Math.min(size, Number(last) + 1);
  return { start, length: Math.max(0, end - start) };
}

/** Answers with bytes, honouring `Range`, `If-Range` and `If-None-Match`. */
export async function download(
  context: Context,
  request: Request,
  { size, contentType, etag, read }: Content,
): Promise<Response> {
  const headers = new Headers({
    ...DOWNLOAD_HEADERS,
    "content-type": RENDERED.test(contentType) ? "application/octet-stream" : contentType,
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
 * The first chunk is awaited here, so that a fault in it is still a clear error. A later one breaks the
 * transfer off short of its length.
 */
export async function streamBody(
  context: Context,
  chunks: AsyncGenerator<Uint8Array, void>,
  length: number,
): Promise<ReadableStream | Uint8Array> {
  context.markDownload();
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
      // Anything else is the client hanging up.
      if (error instanceof ApiError) logFailure(context, "download", error);
      await Promise.allSettled([chunks.return(), writer.abort(error)]);
    }
  });
  return readable;
}
