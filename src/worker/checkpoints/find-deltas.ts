import { createHash } from "node:crypto";
import { concatBytes, type Delta, findDelta } from "../../protocol/delta.js";
import { ApiError, hasCode } from "../../protocol/errors.js";
import { LIMITS, MIB } from "../../protocol/limits.js";
import type { StoredPart } from "../model/stored-parts.js";
import { sha256 } from "../platform/bytes.js";
import { type Context, withMemory } from "../platform/context.js";
import { WriteConflict } from "../platform/database.js";
import { Damage } from "../storage/blocks.js";
import { readAll, readSlices, type Slice, wholeRevision } from "../storage/read.js";
import type { UploadRow } from "./uploads.js";

/*
 * When a client sends a part whole, the Worker compares it with the parent's part, so that only the change is stored.
 */

/** Smaller parts are stored whole: a recipe would cost about as much. */
const MIN_DELTA_BYTES = 256;
/** The most bytes of bases, and of uploads, that one save reads into memory. */
const BASE_BYTES = 20 * MIB;
const UPLOAD_BYTES = LIMITS.bodyBytes;
/** The most bytes that one save streams through a hash. A larger part has only the hash that its client claims. */
const HASHED_BYTES = 768 * MIB;

/** A part that was sent whole. `compareWithBases` fills in `sha256`, `grew` and `delta`. */
export interface Comparison {
  base: StoredPart | undefined;
  /** Its bytes, or its uploads if they have not been read into memory. */
  content: Uint8Array | UploadRow[];
  size: number;
  /** As the Worker computed it. */
  sha256?: string;
  /** True if the part begins with the whole of its base, or equals it. */
  grew?: boolean;
  delta?: Delta;
}

/**
 * Finds what each part shares with its base. Hashes show whether a part only grew, without reading the base. Otherwise
 * the base is read, as far as the budget goes, and searched for a delta.
 */
export async function compareWithBases(context: Context, owner: number, parts: Comparison[]): Promise<void> {
  const budget = { bases: BASE_BYTES, uploads: UPLOAD_BYTES, hashed: HASHED_BYTES, ranges: 2 * LIMITS.partRanges };
  const searched: Comparison[] = [];
  for (const part of parts) {
    if (Array.isArray(part.content) && part.base && part.size <= budget.uploads) {
      budget.uploads -= part.size;
      const slices = part.content.map(wholeRevision);
      part.content = await withMemory(context, 2 * part.size, async () =>
        concatBytes(await readAll(context, owner, slices).catch(retryIfUploadLost)),
      );
    }
    const { base, content } = part;
    if (Array.isArray(content)) {
      budget.hashed -= await hashUploads(context, owner, part, content, budget.hashed);
      continue;
    }
    part.sha256 = sha256(content);
    if (!base) continue;
    // Only a hash that the Worker computed may decide what is stored.
    if (base.hashed && base.size === part.size) part.grew = base.sha256 === part.sha256;
    if (part.grew || Math.min(base.size, part.size) < MIN_DELTA_BYTES) continue;
    if (base.hashed && base.size < part.size) part.grew = base.sha256 === sha256(content.subarray(0, base.size));
    if (part.grew || base.size > budget.bases || base.ranges > budget.ranges) continue;
    budget.bases -= base.size;
    budget.ranges -= base.ranges;
    searched.push(part);
  }

  const slices = searched.map((part) => wholeRevision(part.base as StoredPart));
  await withMemory(context, BASE_BYTES - budget.bases, async () => {
    const bases = await unlessUnreadable(readAll(context, owner, slices));
    for (const [index, base] of (bases ?? []).entries()) {
      const part = searched[index] as Comparison;
      part.delta = findDelta(base, part.content as Uint8Array);
    }
  });
}

/** Hashes uploads as one part, and sees whether they begin with the base. Returns how many bytes that read. */
async function hashUploads(
  context: Context,
  owner: number,
  part: Comparison,
  uploads: UploadRow[],
  budget: number,
): Promise<number> {
  const base = part.base && part.base.size <= part.size ? part.base : undefined;
  if (uploads.length === 1) part.sha256 = uploads[0]?.sha256;
  const cost = part.size + (base && !base.hashed ? base.size : 0);
  if ((part.sha256 && !base) || cost > budget) return 0;
  const { all, start } = await hashSlices(context, owner, uploads.map(wholeRevision), base?.size ?? 0).catch(
    retryIfUploadLost,
  );
  part.sha256 = all;
  if (base)
    part.grew =
      start ===
      (base.hashed ? base.sha256 : (await unlessUnreadable(hashSlices(context, owner, [wholeRevision(base)], 0)))?.all);
  return cost;
}

async function hashSlices(
  context: Context,
  owner: number,
  slices: Slice[],
  startLength: number,
): Promise<{ all: string; start: string }> {
  const all = createHash("sha256");
  const start = createHash("sha256");
  let done = 0;
  for await (const chunk of readSlices(context, owner, slices)) {
    all.update(chunk);
    if (done < startLength) start.update(chunk.subarray(0, startLength - done));
    done += chunk.length;
  }
  return { all: all.digest("hex"), start: start.digest("hex") };
}

/**
 * Makes the save start again if an upload could not be read. Another request with the same Idempotency-Key may have
 * used the upload and made the checkpoint, or the upload may just have been marked as damaged. The next lookup tells
 * which.
 */
function retryIfUploadLost(error: unknown): never {
  throw hasCode(error, "NOT_FOUND", "DATA_CORRUPT") ? new WriteConflict(error) : error;
}

/** Gives undefined if the base cannot be read. The save has all its own bytes, so it goes on without a delta. */
async function unlessUnreadable<Result>(reading: Promise<Result>): Promise<Result | undefined> {
  try {
    return await reading;
  } catch (error) {
    // The read has just marked the log as damaged, so the save must start again and choose another log.
    if (error instanceof Damage) throw new WriteConflict(error);
    if (error instanceof ApiError) return undefined;
    throw error;
  }
}
