import { concatBytes } from "../../protocol/delta.js";
import { ApiError, hasCode } from "../../protocol/errors.js";
import { KIB, MIB } from "../../protocol/limits.js";
import { type Context, withMemory } from "../platform/context.js";
import type { Reservation } from "../platform/memory.js";
import { lengthOf } from "../storage/recipes.js";
import { changedDuringExport, type FrameContent, FrameSource } from "./export-frames.js";
import { FRAME_BYTES, FRAME_OVERHEAD, FrameWriter } from "./frames.js";
import type { Selection } from "./selection.js";

/** An archive of up to this size is built in memory, with every frame compressed. A larger one is streamed. */
const SMALL_BYTES = 16 * MIB;
/** Memory for one page of rows and the flat recipes of its revisions. Reading packs reserves its own. */
const WORKING_BYTES = 12 * MIB;
/**
 * Added to the measured length, because names, notes and attachments can change between the two passes. In a streamed
 * archive, the last frame is padded with what is left of it.
 */
const SPARE_BYTES = 256 * KIB;
/** A request may make 1,000 queries, and the second pass makes about 1.5 times as many as the measuring pass. */
const MEASURING_QUERIES = 370;

export interface Archive {
  length: number;
  chunks: AsyncGenerator<Uint8Array, void>;
}

/**
 * Makes an archive in two passes. The first reads no packs, and only measures the length. The second writes the frames.
 *
 * The length must be known first because workerd ends a body of unknown length cleanly even when its stream fails, so a
 * cut archive would look whole. The size of compressed bytes cannot be known without reading them, so a streamed
 * archive leaves its parts' bytes uncompressed.
 */
export async function exportArchive(context: Context, selection: Selection): Promise<Archive> {
  const length = await withMemory(context, WORKING_BYTES, (reservation) => measure(context, selection, reservation));
  if (length > SMALL_BYTES)
    return { length, chunks: withMemoryWhileSending(context, WORKING_BYTES, writeFrames(context, selection, length)) };
  const whole = await withMemory(context, WORKING_BYTES + length, () =>
    Array.fromAsync(writeFrames(context, selection, length)),
  );
  return { length: lengthOf(whole), chunks: withMemoryWhileSending(context, lengthOf(whole), whole) };
}

/** The first pass. Returns an upper bound on the archive's length. */
async function measure(context: Context, selection: Selection, reservation: Reservation): Promise<number> {
  const writer = new FrameWriter();
  let length = SPARE_BYTES;
  for await (const { kind, pieces } of frameContents(context, selection, true)) {
    if (context.db.calls > MEASURING_QUERIES) {
      throw new ApiError("TOO_LARGE", "The export would pass the limit of 1000 queries in one request", {
        hint: "Export its sub-sessions or its checkpoints one by one.",
      });
    }
    reservation.renew();
    length +=
      kind === "bytes" ? FRAME_OVERHEAD + lengthOf(pieces) : writer.frame(kind, concatBytes(pieces), true).length;
  }
  return length;
}

/**
 * The second pass. An archive built in memory may come out shorter than `length`. A streamed one is padded to exactly
 * that.
 */
async function* writeFrames(context: Context, selection: Selection, length: number): AsyncGenerator<Uint8Array, void> {
  const small = length <= SMALL_BYTES;
  const writer = new FrameWriter();
  let left = length - FRAME_OVERHEAD;
  for await (const { kind, pieces } of frameContents(context, selection, false)) {
    const frame = writer.frame(kind, concatBytes(pieces), small || kind !== "bytes");
    left -= frame.length;
    if (left < 0) throw changedDuringExport();
    yield frame;
  }
  if (!small && left > FRAME_BYTES) throw changedDuringExport();
  yield writer.frame("end", new Uint8Array(small ? 0 : left), false);
}

async function* frameContents(
  context: Context,
  selection: Selection,
  measureOnly: boolean,
): AsyncGenerator<FrameContent, void> {
  try {
    yield* new FrameSource(context, selection, { measureOnly }).frames();
  } catch (error) {
    throw hasCode(error, "NOT_FOUND") ? changedDuringExport(error) : error;
  }
}

async function* withMemoryWhileSending(
  context: Context,
  reservedBytes: number,
  chunks: Iterable<Uint8Array> | AsyncIterable<Uint8Array>,
): Archive["chunks"] {
  const reservation = await context.reserveMemory(reservedBytes);
  try {
    for await (const chunk of chunks) {
      reservation.renew();
      yield chunk;
    }
  } finally {
    reservation.release();
  }
}
