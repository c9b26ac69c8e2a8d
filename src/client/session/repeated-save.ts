import type { Checkpoint } from "../../protocol/checkpoints.js";
import type { SaveRequest } from "../../protocol/save.js";
import { isCairnError } from "../base/errors.js";
import { sameValue } from "../base/same-value.js";
import type { Checkpoints } from "../routes/checkpoints.js";
import type { RequestOptions } from "../transport/http.js";
import type { SaveFields } from "./options.js";

/**
 * The checkpoint that an earlier save of the same values made under the caller's own key. Throws `error` if there is
 * none. The server replays only an identical request, but a handle's also depends on its head, its cache and its uploads.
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
