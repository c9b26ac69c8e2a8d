import { createHash } from "node:crypto";
import type { Context } from "../platform/context.js";
import { randomId } from "../platform/ids.js";
import { type Sql, sql } from "../platform/sql.js";
import { BLOCK_BYTES } from "./blocks.js";
import type { PackWriter } from "./pack-writer.js";
import { encodeRecipe, logRecipe } from "./recipes.js";
import { MIN_ALLOWANCE } from "./revisions.js";

/** The number of the only revision of a log that `writeNewLog` made. */
export const ONLY_REVISION = 1;

/**
 * Writes a stream to packs, from address `start` of a log, and returns its length. Chunks of any size are cut and
 * joined into full blocks. The packs are flushed, and the caller commits them.
 */
export async function writeStream(
  packs: PackWriter,
  log: number,
  start: number,
  chunks: AsyncIterable<Uint8Array>,
): Promise<number> {
  const block = new Uint8Array(BLOCK_BYTES);
  let filled = 0;
  let written = 0;
  for await (const chunk of chunks) {
    for (let at = 0; at < chunk.length; ) {
      const piece = chunk.subarray(at, at + BLOCK_BYTES - filled);
      block.set(piece, filled);
      filled += piece.length;
      at += piece.length;
      if (filled < BLOCK_BYTES) continue;
      await packs.write(log, start + written, block);
      written += filled;
      filled = 0;
    }
  }
  await packs.write(log, start + written, block.subarray(0, filled));
  await packs.flush();
  return written + filled;
}

/**
 * Streams bytes into R2, and returns the statements that make them the only revision of a new log. This is how an
 * upload is stored.
 */
export async function writeNewLog(
  context: Context,
  owner: number,
  packs: PackWriter,
  chunks: AsyncIterable<Uint8Array>,
): Promise<{ log: number; size: number; sha256: string; statements: Sql[] }> {
  const log = randomId(context);
  const hash = createHash("sha256");
  async function* hashed(): AsyncGenerator<Uint8Array> {
    for await (const chunk of chunks) {
      hash.update(chunk);
      yield chunk;
    }
  }
  const size = await writeStream(packs, log, 0, hashed());
  const sha256 = hash.digest("hex");
  const statements = [
    sql`INSERT INTO logs (id, owner, length, last_revision) VALUES (${log}, ${owner}, ${size}, ${ONLY_REVISION})`,
    sql`INSERT INTO revisions (log, number, size, sha256, hashed, ranges, allowance, origin, recipe)
      VALUES (${log}, ${ONLY_REVISION}, ${size}, unhex(${sha256}), 1, 1, ${MIN_ALLOWANCE}, 0,
        ${encodeRecipe(logRecipe(0, size))})`,
    ...packs.commit({ atEnd: false }),
  ];
  return { log, size, sha256, statements };
}
