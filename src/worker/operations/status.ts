import type { KeyStatus, Status } from "../../protocol/status.js";
import { publicOwnerId } from "../owners/owners.js";
import type { Context } from "../platform/context.js";
import { isoTime, SECOND } from "../platform/platform.js";
import { sql } from "../platform/sql.js";

const DAMAGED_OWNERS = 100;

/** What lies under one key id, in one state: that of a pack, or "tail". */
interface Holding {
  key_id: string;
  state: string;
  count: number;
  bytes: number;
  newest: number;
}

/** One consistent view of the deployment. It counts packs and tails, so its cost grows with the store. */
export async function getStatus(context: Context): Promise<Status> {
  const now = context.now();
  const { graceSeconds } = context.settings;
  const grace = graceSeconds * SECOND;
  const { store, pending, waiting, holdings, damaged } = await context.db.read({
    store: sql<{ last_sweep: string | null; tails_deleted_at: string }>`SELECT last_sweep, tails_deleted_at FROM store`,
    pending: sql<Status["pendingDeletions"]>`SELECT
      (SELECT count(*) FROM owners WHERE deleted_at IS NOT NULL) AS owners,
      (SELECT count(*) FROM sessions WHERE state = 'deleted') AS sessions,
      (SELECT count(*) FROM revisions WHERE dead = 1) AS revisions,
      (SELECT count(*) FROM logs WHERE scrub_at IS NOT NULL) AS logs`,
    // A scrub_at of 0 means "at once", and is no time.
    waiting: sql<Record<string, number | null>>`SELECT
      (SELECT min(due_at) FROM sessions WHERE due_at IS NOT NULL) AS expiry,
      (SELECT min(removed_at) FROM sessions WHERE state = 'deleted') AS session,
      (SELECT min(deleted_at) FROM owners WHERE deleted_at IS NOT NULL) AS owner,
      (SELECT min(expires_at) FROM uploads WHERE expires_at > 0) AS upload,
      (SELECT min(pack_at) FROM logs WHERE pack_at IS NOT NULL) AS pack,
      (SELECT min(scrub_at) FROM logs WHERE scrub_at > 0) AS scrub,
      (SELECT min(since) + ${grace} FROM packs WHERE log IS NULL AND state = 'garbage') AS garbage`,
    holdings: sql<Holding>`
      SELECT key_id, state, count(*) AS count, sum(size) AS bytes, max(since) AS newest FROM packs GROUP BY +key_id, +state
      UNION ALL SELECT key_id, 'tail', count(*), 0, 0 FROM tails GROUP BY key_id`,
    damaged: sql<{ owner: number; logs: number }>`SELECT owner, sum(count(*)) OVER () AS logs
      FROM logs INDEXED BY logs_damaged WHERE damaged = 1 GROUP BY owner LIMIT ${DAMAGED_OWNERS}`,
  });
  const [overdue] = Object.entries(waiting[0] ?? {})
    .flatMap(([kind, since]) => (since !== null && since <= now ? [{ kind, since }] : []))
    .sort((a, b) => a.since - b.since);
  const garbage = holdings.filter((holding) => holding.state === "garbage");
  const tailsDeletedAt = new Map<string, number>(Object.entries(JSON.parse(store[0]?.tails_deleted_at ?? "{}")));
  const keyIds = new Set([
    ...context.settings.keys.keys(),
    ...holdings.map((holding) => holding.key_id),
    ...[...tailsDeletedAt].flatMap(([id, at]) => (at + grace > now ? [id] : [])),
  ]);
  return {
    lastSweep: JSON.parse(store[0]?.last_sweep ?? "null"),
    oldestOverdue: overdue ? { kind: overdue.kind, since: isoTime(overdue.since) } : null,
    pendingDeletions: pending[0] as Status["pendingDeletions"],
    garbage: {
      objects: total(garbage),
      bytes: garbage.reduce((bytes, holding) => bytes + holding.bytes, 0),
      goneAt: garbage.length > 0 ? isoTime(Math.max(...garbage.map((holding) => holding.newest)) + grace) : null,
    },
    damage: { logs: damaged[0]?.logs ?? 0, owners: damaged.map(({ owner }) => publicOwnerId(owner)) },
    keys: [...keyIds].map((id) => keyStatus(context, id, holdings, tailsDeletedAt.get(id))),
    databaseBytes: context.db.bytes,
    graceSeconds,
  };
}

const total = (holdings: Holding[]): number => holdings.reduce((count, holding) => count + holding.count, 0);

/** A key is needed for as long as a database rewound within the grace period could name something under it. */
function keyStatus(context: Context, id: string, holdings: Holding[], tailDeletedAt: number | undefined): KeyStatus {
  const { keys, writeKey, graceSeconds } = context.settings;
  const held = holdings.filter((holding) => holding.key_id === id);
  const { live = [], tail = [], staged = [], garbage = [] } = Object.groupBy(held, (holding) => holding.state);
  const inUse = id === writeKey || total([...live, ...tail, ...staged]) > 0;
  const freeAt = Math.max(tailDeletedAt ?? -Infinity, garbage[0]?.newest ?? -Infinity) + graceSeconds * SECOND;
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
