import type { CheckpointFields } from "../../protocol/checkpoints.js";
import { parseExact } from "../platform/json.js";
import type { CheckpointRow } from "./checkpoints.js";

/** What the `fields` column holds. */
export type StoredFields = Omit<CheckpointFields, "vars">;

/** The JSON for the `fields` column. Empty fields are left out, because every checkpoint stores this text. */
export function encodeFields({
  name,
  notes,
  tags,
  step,
  traceId,
  stateVersion,
  messageId,
  metadata,
  volumes,
}: StoredFields): string {
  const fields = {
    name,
    notes,
    tags: tags && [...new Set(tags)],
    step,
    traceId,
    stateVersion,
    messageId,
    metadata,
    volumes,
  };
  const given = Object.entries(fields).filter(
    ([, value]) => value != null && (typeof value !== "object" || Object.keys(value).length > 0),
  );
  return JSON.stringify(Object.fromEntries(given));
}

export function decodeFields(row: Pick<CheckpointRow, "fields">): StoredFields {
  return parseExact(row.fields) as StoredFields;
}
