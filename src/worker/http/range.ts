import { ApiError } from "../../protocol/errors.js";

/**
 * The one range that a Range header asks for. Its length is 0 if it lies past the end. Undefined means "send
 * everything", which HTTP allows as the answer to several ranges or to a unit other than bytes.
 */
export function parseRange(header: string | null, size: number): { start: number; length: number } | undefined {
  if (header === null || !/^\s*bytes\s*=[^,]*$/i.test(header)) return undefined;
  const [, first = "", last = ""] = /^\s*bytes\s*=\s*(\d*)\s*-\s*(\d*)\s*$/i.exec(header) ?? [];
  if ((first === "" && last === "") || (first !== "" && last !== "" && Number(last) < Number(first))) {
    throw new ApiError("BAD_REQUEST", "The Range header must be bytes=FIRST-LAST, bytes=FIRST- or bytes=-COUNT");
  }
  if (first === "" && size === 0) return undefined;
  const start = first === "" ? Math.max(0, size - Number(last)) : Number(first);
  const end = first === "" || last === "" ? size : Math.min(size, Number(last) + 1);
  return { start, length: Math.max(0, end - start) };
}
