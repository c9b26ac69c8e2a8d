import { MIB } from "../../protocol/limits.js";
import type { Context } from "../platform/context.js";
import type { CopiedSlice } from "../storage/export-logs.js";
import { readSlices } from "../storage/read.js";
import { lengthOf } from "../storage/recipes.js";
import { FRAME_OVERHEAD } from "./frames.js";
import { LOG_NUMBER_BYTES } from "./records.js";

const BYTES_IN_FRAME = 2 * MIB;

/** The frames that hold these slices. They depend on the slices alone, so reading them again gives the same frames. */
function* framesOf(slices: CopiedSlice[]): Generator<{ log: number; length: number }, void> {
  for (const [log, ofLog] of Map.groupBy(slices, ({ to }) => to)) {
    for (let left = lengthOf(ofLog); left > 0; left -= BYTES_IN_FRAME)
      yield { log, length: Math.min(left, BYTES_IN_FRAME) };
  }
}

/** The length of those frames, if they are not compressed. */
export function framedLength(slices: CopiedSlice[]): number {
  return [...framesOf(slices)].reduce((sum, { length }) => sum + FRAME_OVERHEAD + LOG_NUMBER_BYTES + length, 0);
}

/** Reads the slices, and yields the body of each of their frames. */
export async function* bytesBodies(
  context: Context,
  owner: number,
  slices: CopiedSlice[],
): AsyncGenerator<Uint8Array, void> {
  const windows = readSlices(context, owner, slices);
  try {
    let rest: Uint8Array = new Uint8Array();
    for (const { log, length } of framesOf(slices)) {
      const body = Buffer.alloc(LOG_NUMBER_BYTES + length);
      for (let at = body.writeUInt32BE(log); at < body.length; ) {
        if (rest.length === 0) rest = (await windows.next()).value as Uint8Array;
        const piece = rest.subarray(0, body.length - at);
        body.set(piece, at);
        at += piece.length;
        rest = rest.subarray(piece.length);
      }
      yield body;
    }
  } finally {
    await windows.return();
  }
}
