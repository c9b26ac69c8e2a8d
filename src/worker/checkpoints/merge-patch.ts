import { isJsonObject } from "../../protocol/values.js";
import { scanJson } from "../platform/json-scan.js";

/**
 * Applies a JSON merge patch (RFC 7396) to the bytes of a JSON value. What the patch does not touch keeps its bytes, so
 * long numbers keep their digits and the delta stays small.
 */
export function mergePatch(target: Uint8Array | undefined, patch: unknown, what: string): Uint8Array[] {
  const found = target ? scanJson(target, what, (path) => path.length === 1) : [];
  if (!isJsonObject(patch)) return [Buffer.from(JSON.stringify(patch))];
  const members = new Map(
    found.map(({ path, start, end }) => [path[0] as string, [(target as Uint8Array).subarray(start, end)]]),
  );
  for (const [key, value] of Object.entries(patch)) {
    if (value === null) members.delete(key);
    else members.set(key, mergePatch(isJsonObject(value) ? members.get(key)?.[0] : undefined, value, what));
  }
  const pieces = [...members].flatMap(([key, value], index) => [
    Buffer.from(`${index > 0 ? "," : ""}${JSON.stringify(key)}:`),
    ...value,
  ]);
  return [Buffer.from("{"), ...pieces, Buffer.from("}")];
}
