import { createGunzip } from "node:zlib";
import { ApiError } from "../../protocol/errors.js";
import { KIB } from "../../protocol/limits.js";

/** Gzip is fed in pieces this small, so that no one piece can inflate past 4 MiB. */
const PIECE_BYTES = 4 * KIB;

function invalid(why: string): ApiError {
  return new ApiError("BAD_REQUEST", `The request body is not valid gzip: ${why}`);
}

/** Inflates one gzip member after another. Zeros may pad the end. */
export async function* gunzip(chunks: AsyncIterable<Uint8Array>): AsyncGenerator<Uint8Array, void> {
  const stream = createGunzip({ chunkSize: 64 * KIB });
  const out: Uint8Array[] = [];
  stream.on("data", (chunk: Uint8Array) => out.push(chunk));
  const ended = new Promise<void>((resolve, reject) => {
    stream.on("end", resolve);
    stream.on("error", (error) => reject(invalid(error.message)));
  });
  ended.catch(() => undefined);
  /** Returns how many of the bytes zlib took. */
  const feed = async (piece: Uint8Array): Promise<number> => {
    const before = stream.bytesWritten;
    await new Promise<void>((resolve, reject) => {
      stream.once("error", reject).write(piece, (error) => {
        stream.off("error", reject);
        if (error) reject(error);
        else resolve();
      });
    }).catch(() => ended);
    return stream.bytesWritten - before;
  };

  // At a zero after a member, zlib stops taking bytes and reports no error, whatever follows.
  let padding = false;
  try {
    for await (const chunk of chunks) {
      for (let at = 0; at < chunk.length; at += PIECE_BYTES) {
        const piece = chunk.subarray(at, at + PIECE_BYTES);
        const taken: number = padding ? 0 : await feed(piece);
        padding = taken < piece.length;
        if (piece.subarray(taken).some((byte) => byte !== 0)) throw invalid("data follows the zeros that pad its end");
        yield* out.splice(0);
      }
    }
    stream.end();
    await ended;
    yield* out;
  } finally {
    stream.destroy();
  }
}
