import { Sha256, sha256 } from "#crypto";
import { describeBytes, LIMITS, MIB } from "../../protocol/limits.js";
import type { Upload } from "../../protocol/save.js";
import { CairnNetworkError, localError } from "../base/errors.js";
import { type RequestOptions, Routes } from "../transport/http.js";
import { type ByteSource, type ProgressOptions, piecesOf, sizeOf, untilAborted } from "../transport/streams.js";

/** The size of each upload. It bounds both the bytes that a retry sends again and the memory that a stream takes. */
const PIECE_BYTES = 8 * MIB;

/** Bytes that wait on the server for a save or an import to use them. */
export interface Uploaded {
  /** The ids of the uploads, in the order of their bytes. */
  uploads: string[];
  size: number;
  sha256: string;
}

export class Uploads extends Routes {
  /** One upload, of at most 64 MiB. The server's hash of it is checked. */
  async create(bytes: Uint8Array, options: RequestOptions = {}): Promise<Upload> {
    const expected = sha256(bytes);
    const backoff = this.http.backoff(options);
    for (;;) {
      const upload = await this.http.json<Upload>({ method: "POST", path: "/v1/uploads", bytes }, options);
      if (upload.sha256 === (await expected)) return upload;
      await backoff.after(new CairnNetworkError("An upload was changed on its way to the server"));
    }
  }

  /** Sends a source of any size as a series of uploads. If one fails, only that one is sent again. */
  async send(source: ByteSource, options: RequestOptions & ProgressOptions = {}): Promise<Uploaded> {
    const total = sizeOf(source);
    const hash = source instanceof Uint8Array ? sha256(source) : new Sha256();
    const uploads: string[] = [];
    let size = 0;
    for await (const piece of untilAborted(piecesOf(source, PIECE_BYTES), options.signal)) {
      if (uploads.length === LIMITS.uploadsPerSave) {
        throw localError("TOO_LARGE", `The content is over the limit of ${describeBytes(size)} for one request`);
      }
      if (size === 0) options.onProgress?.({ bytes: 0, total });
      if (hash instanceof Sha256) hash.update(piece);
      uploads.push((await this.create(piece, options)).id);
      size += piece.length;
      options.onProgress?.({ bytes: size, total });
    }
    return { uploads, size, sha256: hash instanceof Sha256 ? hash.hex() : await hash };
  }
}
