/* Finds the stored parts and attachments that a request's `pieces` copy from. */
import { ApiError } from "../../protocol/errors.js";
import { LIMITS } from "../../protocol/limits.js";
import type { Source } from "../../protocol/save.js";
import { type Access, tokenCovers } from "../auth/access.js";
import { isLive, WITH_POLICY } from "../model/expiry.js";
import { isHead } from "../model/heads.js";
import { LINEAGE } from "../model/sessions.js";
import { ATTACHMENTS_OF, PARTS_OF, WITH_REVISION } from "../model/stored-parts.js";
import type { Context } from "../platform/context.js";
import { type Rows, WriteConflict } from "../platform/database.js";
import { guard } from "../platform/guards.js";
import { jsonRows } from "../platform/json-rows.js";
import { type Sql, sql } from "../platform/sql.js";
import { Damage } from "../storage/blocks.js";
import { BACKLOGGED } from "../storage/log-targets.js";
import { markDamaged } from "../storage/logs.js";
import {
  type ChainRow,
  chainsOf,
  composeChains,
  type FlatRevision,
  MIN_ALLOWANCE,
  type RevisionRef,
  revisionKey,
} from "../storage/revisions.js";

/** Bounds the recipes that one request loads: each source counts its ranges, and the longest chain that it may have. */
const MAX_WEIGHT = 8 * LIMITS.partRanges;

/** The fields of a save, or of a request to attach, that say where its sources are. */
export interface SourceRequest {
  namespace?: string;
  sources?: Source[];
}

interface SourceRow extends RevisionRef {
  /** Its place in the request's `sources`. */
  number: number;
  session: number;
  /** Null for an attachment, which is always of the request's own session. */
  lineage: string | null;
  size: number;
  /** "" if none is known. */
  sha256: string;
  ranges: number;
  backlogged: number;
}

export type StoredSource = SourceRow & { flatRevision: FlatRevision };

export type SourceQueries = {
  sources: Sql<SourceRow> | undefined;
  sourceChains: Sql<ChainRow> | undefined;
  /** Of the logs that the session's head lies in, the one that was written last. */
  headLog: Sql<{ id: number; backlogged: number }> | undefined;
};

/** False for a part or an attachment of the same request. */
export function isStored(source: Source): boolean {
  return "part" in source ? source.checkpoint !== undefined : source.sha256 !== undefined;
}

/** The queries for a request's lookup. `session` gives the id of its session. */
export function sourceQueries(
  now: number,
  owner: number,
  session: Sql,
  request: SourceRequest,
  hasPieces: boolean,
): SourceQueries {
  const sources = hasPieces && request.sources?.some(isStored) ? liveSources(now, owner, session, request) : undefined;
  const withinBudget = sql`SELECT log, revision FROM (
      SELECT log, revision, sum(ranges + ${MIN_ALLOWANCE}) OVER (ORDER BY number) AS weight FROM (${sources ?? null})
    ) WHERE weight <= ${MAX_WEIGHT}`;
  return {
    sources,
    sourceChains: sources && chainsOf(owner, withinBudget),
    headLog: hasPieces
      ? sql`SELECT l.id, ${BACKLOGGED} AS backlogged FROM checkpoints c CROSS JOIN parts p ON ${PARTS_OF}
          CROSS JOIN logs l ON l.id = p.log AND NOT l.damaged
          WHERE ${isHead(session, "")} ORDER BY l.written_at DESC LIMIT 1`
      : undefined,
  };
}

/** A row for each stored source that is live and undamaged. An attachment is live unless its checkpoint has expired. */
function liveSources(now: number, owner: number, session: Sql, request: SourceRequest): Sql<SourceRow> {
  const stored = (request.sources ?? []).map((source, number) => ({ ...source, number })).filter(isStored);
  const parts = stored.flatMap((source) => ("part" in source ? { ...source, checkpoint: source.checkpoint } : []));
  const attachments = stored.flatMap((source) =>
    "part" in source
      ? []
      : { ...source, namespace: source.namespace ?? request.namespace ?? "", sha256: source.sha256 },
  );
  const columns = sql`wanted.number, p.session, p.log, p.revision, r.size, lower(hex(r.sha256)) AS sha256, r.ranges,
    ${BACKLOGGED} AS backlogged`;
  return sql`SELECT ${columns}, ${LINEAGE} AS lineage
    FROM (${jsonRows(["number", "checkpoint", "part"], parts)}) wanted
    CROSS JOIN checkpoints c ON c.id = wanted.checkpoint ${WITH_POLICY}
    CROSS JOIN parts p ON ${PARTS_OF} AND p.name = wanted.part ${WITH_REVISION}
    WHERE +c.owner = ${owner} AND ${isLive(now)} AND NOT l.damaged
    UNION ALL
    SELECT ${columns}, NULL AS lineage
    FROM (${jsonRows(["number", "namespace", "key", "attachment", "sha256"], attachments)}) wanted
    CROSS JOIN attachments p INDEXED BY attachments_by_key
      ON p.session = ${session} AND p.key = wanted.key AND p.namespace = wanted.namespace AND p.name = wanted.attachment
    ${WITH_REVISION}
    WHERE r.sha256 = unhex(wanted.sha256) AND NOT l.damaged
      AND NOT EXISTS (SELECT 1 FROM checkpoints c ${WITH_POLICY} WHERE ${ATTACHMENTS_OF} AND NOT (${isLive(now)}))`;
}

/**
 * The request's stored sources by their numbers, each with its flat form. It throws `BASE_GONE` if any is gone, and
 * gives the same answer for one that the token may not read. A token needs no scope to build on its own session.
 */
export async function storedSources(
  context: Context,
  access: Access,
  session: number,
  { sources = [] }: SourceRequest,
  rows: Rows<SourceQueries>,
): Promise<Map<number, StoredSource>> {
  const readable = rows.sources.filter(
    (row) => row.session === session || (access.scopes.includes("read") && tokenCovers(access, row.lineage ?? [])),
  );
  const found = new Set(readable.map((row) => row.number));
  const missing = sources.flatMap((source, number) => (isStored(source) && !found.has(number) ? number : []));
  if (missing.length > 0) throw sourcesGone(missing, "is not a live, undamaged part or attachment");

  let flatRevisions: Map<string, FlatRevision>;
  try {
    flatRevisions = composeChains(rows.sourceChains, readable);
  } catch (error) {
    if (!(error instanceof Damage)) throw error;
    await markDamaged(context, [error.log]);
    throw new WriteConflict(error);
  }
  const overBudget = readable.filter((row) => !flatRevisions.has(revisionKey(row))).map((row) => row.number);
  if (overBudget.length > 0) throw sourcesGone(overBudget, "lies in too many ranges, with those before it");
  return new Map(
    readable.map((row) => [row.number, { ...row, flatRevision: flatRevisions.get(revisionKey(row)) as FlatRevision }]),
  );
}

export function sourcesGone(numbers: number[], why: string): ApiError {
  return new ApiError("BASE_GONE", `Source ${numbers[0]} ${why}`, {
    hint: "Send the bytes themselves in place of the pieces that copy from it.",
    details: { parts: [], sources: numbers },
  });
}

/**
 * Aborts a batch unless every source still holds the revision that was looked up. It does for sources what the guard
 * `bases-live` in `save-batch.ts` does for bases, and must come before the batch replaces any attachment.
 */
export function guardSources(
  now: number,
  owner: number,
  session: number,
  request: SourceRequest,
  seen: readonly SourceRow[],
): Sql {
  const [live, expected] = [
    liveSources(now, owner, sql`${session}`, request),
    jsonRows(["number", "log", "revision"], seen),
  ];
  return guard("sources-live", sql`NOT EXISTS (${expected} EXCEPT SELECT number, log, revision FROM (${live}))`);
}
