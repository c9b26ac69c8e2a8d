import { createHash } from "node:crypto";
import { DIFF_LIMITS } from "../../protocol/diff.js";

export const NEWLINE = 10;
export const NOTHING: Buffer = Buffer.alloc(0);

/** `Buffer.compare` is fast but costly to call, so it compares this much at a time, and a loop finds the exact byte. */
const STRIDE = 4096;
/** How much an excerpt shows before the first difference. */
const LEAD_BYTES = 200;

/** How many bytes are equal from the start. */
export function commonStart(a: Buffer, b: Buffer): number {
  const most = Math.min(a.length, b.length);
  let n = 0;
  while (n + STRIDE <= most && a.compare(b, n, n + STRIDE, n, n + STRIDE) === 0) n += STRIDE;
  while (n < most && a[n] === b[n]) n++;
  return n;
}

export function commonEnd(a: Buffer, b: Buffer): number {
  const most = Math.min(a.length, b.length);
  const [x, y] = [a.length, b.length];
  let n = 0;
  while (n + STRIDE <= most && a.compare(b, y - n - STRIDE, y - n, x - n - STRIDE, x - n) === 0) n += STRIDE;
  while (n < most && a[x - n - 1] === b[y - n - 1]) n++;
  return n;
}

/**
 * A short string that is equal only for equal bytes. Under 64 bytes stand for themselves, so they never equal a hash's
 * 64 digits.
 */
export function fingerprint(bytes: Buffer): string {
  return bytes.length < 64 ? bytes.toString("latin1") : createHash("sha256").update(bytes).digest("hex");
}

export interface Excerpt {
  text: string;
  shortened?: true;
}

/** The bytes as text. If they are too long to show, only the stretch around their first difference from `other`. */
export function excerpt(bytes: Buffer, other: Buffer = NOTHING): Excerpt {
  const most = DIFF_LIMITS.excerptCharacters;
  if (bytes.length <= most) return { text: bytes.toString() };
  const startOfCharacter = (offset: number): number => {
    let at = offset;
    while (at > offset - 3 && at > 0 && (bytes[at] ?? 0) >> 6 === 2) at--;
    return at;
  };
  const difference = commonStart(bytes, other);
  const start = difference < most - LEAD_BYTES ? 0 : startOfCharacter(difference - LEAD_BYTES);
  const end = startOfCharacter(Math.min(bytes.length, start + most - 4));
  const text = `${start > 0 ? "…" : ""}${bytes.toString("utf8", start, end)}${end < bytes.length ? "…" : ""}`;
  return { text, shortened: true };
}
