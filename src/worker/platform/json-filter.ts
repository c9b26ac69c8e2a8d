import { ApiError } from "../../protocol/errors.js";
import { LIMITS } from "../../protocol/limits.js";
import { isJsonObject } from "../../protocol/values.js";

/**
 * Returns a test of whether a value contains `filter`, as PostgreSQL's `@>` does: an object must have the wanted keys,
 * an array the wanted items, and anything else must be equal. Each wanted item is tried against each item of an array,
 * which can be slow. So the test counts its comparisons over all its calls and throws at the limit: make one for each
 * page.
 */
export function containing(filter: unknown): (value: unknown) => boolean {
  let comparisons = 0;
  return (root) => {
    const contains = (value: unknown, wanted: unknown): boolean => {
      if (++comparisons > LIMITS.filterComparisons) throw tooCostly();
      if (Array.isArray(wanted)) {
        return Array.isArray(value) && wanted.every((item) => value.some((candidate) => contains(candidate, item)));
      }
      if (!isJsonObject(wanted)) return isSameScalar(value, wanted);
      if (!isJsonObject(value)) return false;
      for (const key in wanted) if (!Object.hasOwn(value, key) || !contains(value[key], wanted[key])) return false;
      return true;
    };
    return contains(root, filter);
  };
}

function tooCostly(): ApiError {
  const message = `The parameter "metadata" needs more than the limit of ${LIMITS.filterComparisons} comparisons for one page`;
  return new ApiError("BAD_REQUEST", message, { hint: "Put fewer items in its arrays, or give a lower limit." });
}

function isSameScalar(value: unknown, wanted: unknown): boolean {
  if (Array.isArray(value) || isJsonObject(value)) return false;
  if (typeof value !== "object" && typeof wanted !== "object") return value === wanted;
  if (typeof value === "string" || typeof wanted === "string") return value === wanted;
  const [have, want] = [JSON.stringify(value), JSON.stringify(wanted)];
  // 1.0 is 1, but two long integers that share a double are not the same.
  return have === want || (Number(have) === Number(want) && Math.abs(Number(have)) <= Number.MAX_SAFE_INTEGER);
}

/**
 * Substrings that occur in the JSON of every value that contains `wanted`. SQL rules out most rows with them, before
 * the exact test.
 */
export function requiredSubstrings(wanted: unknown): string[] {
  if (Array.isArray(wanted)) return wanted.flatMap(requiredSubstrings);
  if (!isJsonObject(wanted)) return typeof wanted === "string" ? [JSON.stringify(wanted)] : [];
  return Object.entries(wanted).flatMap(([key, item]) => {
    const exact = typeof item === "string" || typeof item === "boolean";
    return exact
      ? [`${JSON.stringify(key)}:${JSON.stringify(item)}`]
      : [`${JSON.stringify(key)}:`, ...requiredSubstrings(item)];
  });
}
