import { concatBytes } from "../../protocol/delta.js";
import { type Context, withMemory } from "../platform/context.js";
import { WriteConflict } from "../platform/database.js";
import { jsonList, jsonRows } from "../platform/json-rows.js";
import { type Sql, sql } from "../platform/sql.js";
import { BLOCK_BYTES, checkBlock, Damage, decodeBlock, encodeBlock, MAX_BLOCK_BYTES, passesSeal } from "./blocks.js";
import { checkAndRaiseEpochs, deleteTails, type LogState, logState, markDamaged, retirePacks } from "./logs.js";
import { getObject } from "./objects.js";
import type { OldBlock } from "./old-blocks.js";
import { type PackWriter, withPackWriter } from "./pack-writer.js";
import { intersect } from "./ranges.js";
import { endOf, lengthOf, type Range, sizeOf } from "./recipes.js";

/**
 * Replaces tails and whole packs of logs by new packs, in which small neighbouring blocks are joined and
 * everything is under the present encryption key. Packing, merging, scrubbing and re-encryption all come down to this.
 * Every byte keeps its address, so no recipe changes.
 *
 * The new packs are in R2 before one batch swaps the rows, so a reader finds either the old blocks or the new ones. If
 * another job has changed one of the logs first, that batch throws `WriteConflict`, and the new packs become garbage.
 * Otherwise each `epoch` in `logs` is raised in place, so that the caller can go on to another rewrite.
 *
 * `keepOnly` makes it a scrub of a single log: bytes outside those ranges are dropped or replaced by zeros. `alsoRun`
 * are more statements for the same batch.
 */
export async function repack(
  context: Context,
  logs: readonly LogState[],
  old: OldBlock[],
  { keepOnly, alsoRun = [] }: { keepOnly?: Range[]; alsoRun?: Sql[] } = {},
): Promise<void> {
  const owners = new Map(logs.map(({ id, owner }) => [id, owner]));
  const tails = old.filter((block) => block.pack === null);
  const tailsOf = Map.groupBy(tails, (tail) => tail.log);
  const packedTails = jsonRows(
    ["log", "count", "bytes"],
    logs.map(({ id }) => ({ log: id, count: tailsOf.get(id)?.length ?? 0, bytes: lengthOf(tailsOf.get(id) ?? []) })),
  );
  const oldPacks = jsonList([...new Set(old.flatMap((block) => block.pack ?? []))]);
  const sources = old
    .map((block) => ({ block, keep: keepOnly && intersect(keepOnly, block) }))
    .sort((a, b) => a.block.log - b.block.log || a.block.start - b.block.start);
  const toRead = sources.filter(hasBytesToKeep).map(({ block }) => block);

  await withMemory(context, 3 * sizeOf(toRead), () =>
    withPackWriter(context, owners, async (packs) => {
      await markingDamage(context, logs, async () => {
        const storedBytesOf = await fetchStoredBytes(context, toRead);
        for (const group of inLaneOrder(groupNeighbours(sources)))
          await writeAsOneBlock(context, packs, group, storedBytesOf);
      });
      await packs.flush();
      await context.db.write([
        ...checkAndRaiseEpochs(logs),
        ...deleteTails(context, sql`(log, start) IN (${jsonRows(["log", "start"], tails)})`),
        sql`DELETE FROM blocks WHERE pack IN (${oldPacks})`,
        retirePacks(context, sql`id IN (${oldPacks})`),
        ...packs.commit({ atEnd: false }),
        sql`UPDATE logs SET
            tails = logs.tails - packed.count,
            tail_bytes = logs.tail_bytes - packed.bytes,
            scrubs = logs.scrubs + ${keepOnly !== undefined}
          FROM (${packedTails}) packed WHERE logs.id = packed.log`,
        updateStoredBytes(logs, old, packs),
        ...alsoRun,
      ]);
      for (const log of logs) log.epoch++;
    }),
  );
}

/** Charges each owner for its new blocks in place of its old ones. */
function updateStoredBytes(logs: readonly LogState[], old: OldBlock[], packs: PackWriter): Sql {
  const oldOf = Map.groupBy(old, (block) => block.log);
  const changes = [...Map.groupBy(logs, (log) => log.owner)].map(([owner, ofOwner]) => ({
    owner,
    bytes: ofOwner.reduce((sum, { id }) => sum + packs.sizeIn(id) - sizeOf(oldOf.get(id) ?? []), 0),
  }));
  return sql`UPDATE owners SET stored_bytes = stored_bytes + change.bytes
    FROM (${jsonRows(["owner", "bytes"], changes)}) change WHERE owners.id = change.owner`;
}

/** A block to be replaced, and what of it goes into the new packs. */
interface SourceBlock {
  block: OldBlock;
  /** The ranges to keep, as addresses of the log. Undefined to keep the whole block. */
  keep: Range[] | undefined;
}

const hasBytesToKeep = ({ keep }: SourceBlock): boolean => keep?.length !== 0;
const keptBytes = ({ block, keep }: SourceBlock): number => (keep ? lengthOf(keep) : block.liveBytes);

/**
 * Runs work that reads blocks, and marks the log if one is damaged. But if the log's epoch has moved, another job may
 * have replaced and deleted the pack. That is a lost race and no damage, so it throws `WriteConflict`.
 */
async function markingDamage(context: Context, logs: readonly LogState[], work: () => Promise<void>): Promise<void> {
  try {
    await work();
  } catch (error) {
    if (!(error instanceof Damage)) throw error;
    const seen = logs.find((log) => log.id === error.log);
    if ((await context.db.first(logState(error.log)))?.epoch !== seen?.epoch) throw new WriteConflict(error);
    await markDamaged(context, [error.log]);
    throw error;
  }
}

/** Fetches the blocks' packs, one GET each, and returns a function that gives any block's stored form. */
async function fetchStoredBytes(context: Context, blocks: OldBlock[]): Promise<(block: OldBlock) => Uint8Array> {
  const objects = new Map<string | null, Uint8Array>();
  const gets = [...Map.groupBy(blocks, (block) => block.key)].map(async ([key, ofPack]) => {
    if (key === null) return;
    const bytes = await getObject(context, key, {
      start: 0,
      length: Math.max(...ofPack.map(({ at, size }) => at + size)),
    });
    if (!bytes) throw new Damage((ofPack[0] as OldBlock).log, "a pack is missing");
    objects.set(key, bytes);
  });
  await Promise.all(gets);
  return ({ key, at, size, data }) => objects.get(key)?.subarray(at, at + size) ?? Buffer.from(data ?? "", "base64");
}

/**
 * Groups small blocks of one lane whose addresses touch, so that each group can become one block. Lanes stay apart so
 * that reading one fork does not decode the bytes of the others.
 *
 * A block with nothing to keep stays, as zeros, only between two that have something. At either end of a group it is
 * dropped.
 */
function groupNeighbours(sources: SourceBlock[]): SourceBlock[][] {
  const groups: SourceBlock[][] = [];
  for (const source of sources) {
    const group = groups.at(-1);
    const first = group?.[0]?.block;
    const last = group?.at(-1)?.block;
    const joins =
      first &&
      last?.log === source.block.log &&
      last.lane === source.block.lane &&
      endOf(last) === source.block.start &&
      endOf(last) - first.start < BLOCK_BYTES &&
      endOf(source.block) - first.start < MAX_BLOCK_BYTES;
    if (joins) group?.push(source);
    else if (hasBytesToKeep(source)) groups.push([source]);
  }
  return groups.map((group) => group.slice(0, group.findLastIndex(hasBytesToKeep) + 1));
}

/** Puts each lane's groups side by side, so that one ranged GET fetches them and no others. */
function inLaneOrder(groups: SourceBlock[][]): SourceBlock[][] {
  return [...Map.groupBy(groups, ([source]) => `${source?.block.log}/${source?.block.lane}`).values()].flat();
}

/** Joins a group of neighbours into one new block, with zeros wherever nothing is kept. */
async function writeAsOneBlock(
  context: Context,
  packs: PackWriter,
  group: SourceBlock[],
  storedBytesOf: (block: OldBlock) => Uint8Array,
): Promise<void> {
  const { block: first } = group[0] as SourceBlock;
  const owner = packs.ownerOf(first.log);
  const liveBytes = group.reduce((sum, source) => sum + keptBytes(source), 0);
  const { writeKey } = context.settings;
  // A lone block that loses nothing and is already sealed under the present key is copied as it is, without being decoded.
  if (
    group.length === 1 &&
    liveBytes === first.liveBytes &&
    checkBlock(owner, first, storedBytesOf(first)) === writeKey &&
    (writeKey === "" || passesSeal(context, writeKey, owner, first))
  ) {
    return packs.add(first, { ...first, stored: storedBytesOf(first) }, liveBytes);
  }
  const pieces: Uint8Array[] = [];
  for (const source of group) {
    const { block, keep = [block] } = source;
    const piece = new Uint8Array(block.length);
    const bytes = hasBytesToKeep(source) ? await decodeBlock(context, owner, block, storedBytesOf(block)) : piece;
    for (const range of keep)
      piece.set(bytes.subarray(range.start - block.start, endOf(range) - block.start), range.start - block.start);
    pieces.push(piece);
  }
  return packs.add(first, await encodeBlock(context, owner, concatBytes(pieces)), liveBytes);
}
