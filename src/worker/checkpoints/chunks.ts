import type { Chunk } from "../../protocol/checkpoints.js";
import { firstChunkLength, Lookahead, MAX_CHUNK_BYTES } from "../../protocol/chunks.js";
import { ApiError, quote } from "../../protocol/errors.js";
import { LIMITS, MIB } from "../../protocol/limits.js";
import type { Page } from "../../protocol/values.js";
import type { Authenticator } from "../auth/authenticator.js";
import { sha256 } from "../platform/bytes.js";
import type { Context } from "../platform/context.js";
import { readSlices } from "../storage/read.js";
import { loadFlatRevisions, revisionKey } from "../storage/revisions.js";
import { findContent } from "./content.js";

/** A page has the chunks that start within this many bytes, which bounds the CPU time of a request. */
const PAGE_BYTES = 32 * MIB;

/**
 * Lists a part's chunks from the offset `start`. Nothing about chunks is stored: the part is read and cut each time.
 *
 * A client that streams cannot send its bytes a second time. So a part that a save would refuse as the base of a delta
 * is refused here, before the client relies on it.
 */
export async function listChunks(
  context: Context,
  authenticator: Authenticator,
  { id, name }: { id: string; name: string },
  start: number,
): Promise<Page<Chunk>> {
  const { owner, part } = await findContent(context, authenticator, id, "part", name);
  if (start > part.size) throw new ApiError("BAD_REQUEST", 'The parameter "cursor" lies past the end of the part');
  const flatRevisions = await loadFlatRevisions(context, owner, [part]);
  const ranges = flatRevisions.get(revisionKey(part))?.flat.length ?? 0;
  if (part.damaged || ranges + LIMITS.deltaOps > LIMITS.partRanges) {
    const why = part.damaged ? "may be damaged" : "lies in too many ranges";
    throw new ApiError("BASE_GONE", `The part ${quote(name)} ${why}, so no delta can build on it`, {
      hint: "Send the whole part.",
      details: { parts: [name] },
    });
  }

  const length = Math.min(part.size - start, PAGE_BYTES + MAX_CHUNK_BYTES);
  const windows = readSlices(context, owner, [{ ...part, start, length }], flatRevisions);
  const ahead = new Lookahead(windows);
  const items: Chunk[] = [];
  let end = start;
  try {
    while (end < Math.min(part.size, start + PAGE_BYTES)) {
      const bytes = await ahead.peek(MAX_CHUNK_BYTES);
      const size = firstChunkLength(bytes);
      items.push({ size, sha256: sha256(bytes.subarray(0, size)) });
      ahead.skip(size);
      end += size;
    }
  } finally {
    await windows.return();
  }
  return { items, nextCursor: end < part.size ? String(end) : null };
}
