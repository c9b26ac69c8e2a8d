import { concatBytes } from "../../protocol/delta.js";
import { MIB } from "../../protocol/limits.js";
import type { Context } from "../platform/context.js";
import { guard } from "../platform/guards.js";
import { randomId, randomText } from "../platform/ids.js";
import { each, eachInPieces, type Sql, sql } from "../platform/sql.js";
import { BLOCK_BYTES, type EncodedBlock, encodeBlock } from "./blocks.js";
import { putObject } from "./objects.js";

export const PACK_BYTES = 4 * MIB;
/** Bounds the work of rewriting a pack whose blocks compress very well. */
export const PACK_LENGTH = 32 * MIB;
/** What a `PackWriter` holds at most: a pack's blocks, and the same joined for R2. */
export const PACK_WRITER_BYTES = 2 * PACK_BYTES;
/** As many connections as a Worker may have waiting. */
const PUTS_AT_ONCE = 6;

interface OpenPack {
  id: number;
  log: number;
  size: number;
  length: number;
  pieces: Uint8Array[];
}

/**
 * Puts blocks into new packs. The packs stay staged, and so unseen, until a batch runs `commit()`.
 * A pack's row is written before its object, so the sweep finds whatever a failure leaves behind.
 */
export class PackWriter {
  /** The stored size of all blocks added. */
  size = 0;
  private readonly context: Context;
  private readonly owner: number;
  private readonly blocks: [
    log: number,
    start: number,
    length: number,
    live: number,
    id: number,
    pack: number,
    at: number,
    size: number,
  ][] = [];
  private readonly staged: [id: number, log: number][] = [];
  private open: OpenPack[] = [];

  constructor(context: Context, owner: number) {
    this.context = context;
    this.owner = owner;
  }

  /** Cuts bytes into blocks, and adds those. */
  async write(log: number, start: number, bytes: Uint8Array): Promise<void> {
    for (let at = 0; at < bytes.length; at += BLOCK_BYTES) {
      await this.add(
        log,
        start + at,
        await encodeBlock(this.context, this.owner, bytes.subarray(at, at + BLOCK_BYTES)),
      );
    }
  }

  async add(log: number, start: number, { id, length, stored }: EncodedBlock, live = length): Promise<void> {
    if (this.open.reduce((size, pack) => size + pack.size, stored.length) > PACK_BYTES) await this.flush();
    let pack = this.open.at(-1);
    if (pack?.log !== log || pack.length + length > PACK_LENGTH) {
      pack = { id: randomId(this.context), log, size: 0, length: 0, pieces: [] };
      this.open.push(pack);
    }
    this.blocks.push([log, start, length, live, id, pack.id, pack.size, stored.length]);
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
    const rows = each(open.map(({ id, size, length }) => [id, randomText(context, 20), size, length]));
    this.staged.push(...open.map(({ id, log }): [number, number] => [id, log]));
    const { keys } = await context.db.writeRepeatable(
      [
        sql`INSERT OR IGNORE INTO packs (id, key, state, since, size, length, key_id)
          SELECT value ->> 0, store.id || ${`/${this.owner.toString(36)}/`} || (value ->> 1), 'staged', ${context.now()},
            value ->> 2, value ->> 3, ${context.settings.writeKey}
          FROM ${rows}, store`,
      ],
      {
        // An id that was already taken has another key, and must never be written to.
        keys: sql<{ id: number; key: string }>`SELECT p.id, p.key FROM ${rows} r JOIN packs p ON p.id = r.value ->> 0
          WHERE substr(p.key, -20) = r.value ->> 1`,
      },
    );
    if (keys.length < open.length) throw new Error("A new pack's id is taken");
    const contents = new Map(open.map((pack) => [pack.id, pack.pieces]));
    for (let first = 0; first < keys.length; first += PUTS_AT_ONCE) {
      const puts = keys
        .slice(first, first + PUTS_AT_ONCE)
        .map(({ id, key }) => putObject(context, key, concatBytes(contents.get(id) ?? [])));
      // All must have ended before a failure lets the sweep delete their objects.
      await Promise.allSettled(puts);
      await Promise.all(puts);
    }
  }

  /** Makes the packs live. With `atEnd`, the blocks' starts count from the end of their log as the batch finds it. */
  commit({ atEnd }: { atEnd: boolean }): Sql[] {
    if (this.staged.length === 0) return [];
    const staged = each(this.staged);
    return [
      // The sweep gives up on a staged pack in the end. It marks the row first, which fences this writer out.
      guard(
        "packs-still-staged",
        sql`(SELECT count(*) FROM ${staged} s JOIN packs p ON p.id = s.value ->> 0 WHERE p.state = 'staged') = ${this.staged.length}`,
      ),
      sql`UPDATE packs SET state = 'live', log = s.value ->> 1 FROM ${staged} s WHERE packs.id = s.value ->> 0`,
      ...eachInPieces(this.blocks).map(
        (blocks) => sql`INSERT INTO blocks (log, start, length, live, id, pack, at, size)
          SELECT l.id, (value ->> 1) + l.length * ${atEnd}, value ->> 2, value ->> 3, value ->> 4, value ->> 5, value ->> 6, value ->> 7
          FROM ${blocks} JOIN logs l ON l.id = value ->> 0`,
      ),
    ];
  }

  /** Hands the packs to the sweep sooner than it would take them. Harmless if they were committed after all. */
  abandon(): void {
    const { context, staged } = this;
    if (staged.length === 0) return;
    context.defer("abandon", () =>
      context.db.writeRepeatable([
        sql`UPDATE packs SET state = 'garbage', since = ${context.now()}
          WHERE id IN (SELECT value ->> 0 FROM ${each(staged)}) AND state = 'staged'`,
      ]),
    );
  }
}

/** Runs work that fills a writer and commits it, and abandons the packs if that fails. */
export async function withPackWriter<Result>(
  context: Context,
  owner: number,
  work: (packs: PackWriter) => Promise<Result>,
): Promise<Result> {
  const packs = new PackWriter(context, owner);
  try {
    return await work(packs);
  } catch (error) {
    packs.abandon();
    throw error;
  }
}
