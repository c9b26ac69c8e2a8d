import { concatBytes } from "../../protocol/delta.js";
import { type Context, withMemory } from "../platform/context.js";
import { WriteConflict } from "../platform/database.js";
import { each, type Sql, sql } from "../platform/sql.js";
import { BLOCK_BYTES, checkBlock, Damage, decodeBlock, encodeBlock, MAX_BLOCK_BYTES } from "./blocks.js";
import { checkAndRaiseEpochs, deleteTails, type LogState, logState, markDamaged, retirePacks } from "./logs.js";
import { getObject } from "./objects.js";
import { type PackWriter, withPackWriter } from "./pack-writer.js";
import { intersect } from "./ranges.js";
import type { StoredBlock } from "./read-plan.js";
import { endOf, lengthOf, type Range, sizeOf } from "./recipes.js";

export interface OldBlock extends StoredBlock {
  live: number;
  pack: number | null;
}

/** Bounds what one job loads. It is more than a log normally has. */
export const TAILS_AT_ONCE = 256;

export function tailsWhere(condition: Sql): Sql<OldBlock> {
  return sql`SELECT log, start, length, length AS live, id, NULL AS pack, NULL AS key, 0 AS at, size, data
    FROM tails WHERE ${condition}`;
}

export function oldestTails(log: number): Sql<OldBlock> {
  return sql`${tailsWhere(sql`log = ${log}`)} ORDER BY start LIMIT ${TAILS_AT_ONCE}`;
}

export function blocksOfPacks(packs: number[]): Sql<OldBlock> {
  return sql`SELECT b.log, b.start, b.length, b.live, b.id, b.pack, p.key, b.at, b.size, NULL AS data
    FROM ${each(packs)} e CROSS JOIN packs p ON p.id = e.value CROSS JOIN blocks b ON b.pack = p.id`;
}

/**
 * Replaces tails and whole packs of one owner's logs by new packs: neighbours joined, under the present key, and, if
 * `live` is given for a single log, with only those ranges kept. It serves packing, merging, scrubbing and re-encryption.
 * `finish` joins its batch. Throws `GuardFailed` if another job came first, and else moves `logs` to their new epochs.
 */
export async function repack(
  context: Context,
  logs: readonly LogState[],
  old: OldBlock[],
  { live, finish = [] }: { live?: Range[]; finish?: Sql[] } = {},
): Promise<void> {
  const { owner } = logs[0] as LogState;
  const tails = old.filter((block) => block.pack === null);
  const tailsOf = Map.groupBy(tails, (tail) => tail.log);
  const packed = each(logs.map(({ id }) => [id, tailsOf.get(id)?.length ?? 0, lengthOf(tailsOf.get(id) ?? [])]));
  const oldPacks = each([...new Set(old.flatMap((block) => block.pack ?? []))]);
  const oldSize = sizeOf(old);
  const members = old
    .map((block) => ({ block, keep: live && intersect(live, block) }))
    .sort((a, b) => a.block.log - b.block.log || a.block.start - b.block.start);
  const needed = members.filter(isNeeded).map(({ block }) => block);

  await withMemory(context, 3 * sizeOf(needed), () =>
    withPackWriter(context, owner, async (packs) => {
      await reportingDamage(context, logs, async () => {
        const storedOf = await fetchStored(context, needed);
        for (const run of neighbours(members)) await writeRun(context, owner, packs, run, storedOf);
      });
      await packs.flush();
      await context.db.write([
        ...checkAndRaiseEpochs(logs),
        ...deleteTails(
          context,
          sql`(log, start) IN (SELECT value ->> 0, value ->> 1 FROM ${each(tails.map(({ log, start }) => [log, start]))})`,
        ),
        sql`DELETE FROM blocks WHERE pack IN (SELECT value FROM ${oldPacks})`,
        retirePacks(context, sql`id IN (SELECT value FROM ${oldPacks})`),
        ...packs.commit({ atEnd: false }),
        sql`UPDATE logs SET tails = tails - (p.value ->> 1), tail_bytes = tail_bytes - (p.value ->> 2),
          scrubs = scrubs + ${live !== undefined} FROM ${packed} p WHERE logs.id = p.value ->> 0`,
        sql`UPDATE owners SET stored_bytes = stored_bytes + ${packs.size - oldSize} WHERE id = ${owner}`,
        ...finish,
      ]);
      for (const log of logs) log.epoch++;
    }),
  );
}

interface Member {
  block: OldBlock;
  /** Undefined to keep all that it has. */
  keep: Range[] | undefined;
}

const isNeeded = ({ keep }: Member): boolean => keep?.length !== 0;
const liveBytes = ({ block, keep }: Member): number => (keep ? lengthOf(keep) : block.live);

/** A pack that is gone is no damage if another job has replaced it meanwhile. */
async function reportingDamage(context: Context, logs: readonly LogState[], work: () => Promise<void>): Promise<void> {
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

async function fetchStored(context: Context, blocks: OldBlock[]): Promise<(block: OldBlock) => Uint8Array> {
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

/** Groups small blocks that touch. A dead one may join two live ones, as zeros, but never ends a group. */
function neighbours(members: Member[]): Member[][] {
  const runs: Member[][] = [];
  for (const member of members) {
    const run = runs.at(-1);
    const first = run?.[0]?.block;
    const last = run?.at(-1)?.block;
    const joins =
      first &&
      last?.log === member.block.log &&
      endOf(last) === member.block.start &&
      endOf(last) - first.start < BLOCK_BYTES &&
      endOf(member.block) - first.start < MAX_BLOCK_BYTES;
    if (joins) run?.push(member);
    else if (isNeeded(member)) runs.push([member]);
  }
  return runs.map((run) => run.slice(0, run.findLastIndex(isNeeded) + 1));
}

async function writeRun(
  context: Context,
  owner: number,
  packs: PackWriter,
  run: Member[],
  storedOf: (block: OldBlock) => Uint8Array,
): Promise<void> {
  const { block: first } = run[0] as Member;
  const live = run.reduce((sum, member) => sum + liveBytes(member), 0);
  if (
    run.length === 1 &&
    live === first.live &&
    checkBlock(owner, first, storedOf(first)) === context.settings.writeKey
  ) {
    return packs.add(first.log, first.start, { ...first, stored: storedOf(first) }, live);
  }
  const pieces: Uint8Array[] = [];
  for (const member of run) {
    const { block, keep = [block] } = member;
    const piece = new Uint8Array(block.length);
    const bytes = isNeeded(member) ? await decodeBlock(context, owner, block, storedOf(block)) : piece;
    for (const range of keep)
      piece.set(bytes.subarray(range.start - block.start, endOf(range) - block.start), range.start - block.start);
    pieces.push(piece);
  }
  return packs.add(first.log, first.start, await encodeBlock(context, owner, concatBytes(pieces)), live);
}
