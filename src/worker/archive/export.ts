import { concatBytes } from "../../protocol/delta.js";
import { ApiError, hasCode } from "../../protocol/errors.js";
import { KIB, MIB } from "../../protocol/limits.js";
import { type Context, withMemory } from "../platform/context.js";
import type { Lease } from "../platform/memory.js";
import { lengthOf } from "../storage/recipes.js";
import { type Draft, Drafter, overtaken } from "./draft.js";
import { FRAME_BYTES, FRAME_OVERHEAD, FrameWriter } from "./frames.js";
import type { Selection } from "./selection.js";

/** Up to this size an archive is made in memory, compressed. */
const SMALL_BYTES = 16 * MIB;
/** A page of rows, and the flat recipes of its revisions. Reading packs takes a lease of its own. */
const DRAFT_BYTES = 12 * MIB;
/** Room for labels and attachments that change between the rehearsal and the export. The last frame is padded with what is left. */
const SLACK = 256 * KIB;
/** The export makes half as many queries again as its rehearsal, and a request has 1,000. */
const REHEARSAL_QUERIES = 370;

export interface Archive {
  length: number;
  chunks: AsyncGenerator<Uint8Array, void>;
}

/**
 * workerd ends a body of unknown length cleanly even when its stream fails, and a cut archive must not look like
 * a whole one. So a rehearsal finds the length first, which for a large archive means not compressing its bytes.
 */
export async function exportArchive(context: Context, selection: Selection): Promise<Archive> {
  const length = await withMemory(context, DRAFT_BYTES, (lease) => rehearse(context, selection, lease));
  if (length > SMALL_BYTES) return { length, chunks: send(context, DRAFT_BYTES, frames(context, selection, length)) };
  const whole = await withMemory(context, DRAFT_BYTES + length, () =>
    Array.fromAsync(frames(context, selection, length)),
  );
  return { length: lengthOf(whole), chunks: send(context, lengthOf(whole), whole) };
}

/** The length that the archive will not pass. */
async function rehearse(context: Context, selection: Selection, lease: Lease): Promise<number> {
  const writer = new FrameWriter();
  let length = SLACK;
  for await (const { kind, pieces } of drafts(context, selection, true)) {
    if (context.db.calls > REHEARSAL_QUERIES) {
      throw new ApiError("TOO_LARGE", "The export would pass the limit of 1000 queries in one request", {
        hint: "Export its sub-sessions or its checkpoints one by one.",
      });
    }
    lease.renew();
    length +=
      kind === "bytes" ? FRAME_OVERHEAD + lengthOf(pieces) : writer.frame(kind, concatBytes(pieces), true).length;
  }
  return length;
}

/** A small archive may come out shorter than `length`. A large one is exactly that long. */
async function* frames(context: Context, selection: Selection, length: number): AsyncGenerator<Uint8Array, void> {
  const small = length <= SMALL_BYTES;
  const writer = new FrameWriter();
  let left = length - FRAME_OVERHEAD;
  for await (const { kind, pieces } of drafts(context, selection, false)) {
    const frame = writer.frame(kind, concatBytes(pieces), small || kind !== "bytes");
    left -= frame.length;
    if (left < 0) throw overtaken();
    yield frame;
  }
  if (!small && left > FRAME_BYTES) throw overtaken();
  yield writer.frame("end", new Uint8Array(small ? 0 : left), false);
}

async function* drafts(context: Context, selection: Selection, rehearsal: boolean): AsyncGenerator<Draft, void> {
  try {
    yield* new Drafter(context, selection, { rehearsal }).frames();
  } catch (error) {
    throw hasCode(error, "NOT_FOUND") ? overtaken(error) : error;
  }
}

async function* send(
  context: Context,
  heldBytes: number,
  chunks: Iterable<Uint8Array> | AsyncIterable<Uint8Array>,
): Archive["chunks"] {
  const lease = await context.lease(heldBytes);
  try {
    for await (const chunk of chunks) {
      lease.renew();
      yield chunk;
    }
  } finally {
    lease.release();
  }
}
