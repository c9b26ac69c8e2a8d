import type { Role } from "../../protocol/checkpoints.js";
import type { Context } from "../platform/context.js";
import { type Sql, sql } from "../platform/sql.js";
import { EXPIRES_AT, isLive, WITH_POLICY } from "./expiry.js";
import { ROLE } from "./roles.js";
import { isBeyondMaxCount } from "./schedule.js";
import { LINEAGE } from "./sessions.js";
import { PARTS_JSON } from "./stored-parts.js";
import { CHECKPOINT_VARS } from "./vars.js";

/** A checkpoint as `CHECKPOINT_COLUMNS` selects it. `lineage` and `parts` are JSON. See `decodeFields` and `decodeVars`. */
export interface CheckpointRow {
  id: string;
  owner: number;
  session: number;
  session_name: string;
  lineage: string;
  sequence: number;
  namespace: string;
  key: string | null;
  parent: string | null;
  parent_sequence: number | null;
  /** 0, `PINNED` or `HELD`. */
  pinned: number;
  role: Role | null;
  caller: string | null;
  as_of: string | null;
  replay_of: string | null;
  lease_version: number | null;
  ttl_seconds: number | null;
  restore_count: number;
  created_by: string;
  created_at: number;
  updated_at: number | null;
  born_at: number;
  expires_at: number;
  beyond_max_count?: number;
  fields: string;
  vars: string;
  parts: string;
}

export const CHECKPOINT_COLUMNS = sql`c.id, c.owner, c.session, s.name AS session_name, ${LINEAGE} AS lineage, c.sequence, c.namespace, c.key,
  c.parent, c.parent_sequence, c.pinned, c.ttl_seconds, c.restore_count, c.created_by, c.created_at, c.updated_at, c.born_at,
  ${ROLE} AS role, c.caller, c.as_of, c.replay_of, c.lease ->> 'version' AS lease_version,
  ${EXPIRES_AT} AS expires_at, ${isBeyondMaxCount()} AS beyond_max_count,
  c.fields, ${CHECKPOINT_VARS} AS vars, ${PARTS_JSON} AS parts`;

/** The FROM and WHERE clauses that give the owner's live checkpoints `c` that meet a condition. */
export function fromLiveCheckpoints(now: number, owner: number, condition: Sql): Sql {
  return sql`FROM checkpoints c ${WITH_POLICY} WHERE (${condition}) AND +c.owner = ${owner} AND o.deleted_at IS NULL
    AND ${isLive(now)}`;
}

export function liveCheckpoints(context: Context, owner: number, condition: Sql): Sql<CheckpointRow> {
  return sql`SELECT ${CHECKPOINT_COLUMNS} ${fromLiveCheckpoints(context.now(), owner, condition)}`;
}

/** Selects a checkpoint that the same batch has just written, even if that write has made it expire. */
export function writtenCheckpoint(id: string): Sql<CheckpointRow> {
  return sql`SELECT ${CHECKPOINT_COLUMNS} FROM checkpoints c ${WITH_POLICY} WHERE c.id = ${id}`;
}
