// Turns a checkpoint that was read with `include=deltas` into the bytes of its parts and attachments.
import { fromBase64, sha256 } from "#crypto";
import type { Checkpoint, Part } from "../../protocol/checkpoints.js";
import { applyDelta, concatBytes, deltaFault } from "../../protocol/delta.js";
import { utf8Bytes } from "../base/bytes.js";
import { localError } from "../base/errors.js";
import type { Checkpoints } from "../routes/checkpoints.js";
import { checkHash } from "../transport/download.js";
import type { RequestOptions } from "../transport/http.js";
import type { ProgressOptions } from "../transport/streams.js";
import type { HeldPart, HeldParts } from "./cache.js";

const PARALLEL_READS = 4;

export interface ResolveOptions extends RequestOptions, ProgressOptions {
  /** The parts that the answer's deltas are based on: those of `have` or, in a list, those of the previous item. */
  held?: HeldParts;
  /** The parts to resolve. The default is all of them. */
  names?: readonly string[];
}

export async function resolveParts(
  checkpoints: Checkpoints,
  checkpoint: Checkpoint,
  options: ResolveOptions,
): Promise<HeldParts> {
  const wanted = Object.entries(checkpoint.parts).filter(([name]) => options.names?.includes(name) ?? true);
  return mapParts(wanted, async (name, part) => ({
    checkpoint: checkpoint.id,
    contentType: part.contentType,
    ...(await resolvePart(checkpoints, checkpoint.id, name, part, options)),
  }));
}

export async function resolveAttachments(
  checkpoints: Checkpoints,
  checkpoint: Checkpoint,
  options: RequestOptions,
): Promise<Map<string, Uint8Array>> {
  return mapParts(Object.entries(checkpoint.attachments ?? {}), async (name, part) => {
    const bytes = inlinedBytes(part, undefined) ?? (await checkpoints.readAttachment(checkpoint.id, name, options));
    return (await verified(name, part, bytes)).bytes;
  });
}

/** Takes a part's bytes from the cheapest source: the held part, then the content in the answer, then a download. */
async function resolvePart(
  checkpoints: Checkpoints,
  id: string,
  name: string,
  part: Part,
  options: ResolveOptions,
): Promise<Hashed> {
  const held = options.held?.get(name);
  if (held && (held.checkpoint === id || held.sha256 === part.sha256)) {
    return { bytes: held.bytes, sha256: held.sha256 };
  }
  const bytes = inlinedBytes(part, held);
  if (bytes) return verified(name, part, bytes);

  const read = (offset?: number, length?: number): Promise<Uint8Array> =>
    checkpoints.readPart(id, name, { ...options, offset, length });
  const heldSize = held?.bytes.length ?? 0;
  if (!held || !part.sha256 || heldSize === 0 || heldSize >= part.size) return verified(name, part, await read());
  // The part is longer than the held one, and its new bytes did not fit in the answer. Most such parts have only grown,
  // so download the end and check the hash. If it does not match, download the start too: no byte comes twice.
  const end = await read(heldSize);
  const grown = concatBytes([held.bytes, end]);
  if ((await sha256(grown)) === part.sha256) return { bytes: grown, sha256: part.sha256 };
  grown.set(await read(0, heldSize));
  return verified(name, part, grown);
}

type Hashed = Pick<HeldPart, "bytes" | "sha256">;

/**
 * The bytes of a part from the content in the answer, or undefined if they must be downloaded. A `json` field is no use
 * here, because parsing it has lost the exact bytes.
 */
function inlinedBytes(part: Part, held: HeldPart | undefined): Uint8Array | undefined {
  if (part.base64 === undefined) return part.text === undefined ? undefined : utf8Bytes(part.text);
  const bytes = fromBase64(part.base64);
  if (!part.delta) return bytes;
  const { base, ops } = part.delta;
  if (held?.checkpoint !== base || deltaFault(ops, held.bytes.length, bytes.length)) return undefined;
  return applyDelta(held.bytes, { ops, bytes });
}

async function verified(name: string, part: Part, bytes: Uint8Array): Promise<Hashed> {
  if (bytes.length !== part.size) {
    throw localError("DATA_CORRUPT", `${JSON.stringify(name)} has ${bytes.length} bytes, but should have ${part.size}`);
  }
  const hash = await sha256(bytes);
  checkHash(name, part.sha256, hash);
  return { bytes, sha256: hash };
}

/** Runs `work` on a few parts at a time, and keeps the results in the order of the parts. */
async function mapParts<Result>(
  parts: [string, Part][],
  work: (name: string, part: Part) => Promise<Result>,
): Promise<Map<string, Result>> {
  const results: [string, Result][] = [];
  const waiting = parts.entries();
  const worker = async (): Promise<void> => {
    for (const [index, [name, part]] of waiting) results[index] = [name, await work(name, part)];
  };
  await Promise.all(Array.from({ length: PARALLEL_READS }, worker));
  return new Map(results);
}
