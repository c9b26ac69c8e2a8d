/*
 * What an isolate remembers of the sessions that it has lately written to, so that the next write need not look them
 * up: see `recall.ts`. All of it was read in a write's own batch. Any of it may be out of date, and may be lost at any time.
 */
import { KIB, LIMITS } from "../../protocol/limits.js";
import type { Access } from "../auth/access.js";
import type { Authenticator } from "../auth/authenticator.js";
import type { CheckpointRow } from "../model/checkpoints.js";
import { type SessionRef, sessionRef } from "../model/sessions.js";
import { ATTACHMENT_JSON, PARTS_OF, parseStoredParts, type StoredPart, WITH_REVISION } from "../model/stored-parts.js";
import type { Context } from "../platform/context.js";
import type { Rows } from "../platform/database.js";
import { type Sql, sql } from "../platform/sql.js";
import type { LabelledLog } from "../storage/log-targets.js";
import type { LogWrite } from "../storage/log-writes.js";
import { type ChainRow, chainsOf, MIN_ALLOWANCE, type RevisionRef, revisionKey } from "../storage/revisions.js";
import { IDLE_AFTER } from "../storage/write.js";
import { attachmentContentName, fromAttachments, type GivenAttachment } from "./plan-attachments.js";

const MAX_CHECKPOINTS = 16;
const MAX_ATTACHMENTS = 64;
/** Bounds the recipes that a write reads back, as `MAX_WEIGHT` in `sources.ts` does for those that it copies from. */
const MAX_WEIGHT = 32_768;
/** About what a row takes in memory, besides its text. */
const ROW_BYTES = 256;

export interface RecentCheckpoint extends Pick<CheckpointRow, "id" | "sequence" | "namespace" | "key"> {
  parts: Map<string, StoredPart>;
  movedHead: boolean;
}

export type RecentAttachment = StoredPart & { namespace: string; key: string };

export interface RecentSession {
  /** When it was last written to. */
  at: number;
  /** When a write that was planned from memory last lost a race, or 0. */
  racedAt: number;
  access: Access;
  session: SessionRef;
  /** The oldest comes first, here and in `attachments`. */
  checkpoints: RecentCheckpoint[];
  attachments: RecentAttachment[];
  logs: LabelledLog[];
  /** Whole chains of recipes, for some of those parts and attachments. The rows of one log are all of one epoch. */
  chains: ChainRow[];
}

/** What a write was about. */
export interface Written {
  session: string;
  namespace: string;
  /** The id of the checkpoint, if it is a save. */
  checkpoint?: string;
  attachments: GivenAttachment[];
  /** Only a writer that sends pieces is likely to need recipes next time. */
  hasPieces: boolean;
}

type QueriesToRemember = {
  sessionNow: Sql<SessionRef>;
  attachedNow: Sql<{ key: string; attachment: string }> | undefined;
  chainsNow: Sql<ChainRow> | undefined;
};

/** Each token has its own memory, so none is ever planned with what another was allowed. */
const keyOf = ({ tokenHash }: Authenticator, session: string): string => `${tokenHash}\n${session}`;

/** After `IDLE_AFTER` the sweep packs a session's logs, which would make a plan fail. */
export function findRecent(context: Context, authenticator: Authenticator, session: string): RecentSession | undefined {
  const recent = context.recentSessions.get(keyOf(authenticator, session)) as RecentSession | undefined;
  return recent && context.now() - recent.at < IDLE_AFTER ? recent : undefined;
}

export function forgetRecent(context: Context, authenticator: Authenticator, session: string): void {
  context.recentSessions.delete(keyOf(authenticator, session));
}

/** The queries that go last in a write's batch, for `remember`. */
export function queriesToRemember(owner: number, sessionId: number, written: Written): QueriesToRemember {
  const { session, namespace, checkpoint = null, hasPieces } = written;
  const attachments = written.attachments.slice(-MAX_ATTACHMENTS);
  const attached = sql`${fromAttachments(sql`${sessionId}`, namespace, attachments)} ${WITH_REVISION}`;
  const held = sql`SELECT p.log, p.revision, r.ranges FROM checkpoints c CROSS JOIN parts p ON ${PARTS_OF} ${WITH_REVISION}
      WHERE c.id = ${checkpoint}
    UNION ALL SELECT p.log, p.revision, r.ranges ${attached} WHERE r.sha256 IS NOT NULL`;
  const withinBudget = sql`SELECT log, revision FROM (
      SELECT log, revision, sum(ranges + ${MIN_ALLOWANCE}) OVER (ROWS UNBOUNDED PRECEDING) AS weight FROM (${held})
    ) WHERE weight <= ${MAX_WEIGHT}`;
  return {
    sessionNow: sessionRef(owner, session),
    attachedNow: attachments.length > 0 ? sql`SELECT p.key, ${ATTACHMENT_JSON} AS attachment ${attached}` : undefined,
    chainsNow: hasPieces ? chainsOf(owner, withinBudget) : undefined,
  };
}

/** What a committed write found and did, besides the rows of `queriesToRemember`. */
export interface Outcome {
  access: Access;
  raced: boolean;
  saved?: { row: CheckpointRow; movedHead: boolean };
  /** The labelled logs that it knew of. */
  logs: LabelledLog[];
  writes: readonly LogWrite[];
  /** True if a log is about to be packed or flattened, which raises its epoch. */
  logsWillChange: boolean;
}

/** Adds a committed write to what is remembered of its session. */
export function remember(
  context: Context,
  authenticator: Authenticator,
  written: Written,
  rows: Rows<QueriesToRemember>,
  { access, raced, saved, logs, writes, logsWillChange }: Outcome,
): void {
  const session = rows.sessionNow[0] as SessionRef;
  const found = findRecent(context, authenticator, written.session);
  const before = found?.session.id === session.id ? found : undefined;
  const checkpoints = [...(before?.checkpoints ?? []), ...(saved ? [recentCheckpoint(saved)] : [])]
    .sort((a, b) => a.sequence - b.sequence)
    .slice(-MAX_CHECKPOINTS);
  const attached = rows.attachedNow.map(
    ({ key, attachment }): RecentAttachment => ({ ...JSON.parse(attachment), key, namespace: written.namespace }),
  );
  const attachments = newestBy(
    [...(before?.attachments ?? []), ...attached],
    ({ namespace, key, name }) => `${namespace}\n${attachmentContentName(key, name)}`,
    MAX_ATTACHMENTS,
  );
  const created = writes.flatMap(({ log }) =>
    log.create ? { label: log.create.label, id: log.id, backlogged: 0 } : [],
  );
  const labelled = newestBy([...(before?.logs ?? []), ...logs, ...created], ({ label }) => label, LIMITS.parts);
  const holders = [...checkpoints.flatMap(({ parts }) => [...parts.values()]), ...attachments];
  // A write to a backlogged log goes to R2, so it could not be planned from memory.
  if ([...holders, ...labelled].some(({ backlogged }) => backlogged))
    return void forgetRecent(context, authenticator, written.session);
  const chains = logsWillChange ? [] : chainsFor(holders, before?.chains ?? [], rows.chainsNow);

  const at = context.now();
  const racedAt = raced ? at : (before?.racedAt ?? 0);
  const recent: RecentSession = { at, racedAt, access, session, checkpoints, attachments, logs: labelled, chains };
  context.recentSessions.set(keyOf(authenticator, written.session), recent, {
    size: bytesOf(recent, holders),
  });
}

function recentCheckpoint({ row, movedHead }: NonNullable<Outcome["saved"]>): RecentCheckpoint {
  const { id, sequence, namespace, key } = row;
  return { id, sequence, namespace, key, movedHead, parts: parseStoredParts(row.parts) };
}

/** The last `most` items, and of those with one name only the last. */
function newestBy<Item>(items: Item[], nameOf: (item: Item) => string, most: number): Item[] {
  return [...Map.groupBy(items.toReversed(), nameOf).values()]
    .slice(0, most)
    .map(([newest]) => newest as Item)
    .reverse();
}

/** The rows of the holders' chains. An old row is dropped if its log has a new epoch, since it may have been rewritten. */
function chainsFor(holders: RevisionRef[], old: ChainRow[], fresh: ChainRow[]): ChainRow[] {
  const epochs = new Map(fresh.map(({ log, epoch }) => [log, epoch]));
  const current = [...old.filter(({ log, epoch }) => (epochs.get(log) ?? epoch) === epoch), ...fresh];
  const unused = new Map(current.map((row) => [revisionKey({ log: row.log, revision: row.number }), row]));
  const used: ChainRow[] = [];
  for (const { log, revision } of holders) {
    for (let row = unused.get(revisionKey({ log, revision })); row; ) {
      used.push(row);
      unused.delete(revisionKey({ log, revision: row.number }));
      row = row.base === null ? undefined : unused.get(revisionKey({ log, revision: row.base }));
    }
  }
  return used;
}

/** About how much memory it takes. A character may take two bytes. */
function bytesOf({ session, checkpoints, attachments, logs, chains }: RecentSession, holders: StoredPart[]): number {
  const texts = [
    session.lineage,
    ...[...checkpoints, ...attachments].map(({ namespace, key }) => namespace + key),
    ...holders.map(({ name, contentType, version }) => name + contentType + version),
    ...logs.map(({ label }) => label),
  ];
  return (
    4 * KIB +
    texts.reduce((sum, text) => sum + ROW_BYTES + 2 * text.length, 0) +
    chains.reduce((sum, { recipe }) => sum + ROW_BYTES + recipe.length, 0)
  );
}
