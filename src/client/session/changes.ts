import { localError } from "../base/errors.js";
import type { HeldParts } from "../content/cache.js";
import type { PartContent } from "../content/content.js";
import { encodeValue } from "../content/values.js";

/** What a save does to each part, by name: it stores new content, or drops the part (null). */
export type Changes = Map<string, PartContent | null>;

/** Encodes the values given to `save`. An undefined value is left out, so the checkpoint keeps its parent's part. */
export function encodeParts(parts: object, contentTypes: Record<string, string> = {}, held?: HeldParts): Changes {
  if (typeof parts !== "object" || parts === null || Symbol.iterator in parts) {
    throw localError("BAD_REQUEST", "The parts must be an object of values by name, such as { state, history }");
  }
  const types = new Map(Object.entries(contentTypes));
  const changes: Changes = new Map();
  for (const [name, value] of Object.entries(parts)) {
    if (value === undefined) continue;
    changes.set(name, value === null ? null : encodeValue(name, value, held?.get(name)?.bytes, types.get(name)));
  }
  return changes;
}
