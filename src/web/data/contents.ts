import { isJsonType } from "../../client/content/values.js";
import type { Cairn, Checkpoint, Part, ReadOptions } from "../../client/index.js";
import { isWorkspacePart } from "../../client/index.js";
import type { Source } from "../../formats/transcripts/records.js";

/** The parts of one checkpoint, whether a token or a share opens them. */
export interface Contents {
  /** Tells one checkpoint's contents from another's. */
  key: string;
  parts: Checkpoint["parts"];
  read(name: string, options: ReadOptions): Promise<Uint8Array>;
  stream(name: string, options?: ReadOptions): Promise<ReadableStream<Uint8Array>>;
}

/** A checkpoint's parent, `none` at a root, or `unknown` if it is gone or may not be seen. */
export type Parent = Contents | "none" | "unknown";

export function contentsOf(cairn: Cairn, { id, parts }: Checkpoint): Contents {
  return {
    key: id,
    parts,
    read: (name, options) => cairn.checkpoints.readPart(id, name, options),
    stream: (name, options) => cairn.checkpoints.streamPart(id, name, options),
  };
}

export function keyOf(parent: Parent): string {
  return typeof parent === "string" ? parent : parent.key;
}

export function partOf({ parts }: Pick<Contents, "parts">, name: string): Part | undefined {
  return Object.hasOwn(parts, name) ? parts[name] : undefined;
}

/** A part this small is fetched once and whole, which is quicker than several ranges. */
const SMALL_BYTES = 256_000;

export function partSource(contents: Contents, name: string, signal: AbortSignal): Source {
  const size = partOf(contents, name)?.size ?? 0;
  let whole: Promise<Uint8Array> | undefined;
  return {
    size,
    async read(start, end) {
      if (size > SMALL_BYTES) return contents.read(name, { offset: start, length: end - start, signal });
      whole ??= contents.read(name, { signal });
      return (await whole).subarray(start, end);
    },
  };
}

/** The parts that are not a workspace's. */
export function plainParts({ parts }: Contents): [name: string, part: Part][] {
  return Object.entries(parts).filter(([name]) => !isWorkspacePart({ parts }, name));
}

export function isJson({ contentType }: Part): boolean {
  return isJsonType(contentType);
}

/** The text of some bytes, or undefined if they are binary. */
export function textIn(bytes: Uint8Array): string | undefined {
  return bytes.subarray(0, 8000).includes(0) ? undefined : new TextDecoder().decode(bytes);
}
