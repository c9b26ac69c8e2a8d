import type { KeyStatus, RotaStatus, Status } from "../../protocol/status.js";
import type { TextRound } from "../model/reencrypt-text.js";
import { isUnderWay } from "../moves/record.js";
import { MOVES_UNDER_WAY } from "../moves/resume.js";
import { publicOwnerId } from "../owners/owners.js";
import type { Context } from "../platform/context.js";
import { ID_LIMIT } from "../platform/ids.js";
import { isoTime, SECOND } from "../platform/platform.js";
import { isFull } from "../platform/room.js";
import { sql } from "../platform/sql.js";
import { deadRevisions } from "../storage/dead-revisions.js";
import type { Round, Rounds } from "../storage/rotas.js";
import { bucketStatus } from "./bucket.js";
import { growthOf } from "./growth.js";

export const DAMAGED_OWNERS = 100;

/** Totals of the packs or tails that have one key id and one state. The state is a pack's, or "tail". */
interface KeyTotals {
  key_id: string;
  state: string;
  count: number;
  bytes: number;
  newest: number;
}

/** One consistent view of one database, as if it were the only one. It counts packs and tails, so its cost grows with the store. */
export async function statusOfDatabase(context: Context): Promise<Status> {
  const now = context.now();
  const { graceSeconds } = context.settings;
  const grace = graceSeconds * SECOND;
  const { store, pending, waiting, keyTotals, damaged, moves } = await context.db.read({
    store: sql<{
      last_sweep: string | null;
      tails_deleted_at: string;
      rotas: string;
      retention_seconds: number;
      text_round: string | null;
      sizes: string | null;
      owners: number;
    }>`
      SELECT last_sweep, tails_deleted_at, rotas, retention_seconds, text_round, sizes,
        (SELECT count(*) FROM owners WHERE deleted_at IS NULL) AS owners FROM store`,
    moves: MOVES_UNDER_WAY,
    pending: sql<Status["pendingDeletions"]>`SELECT
      (SELECT count(*) FROM owners WHERE deleted_at IS NOT NULL) AS owners,
      (SELECT count(*) FROM sessions WHERE state = 'deleted') AS sessions,
      (SELECT count(*) FROM (${deadRevisions(sql`1`)})) AS revisions,
      (SELECT count(*) FROM logs WHERE scrub_at IS NOT NULL) AS logs`,
    // For each kind of the sweep's work, when its oldest item became due. A scrub_at of 0 means "at once" and is not a
    // time, so it is left out.
    waiting: sql<Record<string, number | null>>`SELECT
      (SELECT min(due_at) FROM sessions WHERE due_at IS NOT NULL) AS expiry,
      (SELECT min(removed_at) FROM sessions WHERE state = 'deleted') AS session,
      (SELECT min(deleted_at) FROM owners WHERE deleted_at IS NOT NULL) AS owner,
      (SELECT min(expires_at) FROM uploads WHERE expires_at > 0) AS upload,
      (SELECT min(pack_at) FROM logs WHERE pack_at IS NOT NULL) AS pack,
      (SELECT min(scrub_at) FROM logs WHERE scrub_at > 0) AS scrub,
      (SELECT min(since) + ${grace} FROM packs WHERE log IS NULL AND state = 'garbage') AS garbage`,
    keyTotals: sql<KeyTotals>`
      SELECT key_id, state, count(*) AS count, sum(size) AS bytes, max(since) AS newest FROM packs GROUP BY +key_id, +state
      UNION ALL SELECT key_id, 'tail', count(*), 0, 0 FROM tails GROUP BY key_id`,
    damaged: sql<{ owner: number; logs: number }>`SELECT owner, sum(count(*)) OVER () AS logs
      FROM logs INDEXED BY logs_damaged WHERE damaged = 1 GROUP BY owner LIMIT ${DAMAGED_OWNERS}`,
  });
  const [overdue] = Object.entries(waiting[0] ?? {})
    .flatMap(([kind, since]) => (since !== null && since <= now ? [{ kind, since }] : []))
    .sort((a, b) => a.since - b.since);
  const garbage = keyTotals.filter((totals) => totals.state === "garbage");
  const tailsDeletedAt = new Map<string, number>(Object.entries(JSON.parse(store[0]?.tails_deleted_at ?? "{}")));
  const textRound: TextRound | null = JSON.parse(store[0]?.text_round ?? "null");
  const keyIds = new Set([
    ...(textRound?.unreadable ?? []),
    ...context.settings.keys.keys(),
    ...keyTotals.map((totals) => totals.key_id),
    ...[...tailsDeletedAt].flatMap(([id, at]) => (at + grace > now ? [id] : [])),
  ]);
  const rounds: Rounds = JSON.parse(store[0]?.rotas ?? "{}");
  const lastSweep: Status["lastSweep"] = JSON.parse(store[0]?.last_sweep ?? "null");
  return {
    lastSweep,
    oldestOverdue: overdue ? { kind: overdue.kind, since: isoTime(overdue.since) } : null,
    pendingDeletions: pending[0] as Status["pendingDeletions"],
    garbage: {
      objects: total(garbage),
      bytes: garbage.reduce((bytes, totals) => bytes + totals.bytes, 0),
      goneAt: garbage.length > 0 ? isoTime(Math.max(...garbage.map((totals) => totals.newest)) + grace) : null,
    },
    damage: { logs: damaged[0]?.logs ?? 0, owners: damaged.map(({ owner }) => publicOwnerId(owner)) },
    verification: { written: rotaStatus(rounds.written), all: rotaStatus(rounds.all) },
    keys: [...keyIds].map((id) =>
      keyStatus(context, id, keyTotals, tailsDeletedAt.get(id), textLeftAt(context, id, textRound)),
    ),
    bucket: await bucketStatus(context),
    databaseBytes: context.db.bytes,
    databaseFull: isFull(context),
    databases: [
      {
        number: context.db.number,
        problem: null,
        owners: store[0]?.owners ?? 0,
        bytes: context.db.bytes,
        full: isFull(context),
        ...growthOf(context, store[0]?.sizes ?? null),
        lastSweptAt: lastSweep?.at ?? null,
        moves: moves.filter(isUnderWay).map(({ owner, state, other, started_at }) => ({
          owner: publicOwnerId(owner),
          state,
          other,
          startedAt: isoTime(started_at),
        })),
      },
    ],
    window: { seconds: store[0]?.retention_seconds ?? 0, settingSeconds: context.settings.retentionSeconds },
    graceSeconds,
  };
}

/** Logs are verified in the order of their ids. Those are random, so the next id says how much of the round is done. */
function rotaStatus(round: Round | undefined): RotaStatus {
  if (!round) return { startedAt: null, progress: 0, bytes: 0, lastEndedAt: null };
  const { startedAt, next, bytes, lastEndedAt } = round;
  return {
    startedAt: isoTime(startedAt),
    progress: next ? Math.floor((100 * next.log) / ID_LIMIT) / 100 : 1,
    bytes,
    lastEndedAt: lastEndedAt === null ? null : isoTime(lastEndedAt),
  };
}

const total = (keyTotals: KeyTotals[]): number => keyTotals.reduce((count, totals) => count + totals.count, 0);

/** When the last vars, notes or volumes under a key left D1, at the latest. Null if some may still be there. */
function textLeftAt(context: Context, id: string, round: TextRound | null): number | null {
  if (id === "") return -Infinity;
  return round?.keyIds[0] === context.settings.writeKey && !round.unreadable.includes(id) ? round.settledAt : null;
}

/**
 * Says whether an encryption key can be retired. D1 can be rewound by up to the grace period, which brings back rows
 * that need the key. So a key is needed until that long after the last pack, tail or text under it was removed.
 */
function keyStatus(
  context: Context,
  id: string,
  keyTotals: KeyTotals[],
  tailDeletedAt: number | undefined,
  textGoneAt: number | null,
): KeyStatus {
  const { keys, writeKey, graceSeconds } = context.settings;
  const underKey = keyTotals.filter((totals) => totals.key_id === id);
  const { live = [], tail = [], staged = [], garbage = [] } = Object.groupBy(underKey, (totals) => totals.state);
  const inUse = id === writeKey || textGoneAt === null || total([...live, ...tail, ...staged]) > 0;
  const freeAt =
    Math.max(textGoneAt ?? -Infinity, tailDeletedAt ?? -Infinity, garbage[0]?.newest ?? -Infinity) +
    graceSeconds * SECOND;
  const retirable = !inUse && freeAt <= context.now();
  return {
    id: id || null,
    state: id === writeKey ? "writing" : id === "" || keys.has(id) ? "reading" : "missing",
    packs: total(live),
    tails: total(tail),
    waitingPacks: total([...staged, ...garbage]),
    retirable,
    retirableAt: inUse || retirable ? null : isoTime(freeAt),
  };
}
