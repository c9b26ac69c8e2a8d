import type { Checkpoint } from "../../protocol/checkpoints.js";
import type { SaveRequest } from "../../protocol/save.js";
import { isCairnError } from "../base/errors.js";
import { sameValue } from "../base/same-value.js";
import type { Checkpoints } from "../routes/checkpoints.js";
import type { RequestOptions } from "../transport/http.js";
import type { SaveFields } from "./options.js";

/**
 * Handles an `IDEMPOTENCY_MISMATCH` for a key that the caller chose. If the earlier save under that key stored the same
 * values, returns its checkpoint. Otherwise throws `error`.
 *
 * The server replays only an identical request. But a handle can build different requests from the same values, because
 * its head, its cached bases and its upload ids differ, for instance in a restarted process.
 */
export async function findRepeatedSave(
  error: unknown,
  checkpoints: Checkpoints,
  { session, namespace = "", parts = {} }: SaveRequest,
  fields: SaveFields,
  options: RequestOptions,
): Promise<Checkpoint> {
  const sequence = isCairnError(error, "IDEMPOTENCY_MISMATCH") ? error.details.sequence : undefined;
  if (typeof sequence !== "number") throw error;
  const earlier = await checkpoints.list({ session, namespace, sequence }, options).first();
  if (!earlier) throw error;

  const [given, saved] = [new Map(Object.entries(parts)), new Map(Object.entries(earlier.parts))];
  const names = [...given.keys(), ...(fields.replace ? saved.keys() : [])];
  const sameParts = names.every((name) => {
    const [part, stored] = [given.get(name), saved.get(name)];
    return part ? part.sha256 === stored?.sha256 && part.contentType === stored?.contentType : !stored;
  });
  const sameFields = Object.entries(fields).every(
    ([name, value]) => !(name in earlier) || sameValue(value, Reflect.get(earlier, name)),
  );
  if (sameParts && sameFields) return earlier;
  throw error;
}
