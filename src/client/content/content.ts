import type { Checkpoint, Part } from "../../protocol/checkpoints.js";
import { applyDelta, concatBytes, type DeltaOp, deltaFault, findDelta } from "../../protocol/delta.js";
import { describeBytes, LIMITS, MIB } from "../../protocol/limits.js";
import type { PartInput, SaveRequest } from "../../protocol/save.js";
import { fromBase64, randomKey, toBase64, utf8Bytes, utf8Text } from "../base/bytes.js";
import { isCairnError, localError } from "../base/errors.js";
import { sha256 } from "../base/sha256.js";
import type { Checkpoints } from "../routes/checkpoints.js";
import type { Uploads } from "../routes/uploads.js";
import { checkHash } from "../transport/download.js";
import type { IdempotentOptions, RequestOptions } from "../transport/http.js";
import { type ByteSource, type ProgressOptions, sizeOf } from "../transport/streams.js";
import type { HeldPart, HeldParts } from "./cache.js";
import { sha256After } from "./growing-hash.js";

/** New bytes that one save carries in its own body. Escaping at most doubles them. The rest go as uploads. */
const INLINE_BYTES = 4 * MIB;
const PARALLEL_READS = 4;

/** A part to save, whole. */
export interface PartContent {
  /** Bytes are kept as the next base, so they must not change afterwards. Other sources are streamed, not kept. */
  source: ByteSource;
  contentType: string;
  version?: string;
}

export interface ContentSaveOptions extends IdempotentOptions, ProgressOptions {
  /** The bases for deltas. */
  held?: HeldParts;
  /** Sends the finished request, in place of `cairn.checkpoints.save`. */
  send?: (request: SaveRequest, idempotencyKey: string) => Promise<Checkpoint>;
}

export interface ResolveOptions extends RequestOptions, ProgressOptions {
  /** The parts of `have`, or in a list of the item before. */
  held?: HeldParts;
  /** The default is all parts. */
  names?: readonly string[];
}

/** Bytes as a request carries them: as text where that is exact and no longer than base64. */
export function inlineContent(bytes: Uint8Array): { text: string } | { base64: string } {
  const text = utf8Text(bytes);
  return text === undefined || /[^\t\n\r -\uffff]/.test(text) ? { base64: toBase64(bytes) } : { text };
}

/** Moves parts as deltas against those that the caller holds. Session handles and adapters are built on it. */
export class Content {
  private readonly checkpoints: Checkpoints;
  private readonly uploads: Uploads;

  constructor(checkpoints: Checkpoints, uploads: Uploads) {
    this.checkpoints = checkpoints;
    this.uploads = uploads;
  }

  /**
   * Saves `contents` along with any parts of `request`, sending only what `held` lacks. A part whose base is gone is
   * sent again whole; `BASE_GONE` is thrown only for parts of `request`. Returns the parts to hold from now on.
   */
  async save(
    request: SaveRequest,
    contents: ReadonlyMap<string, PartContent>,
    options: ContentSaveOptions = {},
  ): Promise<{ checkpoint: Checkpoint; held: HeldParts }> {
    const idempotencyKey = options.idempotencyKey ?? randomKey();
    const inputs = new Map<string, PartInput>();
    const budget = { bytes: INLINE_BYTES };
    for (const [name, content] of contents) {
      inputs.set(name, await this.encode(name, content, options.held?.get(name), options, budget));
    }
    for (;;) {
      const full = { ...request, parts: { ...request.parts, ...Object.fromEntries(inputs) } };
      try {
        const checkpoint = await (options.send?.(full, idempotencyKey) ??
          this.checkpoints.save(full, { ...options, idempotencyKey }));
        const held = new Map<string, HeldPart>();
        for (const [name, { source: bytes, contentType }] of contents) {
          const sha256 = inputs.get(name)?.sha256;
          if (bytes instanceof Uint8Array && sha256) {
            held.set(name, { checkpoint: checkpoint.id, bytes, sha256, contentType });
          }
        }
        return { checkpoint, held };
      } catch (error) {
        const gone = isCairnError(error, "BASE_GONE") && Array.isArray(error.details.parts) ? error.details.parts : [];
        const again = [...contents].filter(([name]) => gone.includes(name) && inputs.get(name)?.delta);
        if (again.length === 0 || again.length < gone.length) throw error;
        for (const [name, content] of again) {
          inputs.set(name, await this.encode(name, content, undefined, options, budget));
        }
      }
    }
  }

  /** One part as a save takes it: a delta if it shares bytes with `base`, and uploaded if it is over the `budget`. */
  async encode(
    name: string,
    { source, contentType, version }: PartContent,
    base?: HeldPart,
    options: RequestOptions & ProgressOptions = {},
    budget: { bytes: number } = { bytes: INLINE_BYTES },
  ): Promise<PartInput> {
    if ((sizeOf(source) ?? 0) > LIMITS.partBytes) {
      const limit = describeBytes(LIMITS.partBytes);
      throw localError("TOO_LARGE", `The part ${JSON.stringify(name)} is larger than the limit of ${limit}`);
    }
    const report: ProgressOptions["onProgress"] = (progress) => options.onProgress?.({ ...progress, part: name });
    const upload = { ...options, onProgress: report };
    if (!(source instanceof Uint8Array)) {
      const { uploads, sha256 } = await this.uploads.send(source, upload);
      return { uploads, sha256, contentType, version };
    }

    const found = base && findDelta(base.bytes, source);
    const hash = base && found ? sha256After(base.bytes, sharedStart(found.ops), source) : sha256(source);
    const shares = base && found && found.bytes.length < source.length;
    const fresh = shares ? found.bytes : source;
    const delta = shares ? { base: base.checkpoint, ops: found.ops } : undefined;
    const described = { delta, sha256: await hash, contentType, version };
    if (fresh.length > budget.bytes) return { uploads: (await this.uploads.send(fresh, upload)).uploads, ...described };
    budget.bytes -= fresh.length;
    return { ...inlineContent(fresh), ...described };
  }

  /** The bytes of a checkpoint's parts, hashes checked. What `include=deltas` did not bring, and is not held, is fetched. */
  async resolve(checkpoint: Checkpoint, options: ResolveOptions = {}): Promise<HeldParts> {
    const wanted = Object.entries(checkpoint.parts).filter(([name]) => options.names?.includes(name) ?? true);
    return mapParts(wanted, async (name, part) => ({
      checkpoint: checkpoint.id,
      contentType: part.contentType,
      ...(await this.resolvePart(checkpoint.id, name, part, options)),
    }));
  }

  /** The bytes of the attachments of a checkpoint that was read with `include=deltas,attachments`. */
  async attachments(checkpoint: Checkpoint, options: RequestOptions = {}): Promise<Map<string, Uint8Array>> {
    return mapParts(Object.entries(checkpoint.attachments ?? {}), async (name, part) => {
      const bytes = inlined(part, undefined) ?? (await this.checkpoints.readAttachment(checkpoint.id, name, options));
      return (await checked(name, part, bytes)).bytes;
    });
  }

  private async resolvePart(id: string, name: string, part: Part, options: ResolveOptions): Promise<Hashed> {
    const held = options.held?.get(name);
    if (held && (held.checkpoint === id || held.sha256 === part.sha256)) {
      return { bytes: held.bytes, sha256: held.sha256 };
    }
    const bytes = inlined(part, held);
    if (bytes) return checked(name, part, bytes);

    const read = (offset?: number, length?: number): Promise<Uint8Array> =>
      this.checkpoints.readPart(id, name, { ...options, offset, length });
    const known = held?.bytes.length ?? 0;
    if (!held || !part.sha256 || known === 0 || known >= part.size) return checked(name, part, await read());
    // Too much is new to be inlined. Most such parts have only grown, and a wrong guess downloads no byte twice.
    const end = await read(known);
    const grown = concatBytes([held.bytes, end]);
    if ((await sha256(grown)) === part.sha256) return { bytes: grown, sha256: part.sha256 };
    grown.set(await read(0, known));
    return checked(name, part, grown);
  }
}

/** How many bytes at its start a delta's target has from the start of its base. */
function sharedStart([first]: DeltaOp[]): number {
  return Array.isArray(first) && first[0] === 0 ? first[1] : 0;
}

type Hashed = Pick<HeldPart, "bytes" | "sha256">;

/** The exact bytes that came with a part, if any did. Parsed `json` is not exact. */
function inlined(part: Part, held: HeldPart | undefined): Uint8Array | undefined {
  if (part.base64 === undefined) return part.text === undefined ? undefined : utf8Bytes(part.text);
  const bytes = fromBase64(part.base64);
  if (!part.delta) return bytes;
  const { base, ops } = part.delta;
  if (held?.checkpoint !== base || deltaFault(ops, held.bytes.length, bytes.length)) return undefined;
  return applyDelta(held.bytes, { ops, bytes });
}

async function checked(name: string, part: Part, bytes: Uint8Array): Promise<Hashed> {
  if (bytes.length !== part.size) {
    throw localError("DATA_CORRUPT", `${JSON.stringify(name)} has ${bytes.length} bytes, but should have ${part.size}`);
  }
  const hash = await sha256(bytes);
  checkHash(name, part.sha256, hash);
  return { bytes, sha256: hash };
}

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
