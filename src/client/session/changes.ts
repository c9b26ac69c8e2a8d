import { localError } from "../base/errors.js";
import type { HeldParts } from "../content/cache.js";
import type { PartContent } from "../content/content.js";
import { encodeValue } from "../content/values.js";
import { classOf } from "../json/built-ins.js";

/** What a save does to each part, by name: it stores new content, or drops the part (null). */
export type Changes = Map<string, PartContent | null>;

/** Encodes the values given to `save`. Null and undefined drop a part: keeping the parent's would load an old value. */
export function encodeParts(parts: object, contentTypes: Record<string, string> = {}, held?: HeldParts): Changes {
  if (typeof parts !== "object" || parts === null || Symbol.iterator in parts || hidesItsValues(parts)) {
    throw localError("BAD_REQUEST", "The parts must be an object of values by name, such as { state, history }");
  }
  const types = new Map(Object.entries(contentTypes));
  const changes: Changes = new Map();
  for (const [name, value] of Object.entries(parts)) {
    const drops = value === null || value === undefined;
    changes.set(name, drops ? null : encodeValue(name, value, held?.get(name)?.bytes, types.get(name)));
  }
  return changes;
}

/** True for an instance without fields, such as a promise or a `Date`. Saving it as the parts would store nothing. */
function hidesItsValues(parts: object): boolean {
  return (classOf(parts) ?? "Object") !== "Object" && Object.keys(parts).length === 0;
}
