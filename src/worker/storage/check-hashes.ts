import { createHash } from "node:crypto";
import { LIMITS, MIB } from "../../protocol/limits.js";
import type { Context } from "../platform/context.js";
import { sql } from "../platform/sql.js";
import { Damage } from "./blocks.js";
import type { Verdict } from "./check-revisions.js";
import { IS_DEAD } from "./dead-revisions.js";
import type { LogState } from "./logs.js";
import { readSlices, type Slice } from "./read.js";
import { lengthOf, type Recipe } from "./recipes.js";
import { loadFlatRevisions, revisionKey } from "./revisions.js";

/* A step takes revisions up to these limits, and always at least one. */
const REVISIONS_AT_ONCE = 250;
const RANGES_AT_ONCE = 2 * LIMITS.partRanges;
const BYTES_AT_ONCE = 32 * MIB;

type Row = { revision: number; size: number; sha256: string; rangesBefore: number };

/**
 * Reads a log's next revisions that have a SHA-256, and finds those whose bytes have another. A revision that only adds
 * to the one before it continues that one's hash, so a step reads a growing history once.
 */
export async function judgeHashes(context: Context, { id: log, owner }: LogState, after: number): Promise<Verdict> {
  const rows = await context.db.all(sql<Row>`
    SELECT *, sum(ranges) OVER (ORDER BY revision) - ranges AS rangesBefore FROM (
      SELECT number AS revision, size, ranges, lower(hex(sha256)) AS sha256 FROM revisions r
      WHERE log = ${log} AND number > ${after} AND sha256 IS NOT NULL AND NOT ${IS_DEAD}
      ORDER BY number LIMIT ${REVISIONS_AT_ONCE + 1})`);
  const page = rows.slice(0, REVISIONS_AT_ONCE).filter((row) => row.rangesBefore < RANGES_AT_ONCE);
  const flatRevisions = await loadFlatRevisions(
    context,
    owner,
    page.map(({ revision }) => ({ log, revision })),
  );

  const slices: (Slice & { sha256: string })[] = [];
  let previous: Recipe = [];
  let last = after;
  for (const { revision, size, sha256 } of page) {
    // The first revision is not counted, since it is read whole however little it added.
    if (lengthOf(slices.slice(1)) > BYTES_AT_ONCE) break;
    last = revision;
    const flat = flatRevisions.get(revisionKey({ log, revision }))?.flat;
    if (!flat) continue;
    const start = startsWith(flat, previous) ? lengthOf(previous) : 0;
    slices.push({ log, revision, start, length: size - start, sha256 });
    previous = flat;
  }

  const unreadable: Verdict["unreadable"] = new Map();
  const windows = readSlices(context, owner, slices, flatRevisions);
  let unhashed: Uint8Array = new Uint8Array();
  let hash = createHash("sha256");
  try {
    for (const { revision, start, length, sha256 } of slices) {
      if (start === 0) hash = createHash("sha256");
      for (let left = length; left > 0; ) {
        if (unhashed.length === 0) unhashed = (await windows.next()).value as Uint8Array;
        const piece = unhashed.subarray(0, left);
        hash.update(piece);
        left -= piece.length;
        unhashed = unhashed.subarray(piece.length);
      }
      if (hash.copy().digest("hex") !== sha256)
        unreadable.set(revision, new Damage(log, "the bytes do not have the SHA-256 that was saved with them"));
    }
  } finally {
    await windows.return();
  }
  return { revision: last, suspect: false, unreadable, more: last < (rows.at(-1)?.revision ?? 0) };
}

/** Whether a flat recipe begins with all the ranges of another. The last of those may go on further. */
function startsWith(flat: Recipe, prefix: Recipe): boolean {
  return prefix.every(({ start, length }, index) => {
    const piece = flat[index];
    return piece?.start === start && (index === prefix.length - 1 ? piece.length >= length : piece.length === length);
  });
}
