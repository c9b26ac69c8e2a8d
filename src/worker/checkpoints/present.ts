import type { Checkpoint, Part } from "../../protocol/checkpoints.js";
import type { CheckpointRow } from "../model/checkpoints.js";
import { NEVER } from "../model/expiry.js";
import { decodeFields } from "../model/fields.js";
import { HELD, PINNED } from "../model/roles.js";
import { goesAt } from "../model/schedule.js";
import { parseStoredParts, type StoredPart } from "../model/stored-parts.js";
import { decodeVars } from "../model/vars.js";
import type { Context } from "../platform/context.js";
import { isoTime } from "../platform/platform.js";
import { sizeOf } from "../storage/recipes.js";

function presentPart({ size, contentType, sha256, version }: StoredPart): Part {
  return { size, contentType, ...(sha256 && { sha256 }), ...(version !== null && { version }) };
}

export function presentParts(held: Map<string, StoredPart>): Record<string, Part> {
  return Object.fromEntries([...held].map(([name, part]) => [name, presentPart(part)]));
}

/** Only the fields that are set, since most checkpoints have none. */
export function presentRole(
  row: Pick<CheckpointRow, "role" | "caller" | "as_of" | "replay_of">,
): Pick<Checkpoint, "role" | "caller" | "asOf" | "replayOf"> {
  return {
    ...(row.role && { role: row.role }),
    ...(row.caller && { caller: row.caller }),
    ...(row.as_of && { asOf: row.as_of }),
    ...(row.replay_of && { replayOf: row.replay_of }),
  };
}

export function presentCheckpoint(context: Context, row: CheckpointRow): Checkpoint {
  const fields = decodeFields(context, row);
  const parts = parseStoredParts(row.parts);
  const expiresAt = goesAt(context.now(), row);
  return {
    id: row.id,
    session: row.session_name,
    namespace: row.namespace,
    key: row.key,
    parent: row.parent,
    sequence: row.sequence,
    name: fields.name ?? null,
    notes: fields.notes ?? null,
    tags: fields.tags ?? [],
    step: fields.step ?? null,
    traceId: fields.traceId ?? null,
    stateVersion: fields.stateVersion ?? null,
    messageId: fields.messageId ?? null,
    metadata: fields.metadata ?? {},
    vars: decodeVars(context, row),
    volumes: fields.volumes ?? [],
    pinned: row.pinned === PINNED,
    ttlSeconds: row.ttl_seconds,
    createdAt: isoTime(row.created_at),
    updatedAt: isoTime(row.updated_at ?? row.created_at),
    expiresAt: expiresAt < NEVER ? isoTime(expiresAt) : null,
    createdBy: row.created_by,
    restoreCount: row.restore_count,
    ...presentRole(row),
    ...(row.pinned === HELD && { held: true }),
    ...(row.lease_version !== null && { leaseVersion: row.lease_version }),
    size: sizeOf([...parts.values()]),
    parts: presentParts(parts),
  };
}
