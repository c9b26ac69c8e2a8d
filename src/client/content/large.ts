import type { Chunk } from "../../protocol/checkpoints.js";
import { Lookahead } from "../../protocol/chunks.js";
import { MIB } from "../../protocol/limits.js";
import type { PartInput, SaveRequest } from "../../protocol/save.js";
import { isCairnError } from "../base/errors.js";
import type { Checkpoints } from "../routes/checkpoints.js";
import type { Sessions } from "../routes/sessions.js";
import type { Uploads } from "../routes/uploads.js";
import type { RequestOptions } from "../transport/http.js";
import { type ByteSource, type ProgressOptions, piecesOf, sizeOf, untilAborted } from "../transport/streams.js";
import { ChunkDelta } from "./chunk-delta.js";

/** A source is read in pieces of this size. One that is shorter is sent whole, and the Worker finds what changed. */
const READ_BYTES = MIB;
/** While bytes are found in the base, progress is reported each time that this many more are done. */
const PROGRESS_BYTES = 8 * MIB;

/**
 * Uploads parts whose last version the client does not hold: files, streams, and large values in a new process. It asks
 * the server for that version's chunks, and uploads only the others.
 */
export class LargeParts {
  private readonly checkpoints: Checkpoints;
  private readonly sessions: Sessions;
  private readonly uploads: Uploads;

  constructor(checkpoints: Checkpoints, sessions: Sessions, uploads: Uploads) {
    this.checkpoints = checkpoints;
    this.sessions = sessions;
    this.uploads = uploads;
  }

  /** Reads `source` once, and returns the part `name` as `request` should carry it. */
  async send(
    request: SaveRequest,
    name: string,
    source: ByteSource,
    options: RequestOptions & ProgressOptions,
  ): Promise<Pick<PartInput, "uploads" | "sha256" | "delta">> {
    const pieces = piecesOf(source, READ_BYTES);
    const ahead = new Lookahead(untilAborted(pieces, options.signal)[Symbol.asyncIterator]());
    const report = (bytes: number): void => options.onProgress?.({ bytes, total: sizeOf(source) });
    try {
      const isSmall = (await ahead.peek(READ_BYTES)).length < READ_BYTES;
      const base = isSmall ? undefined : await this.findBase(request, name, options);
      if (!base) {
        const whole = await this.uploads.send(restOf(ahead), { ...options, onProgress: ({ bytes }) => report(bytes) });
        return { uploads: whole.uploads, sha256: whole.sha256 };
      }

      const delta = new ChunkDelta(base.chunks);
      let [uploaded, reported] = [0, 0];
      const reportBoth = (): void => {
        reported = uploaded + delta.copiedBytes;
        report(reported);
      };
      const newBytes = delta.newBytes(ahead, () => {
        if (uploaded + delta.copiedBytes >= reported + PROGRESS_BYTES) reportBoth();
      });
      const { uploads } = await this.uploads.send(newBytes, {
        ...options,
        onProgress: ({ bytes }) => {
          uploaded = bytes;
          reportBoth();
        },
      });
      const copies = delta.copiedBytes > 0 ? { base: base.id, ops: delta.ops } : undefined;
      return { uploads, sha256: delta.hash.hex(), delta: copies };
    } finally {
      // This closes the source after a failure. It is not awaited, because the source may be stuck.
      pieces.return().catch(() => {});
    }
  }

  /**
   * The chunks of the part in the save's parent, or else in the head. Undefined if there is no such part, or if the
   * token or the server cannot read it: the save has all its own bytes, and goes on without a base.
   */
  private async findBase(
    { session, namespace, parent, expectedHead }: SaveRequest,
    name: string,
    options: RequestOptions,
  ): Promise<{ id: string; chunks: Chunk[] } | undefined> {
    if (!parent && expectedHead === null) return undefined;
    try {
      const id = parent ?? expectedHead ?? (await this.sessions.latest(session, { namespace }, options)).id;
      return { id, chunks: await this.checkpoints.chunks(id, name, options).toArray() };
    } catch (error) {
      if (isCairnError(error, "NOT_FOUND", "FORBIDDEN", "BASE_GONE", "DATA_CORRUPT", "UNAVAILABLE")) return undefined;
      throw error;
    }
  }
}

async function* restOf(ahead: Lookahead): AsyncGenerator<Uint8Array, void> {
  for (let bytes = await ahead.peek(READ_BYTES); bytes.length > 0; bytes = await ahead.peek(READ_BYTES)) {
    ahead.skip(bytes.length);
    yield bytes;
  }
}
