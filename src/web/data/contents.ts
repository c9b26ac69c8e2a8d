import type { Cairn, Checkpoint, Part, ReadOptions } from "../../client/index.js";
import { isWorkspacePart } from "../../client/index.js";
import { isJsonType } from "../../formats/text/content-type.js";
import type { ByteSource } from "../../formats/transcripts/records.js";

/**
 * A checkpoint's parts and the way to read them. Views take this in place of a client, so that they work both for a
 * signed-in owner and for a share, whose parts are read through other routes.
 */
export interface CheckpointContents {
  /** The checkpoint's id. Views put it in their `useLoad` keys, so that they load again for another checkpoint. */
  key: string;
  parts: Checkpoint["parts"];
  read(name: string, options: ReadOptions): Promise<Uint8Array>;
  stream(name: string, options?: ReadOptions): Promise<ReadableStream<Uint8Array>>;
}

/**
 * The contents of a checkpoint's parent, against which views mark what changed. It is `none` if the checkpoint is a
 * root, and `unknown` if the parent has been deleted, has expired or is not included in a share.
 */
export type ParentContents = CheckpointContents | "none" | "unknown";

export function contentsOf(cairn: Cairn, { id, parts }: Checkpoint): CheckpointContents {
  return {
    key: id,
    parts,
    read: (name, options) => cairn.checkpoints.readPart(id, name, options),
    stream: (name, options) => cairn.checkpoints.streamPart(id, name, options),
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
const WHOLE_READ_BYTES = 256_000;

/** A part as bytes that the transcript readers can read by range. */
export function partSource(contents: CheckpointContents, name: string, signal: AbortSignal): ByteSource {
  const size = partOf(contents, name)?.size ?? 0;
  let whole: Promise<Uint8Array> | undefined;
  return {
    size,
    async read(start, end) {
      if (size > WHOLE_READ_BYTES) return contents.read(name, { offset: start, length: end - start, signal });
      whole ??= contents.read(name, { signal });
      return (await whole).subarray(start, end);
    },
  };
}

/** The parts other than the tars and indexes of workspaces, which the Files tab shows. */
export function nonWorkspaceParts({ parts }: CheckpointContents): [name: string, part: Part][] {
  return Object.entries(parts).filter(([name]) => !isWorkspacePart({ parts }, name));
}

export function isJsonPart({ contentType }: Part): boolean {
  return isJsonType(contentType);
}

/**
 * Decodes bytes as text, or returns undefined if they are binary. As in git, a NUL in the first 8,000 bytes means
 * binary. The bytes need not be valid UTF-8, since they may be the start of a file, cut in the middle of a character.
 */
export function textUnlessBinary(bytes: Uint8Array): string | undefined {
  return bytes.subarray(0, 8000).includes(0) ? undefined : new TextDecoder().decode(bytes);
}
