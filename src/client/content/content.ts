import { sha256, toBase64 } from "#crypto";
import type { Checkpoint } from "../../protocol/checkpoints.js";
import { type DeltaOp, findDelta } from "../../protocol/delta.js";
import { describeBytes, LIMITS, MIB } from "../../protocol/limits.js";
import type { PartInput, SaveRequest } from "../../protocol/save.js";
import { randomKey, utf8Text } from "../base/bytes.js";
import { CairnError, isCairnError, localError } from "../base/errors.js";
import type { Checkpoints } from "../routes/checkpoints.js";
import type { Uploads } from "../routes/uploads.js";
import type { IdempotentOptions, RequestOptions } from "../transport/http.js";
import { type ByteSource, type ProgressOptions, sizeOf } from "../transport/streams.js";
import type { HeldPart, HeldParts } from "./cache.js";
import { sha256After } from "./growing-hash.js";
import { type ResolveOptions, resolveAttachments, resolveParts } from "./resolve.js";

/**
 * The most new bytes that a save carries in its own body, where JSON escaping at most doubles them. Parts that do not
 * fit are sent ahead as uploads.
 */
const INLINE_BYTES = 4 * MIB;

/** A part to save, whole. */
export interface PartContent {
  /**
   * A `Uint8Array` is kept as the base of the next delta, so do not change it afterwards. Other sources are streamed,
   * and not kept.
   */
  source: ByteSource;
  contentType: string;
  version?: string;
}

export interface ContentSaveOptions extends IdempotentOptions, ProgressOptions {
  /** The parts to compute deltas against: what the last `save` or `resolve` returned. */
  held?: HeldParts;
  /** Sends the finished request, in place of `cairn.checkpoints.save`. */
  send?: (request: SaveRequest, idempotencyKey: string) => Promise<Checkpoint>;
}

/**
 * Puts bytes into a JSON request. UTF-8 goes as text, which is shorter than base64. Text with unusual control
 * characters goes as base64, because JSON spends six bytes on each of those.
 */
export function inlineContent(bytes: Uint8Array): { text: string } | { base64: string } {
  const text = utf8Text(bytes);
  return text === undefined || /[^\t\n\r -\uffff]/.test(text) ? { base64: toBase64(bytes) } : { text };
}

/**
 * Saves and reads parts as deltas against those that the caller holds. Session handles and adapters are built on it.
 */
export class Content {
  private readonly checkpoints: Checkpoints;
  private readonly uploads: Uploads;

  constructor(checkpoints: Checkpoints, uploads: Uploads) {
    this.checkpoints = checkpoints;
    this.uploads = uploads;
  }

  /**
   * Saves `contents`, together with any parts that `request` already has, and sends only the bytes that `held` lacks.
   * Returns the checkpoint, and the parts to pass as `held` next time.
   *
   * If the server no longer has a delta's base, that part is sent again whole. So is a part that would be kept from the
   * parent, if the server knows of damage in its log. That is not possible for the parts of `request`, whose whole
   * bytes are not known here, nor for a kept part that is neither held nor readable. For those `BASE_GONE` is thrown.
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
        if (!isCairnError(error, "BASE_GONE")) throw error;
        const { parts: gone = [], keptFrom } = error.details as { parts?: string[]; keptFrom?: string };
        const again = [...contents].filter(([name]) => gone.includes(name) && inputs.get(name)?.delta);
        const kept = gone.filter((name) => !Object.hasOwn(full.parts, name));
        if (gone.length === 0 || again.length + kept.length < gone.length) throw error;
        for (const [name, content] of again) {
          inputs.set(name, await this.encode(name, content, undefined, options, budget));
        }
        const lost: string[] = [];
        for (const name of kept) {
          const input = keptFrom && (await this.encodeKept(keptFrom, name, options, budget));
          if (input) inputs.set(name, input);
          else lost.push(name);
        }
        if (lost.length > 0) throw cannotKeep(lost, error);
      }
    }
  }

  /**
   * Encodes a part of the checkpoint `parent` whole, from the held copy or else from the server: damage in a log need not
   * lie in this version's bytes. Returns undefined if neither has it.
   */
  private async encodeKept(
    parent: string,
    name: string,
    options: ContentSaveOptions,
    budget: { bytes: number },
  ): Promise<PartInput | undefined> {
    try {
      const part = (await this.checkpoints.get(parent, {}, options)).parts[name];
      if (!part) return undefined;
      const held = options.held?.get(name);
      const source =
        held && held.sha256 === part.sha256
          ? held.bytes
          : await this.checkpoints.readPart(parent, name, { ...options, sha256: part.sha256 });
      const content = { source, contentType: part.contentType, version: part.version };
      return await this.encode(name, content, undefined, options, budget);
    } catch (error) {
      if (isCairnError(error, "DATA_CORRUPT", "FORBIDDEN")) return undefined;
      throw error;
    }
  }

  /**
   * Encodes one part for a save request: as a delta if it shares bytes with `base`, and otherwise whole. The bytes go
   * inline and are subtracted from `budget`, or are uploaded if they exceed it.
   */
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
    const sharesBytes = base && found && found.bytes.length < source.length;
    const newBytes = sharesBytes ? found.bytes : source;
    const delta = sharesBytes ? { base: base.checkpoint, ops: found.ops } : undefined;
    const described = { delta, sha256: await hash, contentType, version };
    if (newBytes.length > budget.bytes)
      return { uploads: (await this.uploads.send(newBytes, upload)).uploads, ...described };
    budget.bytes -= newBytes.length;
    return { ...inlineContent(newBytes), ...described };
  }

  /**
   * Returns the bytes of a checkpoint's parts, with their hashes checked. Bytes that are neither held nor included in
   * the answer by `include=deltas` are downloaded.
   */
  async resolve(checkpoint: Checkpoint, options: ResolveOptions = {}): Promise<HeldParts> {
    return resolveParts(this.checkpoints, checkpoint, options);
  }

  /** The bytes of the attachments of a checkpoint that was read with `include=deltas,attachments`. */
  async attachments(checkpoint: Checkpoint, options: RequestOptions = {}): Promise<Map<string, Uint8Array>> {
    return resolveAttachments(this.checkpoints, checkpoint, options);
  }
}

/** Narrows the server's refusal to the kept parts that could not be sent again. */
function cannotKeep(parts: string[], cause: CairnError): CairnError {
  const names = parts.map((name) => JSON.stringify(name)).join(", ");
  return new CairnError("BASE_GONE", `Nothing was saved, because the parent's ${names} is damaged and cannot be kept`, {
    status: cause.status,
    hint: "Give the part to the save, or drop it with null.",
    details: { ...cause.details, parts },
    requestId: cause.requestId,
    cause,
  });
}

/** The length of the prefix that a delta copies unchanged from the start of its base. */
function sharedStart([first]: DeltaOp[]): number {
  return Array.isArray(first) && first[0] === 0 ? first[1] : 0;
}
