/*
 * A part that many edits have scattered over its log is slow to read. Gathering copies its short ranges, in order, to
 * the end of the log, and rewrites its recipe to name the copy. The content stays the same.
 */
import { MIB } from "../../protocol/limits.js";
import { type Context, withMemory } from "../platform/context.js";
import { WriteConflict } from "../platform/database.js";
import { sql } from "../platform/sql.js";
import { IS_DEAD } from "./dead-revisions.js";
import { checkAndRaiseEpochs, logState } from "./logs.js";
import { PACK_WRITER_BYTES, withPackWriter } from "./pack-writer.js";
import { planSlices, readSlices, type Slice } from "./read.js";
import { addPiece, lengthOf, type Recipe } from "./recipes.js";
import { type FlatRevision, loadFlatRevision, revisionKey, setFlat } from "./revisions.js";
import { writeStream } from "./write-stream.js";

/** A revision with more ranges than this is gathered. */
const MANY_RANGES = 8192;
/** So is one whose read needs more GETs than this, beyond two for each window of output. */
export const MANY_GETS = 64;
/** One gathering copies no more than this, and takes the shortest ranges first. */
const GATHER_BYTES = 32 * MIB;
/** A range of this length is cheap to read where it lies, and is never copied. */
export const LONG_RANGE = MIB;

/**
 * Gathers a log's newest revision if it is too scattered, and says whether it did. Later revisions build on the newest,
 * so they start compact too.
 */
export async function gatherNewest(context: Context, owner: number, log: number): Promise<boolean> {
  const newest = await context.db.first(sql<{ number: number; ranges: number }>`
    SELECT number, ranges FROM revisions r WHERE log = ${log} AND NOT ${IS_DEAD} ORDER BY number DESC LIMIT 1`);
  if (!newest || newest.ranges <= MANY_GETS) return false;
  const flatRevision = await loadFlatRevision(context, owner, { log, revision: newest.number });
  if (!flatRevision || flatRevision.flat.length <= MANY_GETS) return false;
  if (flatRevision.flat.length <= MANY_RANGES) {
    const all = { ...flatRevision, start: 0, length: lengthOf(flatRevision.flat) };
    const { fetches, windows } = await planSlices(
      context,
      owner,
      [all],
      new Map([[revisionKey(flatRevision), flatRevision]]),
    );
    if (fetches.length <= MANY_GETS + 2 * windows.length) return false;
  }
  await gather(context, owner, flatRevision);
  return true;
}

/** Gathers a revision. Throws `WriteConflict` if the log's epoch is no longer the one in `flatRevision`. */
export async function gather(context: Context, owner: number, flatRevision: FlatRevision): Promise<void> {
  const { log, revision, flat } = flatRevision;
  let bytesSoFar = 0;
  const toCopy = new Set(
    flat
      .toSorted((a, b) => a.length - b.length)
      .filter(({ length }) => {
        bytesSoFar += length;
        return length < LONG_RANGE && bytesSoFar <= GATHER_BYTES;
      }),
  );
  const slices: Slice[] = [];
  let offset = 0;
  for (const piece of flat) {
    if (toCopy.has(piece)) slices.push({ log, revision, start: offset, length: piece.length });
    offset += piece.length;
  }

  // The new recipe needs the copy's address, so a first batch reserves that by making the log longer. Saves then land
  // after it. If the copy fails, the reserved addresses stay empty, which is harmless: no recipe names them.
  const length = lengthOf(slices);
  const {
    logs: [grownLog],
  } = await context.db.write(
    [
      ...checkAndRaiseEpochs([{ id: log, epoch: flatRevision.epoch }]),
      sql`UPDATE logs SET length = length + ${length} WHERE id = ${log}`,
    ],
    { logs: logState(log) },
  );
  if (!grownLog) throw new WriteConflict();
  let at = grownLog.length - length;
  const gathered: Recipe = [];
  for (const piece of flat) {
    addPiece(gathered, false, toCopy.has(piece) ? at : piece.start, piece.length);
    if (toCopy.has(piece)) at += piece.length;
  }

  await withMemory(context, PACK_WRITER_BYTES, () =>
    withPackWriter(context, owner, async (packs) => {
      await writeStream(
        packs,
        log,
        grownLog.length - length,
        readSlices(context, owner, slices, new Map([[revisionKey(flatRevision), flatRevision]])),
      );
      await context.db.write([
        ...checkAndRaiseEpochs([grownLog]),
        ...packs.commit({ atEnd: false }),
        setFlat(flatRevision, gathered),
        // The bytes that were copied may now be dead at their old addresses.
        sql`UPDATE logs SET scrub_at = coalesce(scrub_at, ${context.now()}) WHERE id = ${log}`,
        sql`UPDATE owners SET stored_bytes = stored_bytes + ${packs.size} WHERE id = ${owner}`,
      ]);
    }),
  );
}
