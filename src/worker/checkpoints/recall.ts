/*
 * A write normally takes two D1 calls: a lookup, and a batch. But most writes follow one that the same isolate served
 * a moment ago. Then the lookup's rows are recalled from `recent-sessions.ts`, and the batch is the only call.
 *
 * Such a write is planned as if the database held just what is remembered. That may be wrong in any way, and the token
 * may have been revoked. Why it is safe all the same:
 *
 * 1. The planning can reach neither D1 nor R2, and no refusal of its own reaches the caller. Either sends the write to
 *    the lookup, which checks the token and gives the true answer.
 * 2. The batch has every guard that closes a race with a lookup, and these hold however old the rows are. What is not
 *    remembered but exists, such as a key or a label, aborts it by a unique index.
 * 3. A lookup is trusted on a few more things, because it is only a moment old. Here they get guards too.
 */
import { ApiError } from "../../protocol/errors.js";
import { KIB } from "../../protocol/limits.js";
import type { Source } from "../../protocol/save.js";
import type { Access } from "../auth/access.js";
import type { Authenticator } from "../auth/authenticator.js";
import { isLiveWithSameLineage } from "../auth/open-session.js";
import { guardHead, headId } from "../model/heads.js";
import type { StoredPart } from "../model/stored-parts.js";
import { retryOnConflict } from "../platform/conflicts.js";
import type { Context } from "../platform/context.js";
import { Database, type Rows, WriteConflict } from "../platform/database.js";
import { guard } from "../platform/guards.js";
import { jsonList } from "../platform/json-rows.js";
import { MINUTE } from "../platform/platform.js";
import { type Sql, sql } from "../platform/sql.js";
import { BACKLOGGED } from "../storage/log-targets.js";
import { lengthOf } from "../storage/recipes.js";
import { attachmentQueries } from "./plan-attachments.js";
import {
  findRecent,
  forgetRecent,
  type RecentCheckpoint,
  type RecentSession,
  type Written,
} from "./recent-sessions.js";
import type { BaseRow, Lookup, Save, WriteLookup } from "./save-lookup.js";
import { isStored, type SourceQueries, type SourceRequest } from "./sources.js";

/** More new bytes would go to R2, which needs a checked token. */
const MAX_BYTES = 64 * KIB;
/** Once a save that names no parent has lost a race, such saves look up for this long. A lost race costs a third call. */
const PAUSE_AFTER_RACE = MINUTE;

/** What one attempt at a write is planned from. */
export interface Basis<Found> {
  access: Access;
  rows: Found;
  /** The context for all work before the batch. */
  planning: Context;
  /** They go first in the batch. */
  guards: Sql[];
  /** True if an earlier attempt was planned from memory, and a guard aborted it. */
  raced: boolean;
}

type Recalled<Found> = Pick<Basis<Found>, "rows" | "guards">;

export interface Ways<Found> {
  /** Gives undefined if too little is remembered. */
  recall(recent: RecentSession): Recalled<Found> | undefined;
  lookUp(attempt: number): Promise<{ access: Access; rows: Found }>;
}

/** It is no `ApiError`, because a planner may take one of those for an unreadable base, and go on without it. */
class NeedsLookup extends Error {}

/** Every use of R2 begins with a D1 call, so refusing those keeps the planning from both. */
class UnreachableDatabase extends Database {
  protected override send(): never {
    throw new NeedsLookup();
  }
}

/**
 * Runs a write until no guard aborts it, as `retryOnConflict` does. Its first attempt is planned from memory, if it can
 * be. `write` must be able to recognise its own earlier commit.
 */
export function writeToSession<Found, Result>(
  context: Context,
  authenticator: Authenticator,
  { session, contents }: { session: string; contents: Map<string, Uint8Array> },
  ways: Ways<Found>,
  write: (basis: Basis<Found>) => Promise<Result>,
): Promise<Result> {
  let raced = false;
  const fromMemory = async (recent: RecentSession, { rows, guards }: Recalled<Found>): Promise<Result> => {
    const { access } = recent;
    const db = new UnreachableDatabase(context.db.connections, context.db.number);
    try {
      const allGuards = [authenticator.guardUnchanged(access), ...guardSession(recent), ...guards];
      const result = await write({ access, rows, planning: { ...context, db }, guards: allGuards, raced });
      authenticator.found = access;
      return result;
    } catch (error) {
      raced = error instanceof WriteConflict;
      if (raced) forgetRecent(context, authenticator, session);
      const isRefusal = error instanceof NeedsLookup || (error instanceof ApiError && error.code !== "UNAVAILABLE");
      throw isRefusal ? new WriteConflict(error) : error;
    }
  };
  return retryOnConflict(
    context,
    async (attempt) => {
      const mayRecall = attempt === 1 && lengthOf([...contents.values()]) <= MAX_BYTES;
      const recent = mayRecall ? findRecent(context, authenticator, session) : undefined;
      const recalled = recent && ways.recall(recent);
      if (recalled) return fromMemory(recent, recalled);
      return write({ ...(await ways.lookUp(attempt)), planning: context, guards: [], raced });
    },
    { retryDatabaseFaults: true },
  );
}

/** The token may use the session only where it lies now, and no save builds on a log that is known to be damaged. */
function guardSession({ session, checkpoints, attachments, logs }: RecentSession): Sql[] {
  const holders = [...checkpoints.flatMap(({ parts }) => [...parts.values()]), ...attachments];
  const ids = [...new Set([...holders.map(({ log }) => log), ...logs.map(({ id }) => id)])];
  return [
    guard("session-unmoved", isLiveWithSameLineage(session)),
    guard(
      "logs-sound",
      sql`NOT EXISTS (SELECT 1 FROM (${jsonList(ids)}) known CROSS JOIN logs l ON l.id = known.value
        WHERE l.damaged OR ${BACKLOGGED})`,
    ),
  ];
}

/** The rows that both a save and a request to attach look up. */
export function recallWrite(
  now: number,
  recent: RecentSession,
  written: Written,
  { sources = [] }: SourceRequest,
): Recalled<WriteLookup> | undefined {
  const { namespace, attachments, hasPieces } = written;
  const headLogs = new Set([...(headOf(recent, "")?.parts.values() ?? [])].map(({ log }) => log));
  // Pieces that copy from nothing stored go to the head's log that was written last, and only D1 knows which that is.
  if (hasPieces && headLogs.size !== 1 && !sources.some(isStored)) return undefined;
  const { expiredKeys } = attachmentQueries(now, sql`${recent.session.id}`, namespace, attachments);
  return {
    rows: {
      session: [recent.session],
      parentSession: [],
      expiredKeys: [],
      attached: recent.attachments.filter((attachment) => attachment.namespace === namespace),
      attachedCounts: [],
      sources: sources.flatMap((source, number) => recallSource(recent, namespace, source, number)),
      sourceChains: recent.chains,
      headLog: [...headLogs].map((id) => ({ id, backlogged: 0 })),
      logs: recent.logs,
    },
    guards: expiredKeys ? [guard("keys-unexpired", sql`NOT EXISTS (${expiredKeys})`)] : [],
  };
}

export function recallSave(
  now: number,
  recent: RecentSession,
  written: Written,
  save: Save,
): Recalled<Lookup> | undefined {
  const { request } = save;
  const { namespace } = written;
  const head = headOf(recent, namespace);
  const followsHead = request.parent === undefined && request.parentKey === undefined;
  const mayRace = followsHead && request.expectedHead === undefined && now - recent.racedAt < PAUSE_AFTER_RACE;
  // Labels are not remembered. Adding one again changes nothing, but a quota would be charged for it.
  const paysForLabels = request.labels && recent.access.account.quota_bytes !== null;
  const common = recallWrite(now, recent, written, request);
  if (!common || save.forkOf || mayRace || paysForLabels || (followsHead && !head)) return undefined;

  const isNamedParent = (checkpoint: RecentCheckpoint): boolean =>
    checkpoint.id === request.parent || (checkpoint.key === request.parentKey && checkpoint.namespace === namespace);
  const parent = followsHead ? head : recent.checkpoints.findLast(isNamedParent);
  const { id: session, lineage } = recent.session;
  const bases = Object.entries(request.parts ?? {}).flatMap(([name, input]): BaseRow[] => {
    const id = input?.delta?.base;
    const part = partOf(recent, id, name);
    return id && part ? [{ id, session, lineage, part: JSON.stringify(part) }] : [];
  });
  // The batch checks a parent that the request names, and an `expectedHead`. Otherwise it takes whichever head it finds.
  const needsHeadGuard = followsHead && request.expectedHead === undefined;
  const liveHead = headId(now, recent.access.owner, sql`${session}`, namespace);
  return {
    rows: {
      ...common.rows,
      earlierAttempt: [],
      labels: [],
      idempotency: [],
      head: head ? [head] : [],
      parent: parent ? [{ ...parent, session, parts: JSON.stringify([...parent.parts.values()]) }] : [],
      keyed: [],
      bases,
      versions: [],
      uploads: [],
    },
    guards: [...common.guards, ...(needsHeadGuard ? [guardHead(liveHead, head?.id ?? null)] : [])],
  };
}

function headOf({ checkpoints }: RecentSession, namespace: string): RecentCheckpoint | undefined {
  return checkpoints.findLast((checkpoint) => checkpoint.movedHead && checkpoint.namespace === namespace);
}

function partOf({ checkpoints }: RecentSession, checkpoint: string | undefined, name: string): StoredPart | undefined {
  return checkpoints.find(({ id }) => id === checkpoint)?.parts.get(name);
}

function recallSource(
  recent: RecentSession,
  namespace: string,
  source: Source,
  number: number,
): Rows<SourceQueries>["sources"] {
  const { id: session, lineage } = recent.session;
  if ("part" in source) {
    const part = partOf(recent, source.checkpoint, source.part);
    return part ? [{ ...part, number, session, lineage }] : [];
  }
  const attachment = recent.attachments.find(
    (one) =>
      one.namespace === (source.namespace ?? namespace) &&
      one.key === source.key &&
      one.name === source.attachment &&
      one.sha256 === source.sha256,
  );
  return attachment ? [{ ...attachment, number, session, lineage: null }] : [];
}
