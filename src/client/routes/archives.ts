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

/** An archive is made as it is read, so a transfer that breaks cannot go on: the stream fails. */
export function exportArchive(http: Http, path: string, options: ExportOptions): Promise<ReadableStream<Uint8Array>> {
  async function* chunks(): AsyncGenerator<Uint8Array, void> {
    // Without compression on the way, the length is known, and a transfer that was cut short shows.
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
