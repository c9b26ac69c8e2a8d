import { LIMITS, MIB } from "../../protocol/limits.js";
import { type Context, withMemory } from "../platform/context.js";
import { WriteConflict } from "../platform/database.js";
import { sql } from "../platform/sql.js";
import { writeStream } from "./ingest.js";
import { checkAndRaiseEpochs, logState } from "./logs.js";
import { PACK_WRITER_BYTES, withPackWriter } from "./pack-writer.js";
import { planSlices, readSlices, type Slice } from "./read.js";
import { addPiece, lengthOf, multiplicity, type Recipe, RecipeIndex } from "./recipes.js";
import { type FlatRevision, loadFlatRevision, type RevisionRef, revisionKey, setFlat } from "./revisions.js";

/** A part is gathered when it has more ranges than this, or needs this many GETs beyond two a window. */
const MANY_RANGES = 8192;
export const MANY_GETS = 64;
/** One gathering copies no more than this, shortest ranges first. */
const GATHER_BYTES = 32 * MIB;
const LONG_RANGE = MIB;

/** Replaces a revision's recipe by its flat equal. No bytes move. */
export async function flatten(context: Context, owner: number, ref: RevisionRef): Promise<FlatRevision | undefined> {
  const layout = await loadFlatRevision(context, owner, ref);
  if (layout)
    await context.db.write([...checkAndRaiseEpochs([{ id: ref.log, epoch: layout.epoch }]), setFlat(ref, layout.flat)]);
  return layout;
}

/**
 * Gathers a log's newest revision if editing has scattered it too widely: its short ranges are copied,
 * in order, to the end of the log. Later revisions build on it, and so start compact again.
 */
export async function gatherNewest(context: Context, owner: number, log: number): Promise<boolean> {
  const newest = await context.db.first(sql<{ number: number; ranges: number }>`
    SELECT number, ranges FROM revisions WHERE log = ${log} AND NOT dead ORDER BY number DESC LIMIT 1`);
  if (!newest || newest.ranges <= MANY_GETS) return false;
  const layout = await loadFlatRevision(context, owner, { log, revision: newest.number });
  if (!layout || layout.flat.length <= MANY_GETS) return false;
  if (layout.flat.length <= MANY_RANGES) {
    const all = { ...layout, start: 0, length: lengthOf(layout.flat) };
    const { fetches, windows } = await planSlices(context, owner, [all], new Map([[revisionKey(layout), layout]]));
    if (fetches.length <= MANY_GETS + 2 * windows.length) return false;
  }
  await gather(context, owner, layout);
  return true;
}

async function gather(context: Context, owner: number, layout: FlatRevision): Promise<void> {
  const { log, revision, flat } = layout;
  let total = 0;
  const short = new Set(
    flat
      .toSorted((a, b) => a.length - b.length)
      .filter(({ length }) => {
        total += length;
        return length < LONG_RANGE && total <= GATHER_BYTES;
      }),
  );
  const slices: Slice[] = [];
  let offset = 0;
  for (const piece of flat) {
    if (short.has(piece)) slices.push({ log, revision, start: offset, length: piece.length });
    offset += piece.length;
  }

  // The new recipe needs the copy's address, so that is set aside first. If the copy fails, it stays a hole.
  const length = lengthOf(slices);
  const {
    logs: [after],
  } = await context.db.write(
    [
      ...checkAndRaiseEpochs([{ id: log, epoch: layout.epoch }]),
      sql`UPDATE logs SET length = length + ${length} WHERE id = ${log}`,
    ],
    { logs: logState(log) },
  );
  if (!after) throw new WriteConflict();
  let at = after.length - length;
  const gathered: Recipe = [];
  for (const piece of flat) {
    addPiece(gathered, false, short.has(piece) ? at : piece.start, piece.length);
    if (short.has(piece)) at += piece.length;
  }

  await withMemory(context, PACK_WRITER_BYTES, () =>
    withPackWriter(context, owner, async (packs) => {
      await writeStream(
        packs,
        log,
        after.length - length,
        readSlices(context, owner, slices, new Map([[revisionKey(layout), layout]])),
      );
      await context.db.write([
        ...checkAndRaiseEpochs([after]),
        ...packs.commit({ atEnd: false }),
        setFlat(layout, gathered),
        sql`UPDATE logs SET scrub_at = coalesce(scrub_at, ${context.now()}) WHERE id = ${log}`,
        sql`UPDATE owners SET stored_bytes = stored_bytes + ${packs.size} WHERE id = ${owner}`,
      ]);
    }),
  );
}

/** A revision with its recorded bound on its number of ranges. */
type Counted = RevisionRef & { ranges: number };

/**
 * How many ranges a recipe over `base` would have, or undefined if the recorded bound already shows that it is
 * within the limit. Counting is cheap even for a delta whose repeats would make billions.
 */
export async function countRanges(
  context: Context,
  owner: number,
  base: Counted,
  recipe: Recipe,
): Promise<number | undefined> {
  if (base.ranges * multiplicity(recipe) + recipe.length <= LIMITS.partRanges) return undefined;
  const layout = await flatten(context, owner, base);
  if (!layout) throw new WriteConflict();
  const ruler = new RecipeIndex(layout.flat);
  return recipe.reduce((count, piece) => count + (piece.fromBase ? ruler.count(piece.start, piece.length) : 1), 0);
}

/** An append cannot be refused for its base's fragments, as its client may not hold the rest. So the base is gathered first. */
export async function makeRoomToAppend(context: Context, owner: number, base: Counted): Promise<void> {
  if (base.ranges < LIMITS.partRanges) return;
  const layout = await flatten(context, owner, base);
  if (layout && layout.flat.length >= LIMITS.partRanges)
    await gather(context, owner, { ...layout, epoch: layout.epoch + 1 });
}
