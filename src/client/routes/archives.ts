import type { Import, ImportQuery } from "../../protocol/archives.js";
import { CairnNetworkError } from "../base/errors.js";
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

/**
 * Streams an archive. The server builds it while sending it, so a broken download cannot be resumed: the stream fails.
 */
export function exportArchive(http: Http, path: string, options: ExportOptions): Promise<ReadableStream<Uint8Array>> {
  async function* chunks(): AsyncGenerator<Uint8Array, void> {
    // Ask for no compression: the answer then declares its length, so a download that was cut short is noticed.
    const answer = await http.open({ method: "GET", path, headers: { "accept-encoding": "identity" } }, options);
    const total = declaredLength(answer);
    let bytes = 0;
    for await (const chunk of answer.body) {
      bytes += chunk.length;
      options.onProgress?.({ bytes, total });
      yield chunk;
    }
    if (bytes !== (total ?? bytes)) throw new CairnNetworkError(`GET ${path} ended after ${bytes} of ${total} bytes`);
  }
  return openStream(chunks());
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
