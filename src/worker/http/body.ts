import { concatBytes } from "../../protocol/delta.js";
import { ApiError, quote } from "../../protocol/errors.js";
import { describeBytes, KIB, LIMITS, MIB } from "../../protocol/limits.js";
import type { Context } from "../platform/context.js";
import type { Reservation } from "../platform/memory.js";
import { gunzip } from "./gzip.js";

/** A body of up to this size may be read before its token is checked, and does not count towards the memory budget. */
export const SMALL_BODY_BYTES = 256 * KIB;
/** A body of unknown size gets this much room first, so that a modest one does not wait for room for the largest. */
const FIRST_ROOM_BYTES = 2 * MIB;
const DRAIN_BYTES = 100 * MIB;
const USE_UPLOADS =
  "Send large content to POST /v1/uploads, in pieces of up to 64 MiB, and name the ids in a part's uploads in POST /v1/checkpoints.";

/** A request's body, read once, within a limit, with any gzip undone. */
export class RequestBody {
  private readonly request: Request;
  private readonly reader: ReadableStreamDefaultReader<Uint8Array> | undefined;
  private reservation: Reservation | undefined;

  constructor(request: Request) {
    this.request = request;
    this.reader = request.body?.getReader();
  }

  /** The body's size, if the headers give it. */
  get size(): number | undefined {
    const length = this.request.headers.get("content-length");
    return length === null || this.isGzip() ? undefined : Number(length);
  }

  async *chunks(limit: number, what = "The request body"): AsyncGenerator<Uint8Array, void> {
    if ((this.size ?? 0) > limit) throw tooLarge(what, limit);
    let size = 0;
    for await (const chunk of this.isGzip() ? gunzip(this.raw()) : this.raw()) {
      size += chunk.length;
      if (size > limit) throw tooLarge(what, limit);
      yield chunk;
    }
  }

  /**
   * Reads the whole body. Once it proves larger than a small one, this awaits `admit`, which checks the token, so that
   * a stranger cannot tie up memory. It then reserves memory for the body and up to `workingBytes` more, until `close`.
   */
  async bytes(context: Context, admit: () => Promise<unknown>, workingBytes: number): Promise<Uint8Array> {
    const small: Uint8Array[] = [];
    let large: Uint8Array | undefined;
    let size = 0;
    for await (const chunk of this.chunks(LIMITS.bodyBytes)) {
      const needed = this.size ?? size + chunk.length;
      if (needed > (large?.length ?? SMALL_BODY_BYTES)) {
        await admit();
        const room = this.size ?? (needed <= FIRST_ROOM_BYTES ? FIRST_ROOM_BYTES : LIMITS.bodyBytes);
        this.reservation?.release();
        this.reservation = await context.reserveMemory(room + Math.min(2 * room, workingBytes));
        const received: Uint8Array = large?.subarray(0, size) ?? concatBytes(small);
        large = new Uint8Array(room);
        large.set(received);
      }
      if (large) large.set(chunk, size);
      else small.push(chunk);
      this.reservation?.renew();
      size += chunk.length;
    }
    return large?.subarray(0, size) ?? concatBytes(small);
  }

  /**
   * Releases the memory, and reads the rest of the body, because a client that is still sending would otherwise miss
   * the answer.
   */
  async close(): Promise<void> {
    this.reservation?.release();
    let size = 0;
    try {
      for await (const chunk of this.raw()) {
        size += chunk.length;
        if (size > DRAIN_BYTES) return;
      }
    } catch {
      // The client has gone, and needs no answer.
    }
  }

  private isGzip(): boolean {
    const encoding = this.request.headers.get("content-encoding")?.trim().toLowerCase() || "identity";
    if (!["identity", "gzip", "x-gzip"].includes(encoding)) {
      throw new ApiError("BAD_REQUEST", `Content-Encoding ${quote(encoding)} is not supported: use gzip or none`);
    }
    return encoding !== "identity";
  }

  private async *raw(): AsyncGenerator<Uint8Array, void> {
    while (this.reader) {
      const { done, value } = await this.reader.read().catch((error) => {
        throw new ApiError("BAD_REQUEST", "The request body was cut off", {}, error);
      });
      if (done) return;
      yield value;
    }
  }
}

function tooLarge(what: string, limit: number): ApiError {
  return new ApiError(
    "TOO_LARGE",
    `${what} is larger than the limit of ${describeBytes(limit)}: use uploads (POST /v1/uploads) of up to ${describeBytes(LIMITS.uploadBytes)} each`,
    {
      hint: USE_UPLOADS,
      details: { limit },
    },
  );
}
