import { concatBytes } from "../../protocol/delta.js";
import { MIB } from "../../protocol/limits.js";
import type { Context } from "../platform/context.js";
import { guard } from "../platform/guards.js";
import { randomId, randomText } from "../platform/ids.js";
import { jsonRows, jsonRowsInGroups } from "../platform/json-rows.js";
import { type Sql, sql } from "../platform/sql.js";
import { BLOCK_BYTES, type EncodedBlock, encodeBlock, newSealKey } from "./blocks.js";
import { putObject } from "./objects.js";
import { sealInSql, widenSealedRanges } from "./seals.js";

/** The most stored bytes in one pack. For packs and blocks, `size` is stored bytes, and `length` is uncompressed. */
export const PACK_BYTES = 4 * MIB;
/** The most uncompressed bytes in one pack, which bounds the work of rewriting one that compresses very well. */
export const PACK_LENGTH = 32 * MIB;
/** The most blocks in one pack, which bounds the rows that rewriting it takes. Lanes that take turns make many small ones. */
export const PACK_BLOCKS = 1024;
/** The most memory that a `PackWriter` uses: a pack's blocks, and a copy of them joined for R2. */
export const PACK_WRITER_BYTES = 2 * PACK_BYTES;
/** As many connections as a Worker may have waiting. */
const PUTS_AT_ONCE = 6;
/** A pack's key in R2 is `<store id>/<owner>/<name>`, with a random name of this length. */
const NAME_LENGTH = 20;

/** A row of `blocks`. */
interface BlockRow {
  log: number;
  lane: number | null;
  start: number;
  length: number;
  live: number;
  id: number;
  pack: number;
  at: number;
  size: number;
  sealKey: string | null;
}

/** The owner of all the logs that a writer is given, or the owner of each by the log's id. */
type Owners = number | ReadonlyMap<number, number>;

interface OpenPack {
  id: number;
  log: number;
  size: number;
  length: number;
  pieces: Uint8Array[];
}

/**
 * Puts blocks into new packs, in three steps:
 *
 * 1. `write` and `add` collect blocks in memory.
 * 2. `flush` inserts each pack's row as "staged", and then puts its object in R2. The row comes first so that, wherever
 *    a failure strikes, the sweep can find the object and delete it.
 * 3. `commit` gives the statements that insert the blocks' rows. Until a batch runs them, no reader sees the packs.
 */
export class PackWriter {
  /** The stored size of all blocks added. */
  size = 0;
  private readonly context: Context;
  private readonly owners: Owners;
  private readonly blocks: BlockRow[] = [];
  /** The packs that `flush` has dealt with. */
  private readonly staged: { id: number; log: number }[] = [];
  /** The packs that are still in memory. */
  private open: OpenPack[] = [];

  constructor(context: Context, owners: Owners) {
    this.context = context;
    this.owners = owners;
  }

  ownerOf(log: number): number {
    return typeof this.owners === "number" ? this.owners : (this.owners.get(log) as number);
  }

  /** The stored size of the blocks added to one log. */
  sizeIn(log: number): number {
    return this.blocks.reduce((size, block) => size + (block.log === log ? block.size : 0), 0);
  }

  /** Cuts bytes into blocks, and adds those. */
  async write(log: number, start: number, bytes: Uint8Array, lane: number | null = null): Promise<void> {
    for (let at = 0; at < bytes.length; at += BLOCK_BYTES) {
      const block = await encodeBlock(this.context, this.ownerOf(log), bytes.subarray(at, at + BLOCK_BYTES));
      await this.add({ log, lane, start: start + at }, block);
    }
  }

  /**
   * Adds an encoded block at address `start` of a log. `liveBytes` is its length, less any bytes that a scrub has
   * replaced by zeros.
   */
  async add(
    { log, lane, start }: Pick<BlockRow, "log" | "lane" | "start">,
    { id, length, stored }: EncodedBlock,
    liveBytes = length,
  ): Promise<void> {
    if (this.open.reduce((size, pack) => size + pack.size, stored.length) > PACK_BYTES) await this.flush();
    let pack = this.open.at(-1);
    if (pack?.log !== log || pack.length + length > PACK_LENGTH || pack.pieces.length === PACK_BLOCKS) {
      pack = { id: randomId(this.context), log, size: 0, length: 0, pieces: [] };
      this.open.push(pack);
    }
    const sealKey = newSealKey(this.context, this.ownerOf(log), log, id);
    this.blocks.push({
      log,
      lane,
      start,
      length,
      live: liveBytes,
      id,
      pack: pack.id,
      at: pack.size,
      size: stored.length,
      sealKey,
    });
    pack.pieces.push(stored);
    pack.size += stored.length;
    pack.length += length;
    this.size += stored.length;
  }

  /** Sends what is still in memory to R2. Call it before `commit()`. */
  async flush(): Promise<void> {
    const { context, open } = this;
    if (open.length === 0) return;
    this.open = [];
    const packs = jsonRows(
      ["id", "folder", "name", "size", "length"],
      open.map(({ id, log, size, length }) => ({
        id,
        folder: `/${this.ownerOf(log).toString(36)}/`,
        name: randomText(context, NAME_LENGTH),
        size,
        length,
      })),
    );
    this.staged.push(...open.map(({ id, log }) => ({ id, log })));
    const { keys } = await context.db.writeRepeatable(
      [
        // OR IGNORE makes it safe to send this batch again when D1's reply is lost.
        sql`INSERT OR IGNORE INTO packs (id, key, state, since, size, length, key_id)
          SELECT pack.id, store.id || pack.folder || pack.name, 'staged', ${context.now()},
            pack.size, pack.length, ${context.settings.writeKey}
          FROM (${packs}) pack, store`,
      ],
      {
        // OR IGNORE would also hide a random id that another pack already has. That pack's key ends in another name, so
        // it is left out here, and its object is never overwritten.
        keys: sql<{ id: number; key: string }>`SELECT p.id, p.key
          FROM (${packs}) pack JOIN packs p ON p.id = pack.id
          WHERE substr(p.key, ${-NAME_LENGTH}) = pack.name`,
      },
    );
    if (keys.length < open.length) throw new Error("A new pack's id is taken");
    const contents = new Map(open.map((pack) => [pack.id, pack.pieces]));
    for (let first = 0; first < keys.length; first += PUTS_AT_ONCE) {
      const puts = keys
        .slice(first, first + PUTS_AT_ONCE)
        .map(({ id, key }) => putObject(context, key, concatBytes(contents.get(id) ?? [])));
      // Every put must have ended before a failure is thrown. A failure hands the packs to the sweep, and a put that
      // landed after the sweep's delete would leave an object without a row.
      await Promise.allSettled(puts);
      await Promise.all(puts);
    }
  }

  /**
   * The statements that turn the packs from staged to live, and insert their blocks. With `atEnd`, the blocks'
   * addresses count from the end of their log as the batch finds it. Without it, they are the final addresses.
   */
  commit({ atEnd }: { atEnd: boolean }): Sql[] {
    if (this.staged.length === 0) return [];
    const staged = jsonRows(["id", "log"], this.staged);
    const start = atEnd ? sql`b.start + l.length` : sql`b.start`;
    return [
      // The sweep gives up on a pack that stays staged for an hour. It marks the row as garbage before it deletes the
      // object, so a slow writer fails here, and never commits blocks whose object may be gone.
      guard(
        "packs-still-staged",
        sql`(SELECT count(*) FROM (${staged}) staged JOIN packs p ON p.id = staged.id WHERE p.state = 'staged')
          = ${this.staged.length}`,
      ),
      sql`UPDATE packs SET state = 'live', log = staged.log FROM (${staged}) staged WHERE packs.id = staged.id`,
      ...jsonRowsInGroups(
        ["log", "lane", "start", "length", "live", "id", "pack", "at", "size", "sealKey"],
        this.blocks,
      ).map(
        (group) => sql`INSERT INTO blocks (log, lane, start, length, live, id, pack, at, size, seal)
          SELECT l.id, b.lane, ${start}, b.length, b.live, b.id, b.pack, b.at, b.size,
            ${sealInSql(sql`b.sealKey`, sql`l.id`, start)}
          FROM (${group}) b JOIN logs l ON l.id = b.log`,
      ),
      ...(atEnd || !this.context.settings.writeKey ? [] : [widenSealedRanges(sql`SELECT log FROM (${staged})`)]),
    ];
  }

  /**
   * Marks the packs as garbage after a failure, so that the sweep need not wait an hour to give up on them. If the
   * batch was committed and only its reply was lost, the packs are no longer staged, and this changes nothing.
   */
  abandon(): void {
    const { context, staged } = this;
    if (staged.length === 0) return;
    context.defer("abandon", () =>
      context.db.writeRepeatable([
        sql`UPDATE packs SET state = 'garbage', since = ${context.now()}
          WHERE id IN (${jsonRows(["id"], staged)}) AND state = 'staged'`,
      ]),
    );
  }
}

/** Runs work that fills a writer and commits it, and abandons the packs if that fails. */
export async function withPackWriter<Result>(
  context: Context,
  owners: Owners,
  work: (packs: PackWriter) => Promise<Result>,
): Promise<Result> {
  const packs = new PackWriter(context, owners);
  try {
    return await work(packs);
  } catch (error) {
    packs.abandon();
    throw error;
  }
}
