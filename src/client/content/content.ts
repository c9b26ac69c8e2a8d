import { sha256 } from "#crypto";
import type { Checkpoint } from "../../protocol/checkpoints.js";
import { commonStart, type DeltaOp, findDelta } from "../../protocol/delta.js";
import { describeBytes, LIMITS, MIB } from "../../protocol/limits.js";
import type { AttachRequest, PartInput, SaveRequest } from "../../protocol/save.js";
import { randomKey } from "../base/bytes.js";
import { CairnError, isCairnError, localError } from "../base/errors.js";
import type { Checkpoints } from "../routes/checkpoints.js";
import type { Sessions } from "../routes/sessions.js";
import type { Uploads } from "../routes/uploads.js";
import type { RepeatableOptions, RequestOptions } from "../transport/http.js";
import { type ByteSource, type ProgressOptions, sizeOf } from "../transport/streams.js";
import { type AttachmentContent, encodeAttachments, newBytesOf, noteAttachments, toValue } from "./attachments.js";
import type { HeldPart, HeldParts } from "./cache.js";
import { sha256After } from "./growing-hash.js";
import { inlineContent } from "./inline.js";
import { LargeParts } from "./large.js";
import { type ResolveOptions, resolveAttachments, resolveParts } from "./resolve.js";
import { type Pieced, Sharing, type SharingOptions, type Value } from "./sharing.js";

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

export interface ContentSaveOptions extends RepeatableOptions, ProgressOptions, SharingOptions {
  /** Attachments to add in the same commit. */
  attachments?: readonly AttachmentContent[];
  /** Sends the finished request, in place of `cairn.checkpoints.save`. */
  send?: (request: SaveRequest, idempotencyKey: string) => Promise<Checkpoint>;
}

/**
 * Saves and reads parts as deltas against those that the caller holds. Session handles and adapters are built on it.
 */
export class Content {
  private readonly checkpoints: Checkpoints;
  private readonly sessions: Sessions;
  private readonly uploads: Uploads;
  private readonly large: LargeParts;

  constructor(checkpoints: Checkpoints, sessions: Sessions, uploads: Uploads) {
    this.checkpoints = checkpoints;
    this.sessions = sessions;
    this.uploads = uploads;
    this.large = new LargeParts(checkpoints, sessions, uploads);
  }

  /**
   * Saves `contents`, together with any parts that `request` already has. It sends only the bytes that are neither in
   * `held` nor elsewhere in the request. Returns the checkpoint, and the parts to pass as `held` next time.
   *
   * If the server no longer has something that a part copies from, those bytes are sent after all. So is a part that
   * would be kept from the parent, if the server knows of damage in its log. That is not possible for the parts of
   * `request`, whose whole bytes are not known here, for a stream, which has been read, nor for a kept part that is
   * neither held nor readable. For those `BASE_GONE` is thrown.
   */
  async save(
    request: SaveRequest,
    contents: ReadonlyMap<string, PartContent>,
    options: ContentSaveOptions = {},
  ): Promise<{ checkpoint: Checkpoint; held: HeldParts }> {
    const idempotencyKey = options.idempotencyKey ?? randomKey();
    const attached = (options.attachments ?? []).map(toValue);
    const values = new Map<string, Value>();
    for (const [name, { source: bytes }] of contents) {
      // A request that has its own `sources` numbers them itself.
      if (bytes instanceof Uint8Array && !request.sources) values.set(name, { source: { part: name }, bytes });
    }
    const sharing = new Sharing([...attached, ...values.values()], options);
    const bases = new Map(options.held);
    /** The parts that do not go as pieces. They are encoded once, because a stream cannot be read again. */
    const plain = new Map<string, PartInput>();
    /** The parts whose delta the server has refused. */
    const refused = new Set<string>();
    const plainBudget = { bytes: INLINE_BYTES };

    for (;;) {
      const inputs = new Map<string, PartInput>();
      try {
        await sharing.plan();
        const attachments = await encodeAttachments(attached, sharing);
        const piecedOf = (name: string): Pieced | undefined => sharing.pieced.get(values.get(name) as Value);
        for (const [name, content] of contents) {
          if (plain.has(name) || piecedOf(name)) continue;
          const input =
            needsChunks(content.source, bases.get(name)) && !refused.has(name)
              ? this.encodeLarge(request, name, content, options)
              : this.encode(name, content, bases.get(name), options, plainBudget);
          plain.set(name, await input);
        }
        for (const [name, input] of plain) if (!contents.has(name)) inputs.set(name, input);
        const attachedBytes = attached.reduce((sum, value) => sum + newBytesOf(value, sharing).length, 0);
        const budget = { bytes: Math.max(0, plainBudget.bytes - attachedBytes) };
        for (const [name, content] of contents) {
          const pieced = piecedOf(name);
          const input = pieced && (await this.encodePieced(name, content, pieced, bases.get(name), options, budget));
          inputs.set(name, input ?? (plain.get(name) as PartInput));
        }
        const full: SaveRequest = {
          ...request,
          parts: { ...request.parts, ...Object.fromEntries(inputs) },
          ...(attached.length > 0 && { attachments }),
          ...(sharing.sources.length > 0 && { sources: sharing.sourcesIn(request.namespace) }),
        };
        const checkpoint = await (options.send?.(full, idempotencyKey) ??
          this.checkpoints.save(full, { ...options, idempotencyKey }));

        noteAttachments(attached, attachments, sharing, checkpoint.namespace);
        for (const [part, value] of values)
          sharing.stored(value, { checkpoint: checkpoint.id, part }, checkpoint.namespace);
        return { checkpoint, held: heldAfter(checkpoint, contents, inputs) };
      } catch (error) {
        if (sharing.dropRefused(error)) continue;
        if (!isCairnError(error, "BASE_GONE")) throw error;
        const { parts: gone = [], keptFrom } = error.details as { parts?: string[]; keptFrom?: string };
        const again = gone.filter((name) => contents.has(name) && inputs.get(name)?.delta);
        const kept = gone.filter((name) => !inputs.has(name) && !Object.hasOwn(request.parts ?? {}, name));
        if (gone.length === 0 || again.length + kept.length < gone.length) throw error;
        for (const name of again) {
          if (sizeOf((contents.get(name) as PartContent).source) === undefined) throw cannotReadAgain(name, error);
          refused.add(name);
          bases.delete(name);
          plain.delete(name);
        }
        const lost: string[] = [];
        for (const name of kept) {
          const input = keptFrom && (await this.encodeKept(keptFrom, name, options, plainBudget));
          if (input) plain.set(name, input);
          else lost.push(name);
        }
        if (lost.length > 0) throw cannotKeep(lost, error);
      } finally {
        sharing.end();
      }
    }
  }

  /** Adds attachments to one checkpoint. Like `save`, it sends only the bytes that the session is not known to hold. */
  async attach(
    session: string,
    request: Omit<AttachRequest, "attachments" | "sources">,
    contents: readonly Omit<AttachmentContent, "key">[],
    options: RepeatableOptions & SharingOptions = {},
  ): Promise<void> {
    const attached = contents.map((content) => toValue({ ...content, key: request.key }));
    const sharing = new Sharing(attached, options);
    for (;;) {
      try {
        await sharing.plan();
        const byKey = await encodeAttachments(attached, sharing);
        const sources = sharing.sources.length > 0 ? sharing.sourcesIn(request.namespace) : undefined;
        await this.sessions.attach(
          session,
          { ...request, attachments: Object.values(byKey)[0] ?? {}, sources },
          options,
        );
        return noteAttachments(attached, byKey, sharing, request.namespace ?? "");
      } catch (error) {
        if (!sharing.dropRefused(error)) throw error;
      } finally {
        sharing.end();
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
    requireWithinLimit(name, source);
    if (!(source instanceof Uint8Array)) {
      const { uploads, sha256 } = await this.uploads.send(source, reportingAs(name, options));
      return { uploads, sha256, contentType, version };
    }

    const found = base && findDelta(base.bytes, source);
    const hash = base && found ? sha256After(base.bytes, sharedStart(found.ops), source) : sha256(source);
    const sharesBytes = base && found && found.bytes.length < source.length;
    const newBytes = sharesBytes ? found.bytes : source;
    const delta = sharesBytes ? { base: base.checkpoint, ops: found.ops } : undefined;
    const described = { delta, sha256: await hash, contentType, version };
    return { ...(await this.carry(name, newBytes, options, budget)), ...described };
  }

  private async encodeLarge(
    request: SaveRequest,
    name: string,
    { source, contentType, version }: PartContent,
    options: RequestOptions & ProgressOptions,
  ): Promise<PartInput> {
    requireWithinLimit(name, source);
    return { ...(await this.large.send(request, name, source, reportingAs(name, options))), contentType, version };
  }

  private async encodePieced(
    name: string,
    { source, contentType, version }: PartContent,
    { pieces, newBytes }: Pieced,
    base: HeldPart | undefined,
    options: RequestOptions & ProgressOptions,
    budget: { bytes: number },
  ): Promise<PartInput> {
    requireWithinLimit(name, source);
    const bytes = source as Uint8Array;
    const hash = base ? sha256After(base.bytes, commonStart(base.bytes, bytes), bytes) : await sha256(bytes);
    return { ...(await this.carry(name, newBytes, options, budget)), pieces, sha256: hash, contentType, version };
  }

  /** A part's new bytes as the request carries them: inline if `budget` has room for them, and else as uploads. */
  private async carry(
    name: string,
    newBytes: Uint8Array,
    options: RequestOptions & ProgressOptions,
    budget: { bytes: number },
  ): Promise<PartInput> {
    if (newBytes.length > budget.bytes)
      return { uploads: (await this.uploads.send(newBytes, reportingAs(name, options))).uploads };
    budget.bytes -= newBytes.length;
    return inlineContent(newBytes);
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

/** Whether a part would be uploaded whole, unless the server's list of chunks shows what it has already. */
function needsChunks(source: ByteSource, base: HeldPart | undefined): boolean {
  return !(source instanceof Uint8Array) || (!base && source.length > INLINE_BYTES);
}

function cannotReadAgain(name: string, cause: CairnError): CairnError {
  const message = `Nothing was saved, because the last version of ${JSON.stringify(name)} went while its stream was read`;
  return new CairnError("BASE_GONE", message, {
    status: cause.status,
    hint: "Save again with a new stream. A Blob is read again by itself.",
    details: { ...cause.details, parts: [name] },
    requestId: cause.requestId,
    cause,
  });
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

function requireWithinLimit(name: string, source: ByteSource): void {
  if ((sizeOf(source) ?? 0) <= LIMITS.partBytes) return;
  const limit = describeBytes(LIMITS.partBytes);
  throw localError("TOO_LARGE", `The part ${JSON.stringify(name)} is larger than the limit of ${limit}`);
}

function reportingAs(part: string, options: RequestOptions & ProgressOptions): RequestOptions & ProgressOptions {
  return { ...options, onProgress: (progress) => options.onProgress?.({ ...progress, part }) };
}

/** The parts that were just saved and whose bytes are in memory. */
function heldAfter(
  checkpoint: Checkpoint,
  contents: ReadonlyMap<string, PartContent>,
  inputs: ReadonlyMap<string, PartInput>,
): HeldParts {
  const held = new Map<string, HeldPart>();
  for (const [name, { source: bytes, contentType }] of contents) {
    const sha256 = inputs.get(name)?.sha256;
    if (bytes instanceof Uint8Array && sha256)
      held.set(name, { checkpoint: checkpoint.id, bytes, sha256, contentType });
  }
  return held;
}

/** The length of the prefix that a delta copies unchanged from the start of its base. */
function sharedStart([first]: DeltaOp[]): number {
  return Array.isArray(first) && first[0] === 0 ? first[1] : 0;
}
