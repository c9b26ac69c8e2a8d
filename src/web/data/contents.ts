import { LRUCache } from "lru-cache";
import type { Cairn, Checkpoint, Part, ReadOptions } from "../../client/index.js";
import { isCairnError, isWorkspacePart } from "../../client/index.js";
import { isJsonType } from "../../formats/text/content-type.js";
import type { ByteSource } from "../../formats/transcripts/records.js";

/**
 * A checkpoint's parts and the way to read them. Views take this in place of a client, so that they work both for a
 * signed-in owner and for a share, whose parts are read through other routes.
 */
export interface CheckpointContents {
  /** The checkpoint's id. Views put it in their `useLoad` keys, so that they load again for another checkpoint. */
  key: string;
  /** Undefined for a share. */
  session?: string;
  parts: Checkpoint["parts"];
  read(name: string, options: ReadOptions): Promise<Uint8Array>;
  stream(name: string, options?: ReadOptions): Promise<ReadableStream<Uint8Array>>;
  /** How many bytes a part is known to share, at its start, with that part of another checkpoint. They are not read. */
  sharedStart(name: string, other: CheckpointContents, signal: AbortSignal): Promise<number>;
}

/**
 * The contents of a checkpoint's parent, against which views mark what changed. It is `none` if the checkpoint is a
 * root, `unknown` if the parent is gone or out of the token's reach, and `unshared` for a share.
 */
export type ParentContents = CheckpointContents | "none" | "unknown" | "unshared";

/** Asks for one checkpoint's part as a delta against another's, and measures the copies with which that starts. */
async function copiedStart(cairn: Cairn, id: string, have: string, name: string, signal: AbortSignal): Promise<number> {
  const described = await cairn.checkpoints
    .get(id, { include: ["deltas"], have, part: [name] }, { signal })
    .catch((error: unknown) => {
      if (!isCairnError(error, "NOT_FOUND")) throw error;
    });
  let length = 0;
  for (const op of (described && partOf(described, name)?.delta?.ops) || []) {
    if (typeof op === "number" || op[0] !== length) break;
    length += op[1];
  }
  return length;
}

export function contentsOf(cairn: Cairn, { id, session, parts }: Checkpoint): CheckpointContents {
  return {
    key: id,
    session,
    parts,
    read: (name, options) => cairn.checkpoints.readPart(id, name, options),
    stream: (name, options) => cairn.checkpoints.streamPart(id, name, options),
    async sharedStart(name, other, signal) {
      const [size = 0, otherSize = 0] = [partOf({ parts }, name)?.size, partOf(other, name)?.size];
      if (other.key === id) return size;
      // The delta of the shorter is asked for. If the other only grew from it, that has no bytes.
      const [shorter, longer] = size <= otherSize ? [id, other.key] : [other.key, id];
      return copiedStart(cairn, shorter, longer, name, signal);
    },
  };
}

/** Identifies a parent in a `useLoad` key. */
export function parentKey(parent: ParentContents): string {
  return typeof parent === "string" ? parent : parent.key;
}

/**
 * The part of this name, if there is one. Users choose the names, so one like `constructor` must not match by
 * inheritance.
 */
export function partOf({ parts }: Pick<CheckpointContents, "parts">, name: string): Part | undefined {
  return Object.hasOwn(parts, name) ? parts[name] : undefined;
}

/** A part up to this size is fetched whole and kept, because one request is quicker than several for ranges. */
export const WHOLE_READ_BYTES = 256_000;
/** The parts that were lately read whole, by checkpoint and name. A step through the tree needs the last one again. */
const wholeParts = new LRUCache<string, Uint8Array>({
  maxSize: 48_000_000,
  sizeCalculation: ({ length }) => length + 1,
});

/** A part as bytes that the transcript readers can read by range. */
export function partSource(contents: CheckpointContents, name: string, signal: AbortSignal): ByteSource {
  const size = partOf(contents, name)?.size ?? 0;
  const key = `${contents.key} ${name}`;
  return {
    size,
    async read(start, end) {
      const kept = wholeParts.get(key);
      if (kept) return kept.subarray(start, end);
      const length = end - start;
      if (size > WHOLE_READ_BYTES && length < size) return contents.read(name, { offset: start, length, signal });
      const whole = await contents.read(name, { signal });
      wholeParts.set(key, whole);
      return whole.subarray(start, end);
    },
  };
}

/** The parts other than the tars and indexes of workspaces, which the Files tab shows. */
export function nonWorkspaceParts({ parts }: Pick<CheckpointContents, "parts">): [name: string, part: Part][] {
  return Object.entries(parts).filter(([name]) => !isWorkspacePart({ parts }, name));
}

export function isJsonPart({ contentType }: Part): boolean {
  return isJsonType(contentType);
}
