import { once } from "node:events";
import { createGunzip } from "node:zlib";
import { ApiError } from "../../protocol/errors.js";
import { KIB } from "../../protocol/limits.js";

/** Gzip is fed in pieces this small, so that no one piece can inflate past 4 MiB. */
const PIECE_BYTES = 4 * KIB;

function invalid(why: string): ApiError {
  return new ApiError("BAD_REQUEST", `The request body is not valid gzip: ${why}`);
}

/**
 * Inflates a body of one or more gzip members, which zeros may pad.
 *
 * zlib does the inflating, but the stream cannot simply be piped through it: at a zero after a member, zlib stops
 * without an error, and whatever follows would be lost under a 201. So this feeds it, and checks the bytes that it did
 * not take.
 */
export async function* gunzip(chunks: AsyncIterable<Uint8Array>): AsyncGenerator<Uint8Array, void> {
  const stream = createGunzip({ chunkSize: 64 * KIB });
  const inflated: Uint8Array[] = [];
  stream.on("data", (chunk: Uint8Array) => inflated.push(chunk));
  const ended = once(stream, "end").catch((error) => Promise.reject(invalid(error.message)));
  /** Returns how many of the bytes zlib took. On bad input, `ended` rejects, whether or not zlib calls back. */
  const feed = async (piece: Uint8Array): Promise<number> => {
    const before = stream.bytesWritten;
    await Promise.race([new Promise((resolve) => stream.write(piece, (error) => resolve(error && ended))), ended]);
    return stream.bytesWritten - before;
  };

  let padding = false;
  try {
    for await (const chunk of chunks) {
      for (let at = 0; at < chunk.length; at += PIECE_BYTES) {
        const piece = chunk.subarray(at, at + PIECE_BYTES);
        const taken: number = padding ? 0 : await feed(piece);
        padding = taken < piece.length;
        if (piece.subarray(taken).some((byte) => byte !== 0)) throw invalid("data follows the zeros that pad its end");
        yield* inflated.splice(0);
      }
    }
    stream.end();
    await ended;
    yield* inflated;
  } finally {
    stream.destroy();
  }
}
