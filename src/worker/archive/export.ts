import { ApiError, hasCode } from "../../protocol/errors.js";
import { describeBytes, KIB, MIB } from "../../protocol/limits.js";
import { type Context, withMemory } from "../platform/context.js";
import type { Reservation } from "../platform/memory.js";
import { lengthOf } from "../storage/recipes.js";
import { bytesBodies, framedLength } from "./export-bytes.js";
import { changedDuringExport, type FrameContent, FrameSource } from "./export-frames.js";
import { FRAME_BYTES, FRAME_OVERHEAD, FrameWriter } from "./frames.js";
import { type HeldSelection, release } from "./hold.js";
import type { Selection } from "./selection.js";

/** An archive of up to this size is built in memory, with every frame compressed. A larger one is streamed. */
const SMALL_BYTES = 16 * MIB;
/** An archive takes about 10 s of CPU for each GiB, and a request has 30 s. */
const ONE_REQUEST_BYTES = 1024 * MIB;
/** Memory for one page of rows and the flat recipes of its revisions. Reading packs reserves its own. */
export const WORKING_BYTES = 12 * MIB;
/**
 * Added to the measured length, because names, notes and attachments can change between the two passes. In a streamed
 * archive, the last frame is padded with what is left of it.
 */
const SPARE_BYTES = 256 * KIB;
/** A request may make 1,000 queries, and the second pass makes up to twice as many as the measuring pass. */
const MEASURING_QUERIES = 320;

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
export async function exportArchive(
  context: Context,
  held: HeldSelection,
  { onlySmall }: { onlySmall: boolean },
): Promise<Archive> {
  const { selection } = held;
  const limit = onlySmall ? SMALL_BYTES : ONE_REQUEST_BYTES;
  let isStreamed = false;
  try {
    const length = await withMemory(context, WORKING_BYTES, (reservation) =>
      measure(context, selection, limit, reservation),
    );
    isStreamed = length > SMALL_BYTES;
    if (isStreamed) {
      const chunks = withMemoryWhileSending(context, WORKING_BYTES, writeFrames(context, selection, length));
      return { length, chunks: thenRelease(context, held, chunks) };
    }
    const whole = await withMemory(context, WORKING_BYTES + length, () =>
      Array.fromAsync(writeFrames(context, selection, length)),
    );
    return { length: lengthOf(whole), chunks: withMemoryWhileSending(context, lengthOf(whole), whole) };
  } finally {
    if (!isStreamed) await release(context, held);
  }
}

async function* thenRelease(context: Context, held: HeldSelection, chunks: Archive["chunks"]): Archive["chunks"] {
  try {
    yield* chunks;
  } finally {
    await release(context, held);
  }
}

/** The first pass. Returns an upper bound on the archive's length. */
async function measure(
  context: Context,
  selection: Selection,
  limit: number,
  reservation: Reservation,
): Promise<number> {
  const writer = new FrameWriter();
  let length = SPARE_BYTES;
  for await (const content of frameContents(context, selection)) {
    reservation.renew();
    length +=
      content.kind === "bytes" ? framedLength(content.slices) : writer.frame(content.kind, content.body, true).length;
    if (length <= limit && context.db.calls <= MEASURING_QUERIES) continue;
    const passed = length > limit ? describeBytes(limit) : "1000 queries";
    throw new ApiError("TOO_LARGE", `The export would pass the limit of ${passed} in one request`, {
      hint: "Get it in pieces, with ?resumable=true, as cairn export and the SDK do.",
      details: { reason: "pieces" },
    });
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
  for await (const frame of encodeFrames(context, selection.owner, frameContents(context, selection), writer, small)) {
    left -= frame.length;
    if (left < 0) throw changedDuringExport();
    yield frame;
  }
  if (!small && left > FRAME_BYTES) throw changedDuringExport();
  yield writer.frame("end", new Uint8Array(small ? 0 : left), false);
}

/** Reads the bytes that the contents name, and yields the encoded frames. */
export async function* encodeFrames(
  context: Context,
  owner: number,
  contents: AsyncIterable<FrameContent>,
  writer: FrameWriter,
  compressBytes: boolean,
): Archive["chunks"] {
  try {
    for await (const content of contents) {
      if (content.kind !== "bytes") yield writer.frame(content.kind, content.body, true);
      else
        for await (const body of bytesBodies(context, owner, content.slices))
          yield writer.frame("bytes", body, compressBytes);
    }
  } catch (error) {
    throw hasCode(error, "NOT_FOUND") ? changedDuringExport(error) : error;
  }
}

export async function* frameContents(context: Context, selection: Selection): AsyncGenerator<FrameContent, void> {
  try {
    yield* new FrameSource(context, selection).frames();
  } catch (error) {
    throw hasCode(error, "NOT_FOUND") ? changedDuringExport(error) : error;
  }
}

export async function* withMemoryWhileSending(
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
