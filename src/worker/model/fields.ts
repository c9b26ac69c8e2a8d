/*
 * The `fields` column holds a JSON object. With encryption on, the fields that nothing searches on are left out of it,
 * and follow on a second line as one encrypted object.
 */
import type { CheckpointFields } from "../../protocol/checkpoints.js";
import type { Context } from "../platform/context.js";
import { parseExact } from "../platform/json.js";
import type { CheckpointRow } from "./checkpoints.js";
import { decryptText, encryptText } from "./encrypted-text.js";

export type StoredFields = Omit<CheckpointFields, "vars">;

export function encodeFields(context: Context, owner: number, fields: StoredFields): string {
  const { name, notes, tags, step, traceId, stateVersion, messageId, metadata, volumes } = fields;
  const searched = { name, tags: tags && [...new Set(tags)], step, traceId, stateVersion, messageId, metadata };
  const unsearched = withoutEmpty({ notes, volumes });
  if (context.settings.writeKey === "" || unsearched === "{}") return withoutEmpty({ ...searched, notes, volumes });
  return `${withoutEmpty(searched)}\n${encryptText(context, owner, unsearched)}`;
}

/** Empty fields are left out, because every checkpoint stores this text. */
function withoutEmpty(fields: Record<string, unknown>): string {
  const given = Object.entries(fields).filter(
    ([, value]) => value != null && (typeof value !== "object" || Object.keys(value).length > 0),
  );
  return JSON.stringify(Object.fromEntries(given));
}

/** The fields that are never encrypted, and so need no key. */
export function searchedFields(row: Pick<CheckpointRow, "fields">): Omit<StoredFields, "notes" | "volumes"> {
  return parseExact(row.fields.split("\n", 1)[0] as string) as StoredFields;
}

export function decodeFields(context: Context, row: Pick<CheckpointRow, "owner" | "fields">): StoredFields {
  const [, encrypted = "{}"] = row.fields.split("\n");
  return { ...searchedFields(row), ...(parseExact(decryptText(context, row.owner, encrypted)) as StoredFields) };
}
