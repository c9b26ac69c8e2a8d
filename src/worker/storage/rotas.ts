/*
 * The sweep verifies stored bytes on two rotas. Each goes round its logs a stretch at a time, and keeps its place in
 * `store.rotas`. Two sweeps at once may verify the same stretch, which does no harm.
 */
import type { Context } from "../platform/context.js";
import { DAY, MINUTE } from "../platform/platform.js";
import { type Sql, sql } from "../platform/sql.js";
import { type BlockPlace, verifyStretch } from "./verify-stretch.js";

/** `interval` is the least time from the start of one round to the start of the next. */
export const ROTAS = {
  // Saves build on the logs that are being written. Such a log has `pack_at` set until it has been idle for five
  // minutes, so a round that starts every four meets it.
  written: { interval: 4 * MINUTE, logs: sql`SELECT id FROM logs INDEXED BY logs_to_pack WHERE pack_at IS NOT NULL` },
  all: { interval: DAY, logs: sql`SELECT id FROM logs` },
} satisfies Record<string, { interval: number; logs: Sql }>;
export type RotaName = keyof typeof ROTAS;

/** A rota's present round, or its last. */
export interface Round {
  startedAt: number;
  /** Null once the round has ended. */
  next: BlockPlace | null;
  bytes: number;
  /** When the last whole round ended. */
  lastEndedAt: number | null;
}
export type Rounds = Partial<Record<RotaName, Round>>;

export async function readRounds(context: Context): Promise<Rounds> {
  return JSON.parse((await context.db.first(sql<{ rotas: string }>`SELECT rotas FROM store`))?.rotas ?? "{}");
}

/**
 * Verifies a rota's next stretch, if a round is under way or due, and marks the logs that are damaged. The rota moves
 * on even if some packs could not be read, so that one such pack cannot keep all later ones from being verified.
 */
export async function advanceRota(
  context: Context,
  name: RotaName,
  last: Round | undefined,
  startNow: boolean,
): Promise<{ damagedOwners: number[]; failures: unknown[] }> {
  const now = context.now();
  const { interval, logs } = ROTAS[name];
  if (last && !last.next && !startNow && now < last.startedAt + interval) return { damagedOwners: [], failures: [] };
  const { startedAt, bytes } = last?.next ? last : { startedAt: now, bytes: 0 };
  const stretch = await verifyStretch(context, logs, last?.next ?? { log: 0, start: 0 });
  const round: Round = {
    startedAt,
    next: stretch.next,
    bytes: bytes + stretch.bytes,
    lastEndedAt: stretch.next ? (last?.lastEndedAt ?? null) : context.now(),
  };
  const { damaged } = await context.db.writeRepeatable(
    [sql`UPDATE store SET rotas = json_set(rotas, ${`$.${name}`}, json(${JSON.stringify(round)}))`],
    { damaged: stretch.markDamaged },
  );
  return { damagedOwners: damaged.map(({ owner }) => owner), failures: stretch.failures };
}
