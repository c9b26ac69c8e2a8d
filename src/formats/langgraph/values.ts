import { tryParseJson } from "../text/json-values.js";
import { BOXED_JSON } from "./parts.js";

/**
 * A value that a graph's serialiser wrote, as plain data. Nothing in it is revived or run. It is undefined if only that
 * serialiser can read it, as with one that encrypts.
 */
export function decodeValue(type: string | undefined, bytes: Uint8Array): unknown {
  if (type === "null") return null;
  return type === "json" || type === BOXED_JSON ? tryParseJson(new TextDecoder().decode(bytes)) : undefined;
}
