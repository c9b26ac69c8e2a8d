import type { Import, ImportQuery, ResumableExport } from "../../protocol/archives.js";
import { CairnNetworkError, isCairnError } from "../base/errors.js";
import { declaredLength } from "../transport/answer.js";
import type { Http, RequestOptions } from "../transport/http.js";
import { type ByteSource, openStream, type ProgressOptions } from "../transport/streams.js";
import type { Uploads } from "./uploads.js";

export interface ExportOptions extends RequestOptions, ProgressOptions {}

/** `onProgress` follows the upload. */
export interface ImportOptions extends ImportQuery, RequestOptions, ProgressOptions {
  /** Follows the server's work on a large archive, after the upload. */
  onPending?: (progress: Import) => void;
}

/** Asks for no compression: the answer then declares its length, so a download that was cut short is noticed. */
const UNCOMPRESSED = { "accept-encoding": "identity" };

/** Streams an archive. A small one comes in one request. A large one, or one whose download broke, comes in pieces. */
export function exportArchive(http: Http, path: string, options: ExportOptions): Promise<ReadableStream<Uint8Array>> {
  async function* chunks(): AsyncGenerator<Uint8Array, void> {
    yield* (await smallArchive(http, path, options)) ?? archiveInPieces(http, path, options);
  }
  return openStream(chunks());
}

/** Reads it whole before any is passed on, because the server would not make the same bytes again. */
async function smallArchive(http: Http, path: string, options: ExportOptions): Promise<Uint8Array[] | undefined> {
  const headers = { ...UNCOMPRESSED, prefer: "small" };
  const answer = await http.open({ method: "GET", path, headers }, options).catch((error) => {
    if (!isCairnError(error, "TOO_LARGE") || error.details.reason !== "pieces") throw error;
  });
  if (!answer) return undefined;
  const total = declaredLength(answer);
  const chunks: Uint8Array[] = [];
  let bytes = 0;
  try {
    for await (const chunk of answer.body) {
      bytes += chunk.length;
      options.onProgress?.({ bytes, total });
      chunks.push(chunk);
    }
    if (bytes !== (total ?? bytes)) throw new CairnNetworkError(`GET ${path} ended after ${bytes} of ${total} bytes`);
    return chunks;
  } catch (error) {
    await http.backoff(options).after(error);
    return undefined;
  }
}

/** After a failure it asks for the rest of the piece. Only failures in a row count against `retries`. */
async function* archiveInPieces(http: Http, path: string, options: ExportOptions): AsyncGenerator<Uint8Array, void> {
  const { id, size, pieces } = await http.json<ResumableExport>(
    { method: "GET", path, query: { resumable: true } },
    options,
  );
  const backoff = http.backoff(options);
  let bytes = 0;
  for (const [piece, length] of pieces.entries()) {
    for (let offset = 0; offset < length; ) {
      try {
        const call = { method: "GET", path, query: { id, piece, offset }, headers: UNCOMPRESSED } as const;
        for await (const chunk of (await http.openOnce(call, options, backoff)).body) {
          offset += chunk.length;
          bytes += chunk.length;
          backoff.reset();
          options.onProgress?.({ bytes, total: size });
          yield chunk;
        }
        if (offset < length) throw new CairnNetworkError(`GET ${path} ended after ${bytes} of ${size} bytes`);
      } catch (error) {
        await backoff.after(error);
      }
    }
  }
}

/** Uploads an archive, then asks the server to import it. A large one takes several requests, each doing a share. */
export async function importArchive(
  { http, uploads: uploader }: { http: Http; uploads: Uploads },
  archive: ByteSource,
  options: ImportOptions,
): Promise<Import> {
  const query = { session: options.session, parentSession: options.parentSession };
  let { uploads } = await uploader.send(archive, options);
  for (;;) {
    const result = await http.json<Import>({ method: "POST", path: "/v1/imports", query, json: { uploads } }, options);
    if (result.status !== "pending") return result;
    options.onPending?.(result);
    uploads = result.uploads ?? uploads;
  }
}
