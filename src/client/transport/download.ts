import { Sha256 } from "#crypto";
import { CairnHttpError, CairnNetworkError, localError } from "../base/errors.js";
import { declaredLength } from "./answer.js";
import type { Http, RequestOptions } from "./http.js";
import { collect, type ProgressOptions } from "./streams.js";

export interface ReadOptions extends RequestOptions, ProgressOptions {
  /** The first byte. The default is 0. */
  offset?: number;
  /** At most this many bytes. The default is all the rest. */
  length?: number;
  /** What the bytes that are read must hash to. A stream that does not match fails at its end, with `DATA_CORRUPT`. */
  sha256?: string;
}

export function checkHash(name: string, expected: string | undefined, actual: string): void {
  if (expected === undefined || expected === actual) return;
  throw localError("DATA_CORRUPT", `${JSON.stringify(name)} has the SHA-256 ${actual}, but should have ${expected}`);
}

/**
 * Downloads a part or an attachment. If the connection breaks, it asks for the rest with a `Range` header. That is safe
 * because the bytes never change, which the `ETag` confirms.
 */
export async function* download(
  http: Http,
  path: string,
  part: string,
  options: ReadOptions,
): AsyncGenerator<Uint8Array, void> {
  const { offset = 0, length, onProgress } = options;
  if (![offset, length ?? 0].every((count) => Number.isSafeInteger(count) && count >= 0)) {
    throw localError("BAD_REQUEST", "offset and length must be whole numbers, not negative");
  }
  const hash = options.sha256 === undefined ? undefined : new Sha256();
  const backoff = http.backoff(options);
  let bytes = 0;
  let total = length === 0 ? 0 : undefined;
  let etag: string | null = null;
  while (bytes !== total) {
    try {
      const ranged = offset + bytes > 0 || length !== undefined;
      const range = `bytes=${offset + bytes}-${length === undefined ? "" : offset + length - 1}`;
      // Ask for no compression: the answer then declares its length, so a download that was cut short is noticed.
      const headers = { "accept-encoding": "identity", ...(ranged && { range }) };
      const answer = await http.openOnce({ method: "GET", path, headers }, options, backoff);
      if (bytes === 0) etag = answer.headers.get("etag");
      if ((ranged && answer.status !== 206) || etag !== answer.headers.get("etag")) {
        throw new CairnHttpError("BAD_RESPONSE", `GET ${path} did not give ${range}`, { status: answer.status });
      }
      const declared = declaredLength(answer);
      if (declared !== undefined) total = bytes + declared;
      for await (const chunk of answer.body) {
        bytes += chunk.length;
        backoff.reset();
        hash?.update(chunk);
        onProgress?.({ part, bytes, total });
        yield chunk;
      }
      total ??= bytes;
      if (bytes !== total) throw new CairnNetworkError(`GET ${path} ended after ${bytes} of ${total} bytes`);
    } catch (error) {
      await backoff.after(error);
    }
  }
  if (hash) checkHash(part, options.sha256, hash.hex());
}

export async function downloadBytes(http: Http, path: string, part: string, options: ReadOptions): Promise<Uint8Array> {
  return collect(download(http, path, part, options));
}
