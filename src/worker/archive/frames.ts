import { createHash } from "node:crypto";
import { deflateRawSync, inflateRawSync } from "node:zlib";
import { concatBytes } from "../../protocol/delta.js";
import { describeBytes, MIB } from "../../protocol/limits.js";
import { invalid, refusal } from "./errors.js";

/*
 * An archive is a signature, a version (2) and frames:
 *
 *   kind (1) | stored length (4) | length (4) | check of those (4) | body | checksum (32)
 *
 * A body is raw deflate if it is stored shorter than its length. Each checksum takes in the one before, so a
 * frame cannot be lost or moved, and a reader can resume from an offset and a checksum alone.
 */
const SIGNATURE = Buffer.from("\x89CAIRN\r\n", "latin1");
const VERSION = 1;
const START = SIGNATURE.length + 2;
const FIELDS = 9;
const HEAD = FIELDS + 4;
const CHECKSUM = 32;
export const FRAME_OVERHEAD = HEAD + CHECKSUM;
export const FRAME_BYTES = 4 * MIB;

/** A frame's first byte is the index of its kind in this list, so the order is part of the format. */
const KINDS = ["end", "manifest", "sessions", "bytes", "revisions", "attachments", "checkpoints"] as const;
export type FrameKind = (typeof KINDS)[number];

/** A place between two frames, with the checksum of the frame before it. A reader can start from one. */
export interface Mark {
  offset: number;
  checksum: string;
}
export const BEGINNING: Mark = { offset: 0, checksum: "" };

export interface Frame {
  kind: FrameKind;
  body: Buffer;
  after: Mark;
}

function digest(...pieces: Uint8Array[]): Buffer {
  return pieces.reduce((hash, piece) => hash.update(piece), createHash("sha256")).digest();
}

const headCheck = (head: Buffer): Buffer => digest(head.subarray(0, FIELDS)).subarray(0, HEAD - FIELDS);

export class FrameWriter {
  private checksum: Buffer | undefined;

  /** `after` is the checksum of the frame before the first one that it writes, if there is one. */
  constructor(after = "") {
    if (after) this.checksum = Buffer.from(after, "hex");
  }

  /** The checksum of the last frame. */
  get last(): string {
    return this.checksum?.toString("hex") ?? "";
  }

  /** Encodes the next frame. The first is preceded by the archive's signature and version. */
  frame(kind: FrameKind, body: Uint8Array, compress: boolean): Uint8Array {
    const start = this.checksum ? [] : [SIGNATURE, Buffer.of(VERSION >> 8, VERSION & 255)];
    const deflated = compress ? deflateRawSync(body) : body;
    const stored = deflated.length < body.length ? deflated : body;
    const head = Buffer.alloc(HEAD);
    head[0] = KINDS.indexOf(kind);
    head.writeUInt32BE(stored.length, 1);
    head.writeUInt32BE(body.length, 5);
    head.set(headCheck(head), FIELDS);
    this.checksum = digest(this.checksum ?? digest(...start), head, stored);
    return concatBytes([...start, head, stored, this.checksum]);
  }
}

/** Reads checked frames from the bytes that follow a mark. */
export class FrameReader {
  private readonly chunks: AsyncIterator<Uint8Array, void>;
  private rest: Uint8Array = new Uint8Array();
  private offset: number;
  private checksum: Buffer;

  constructor(chunks: AsyncIterator<Uint8Array, void>, from: Mark) {
    this.chunks = chunks;
    this.offset = from.offset;
    this.checksum = Buffer.from(from.checksum, "hex");
  }

  async next(): Promise<Frame> {
    if (this.offset === 0) await this.start();
    const where = `the frame at byte ${this.offset}`;
    const damaged = (): Error => refusal("damaged", `The archive is damaged: ${where} fails its checksum`);
    const head = await this.exactly(HEAD);
    if (!headCheck(head).equals(head.subarray(FIELDS))) throw damaged();
    const [storedLength, length] = [head.readUInt32BE(1), head.readUInt32BE(5)];
    if (length > FRAME_BYTES) throw invalid(`${where} is larger than the limit of ${describeBytes(FRAME_BYTES)}`);
    if (storedLength > length) throw invalid(`${where} is stored longer than it is`);
    const stored = await this.exactly(storedLength);
    this.checksum = digest(this.checksum, head, stored);
    if (!this.checksum.equals(await this.exactly(CHECKSUM))) throw damaged();

    const kind = KINDS[head[0] as number];
    if (!kind) throw invalid(`${where} is of an unknown kind`);
    const body = storedLength < length ? inflate(stored, length) : stored;
    if (body?.length !== length) throw invalid(`${where} does not decompress to the ${length} bytes that it declares`);
    if (kind === "end" && (await this.upTo(1)).length > 0)
      throw refusal("damaged", "The archive is damaged: bytes follow its end");
    return { kind, body, after: { offset: this.offset, checksum: this.checksum.toString("hex") } };
  }

  private async start(): Promise<void> {
    const signature = await this.upTo(SIGNATURE.length);
    if (signature.length === 0 || !signature.equals(SIGNATURE.subarray(0, signature.length)))
      throw refusal("not_an_archive", `This is not a Cairn archive${signature.length === 0 ? ": it is empty" : ""}`);
    const number = await this.exactly(START - SIGNATURE.length);
    const version = number.readUInt16BE();
    if (version > VERSION) {
      const message = `The archive is of a newer version, ${version}: this server reads up to version ${VERSION}`;
      throw refusal("newer_version", message);
    }
    this.checksum = digest(signature, number);
  }

  private async exactly(length: number): Promise<Buffer> {
    const bytes = await this.upTo(length);
    if (bytes.length === length) return bytes;
    throw refusal("cut", `The archive is cut short: it stops at byte ${this.offset}, before its end`);
  }

  private async upTo(length: number): Promise<Buffer> {
    const bytes = Buffer.alloc(length);
    let filled = 0;
    while (filled < length) {
      if (this.rest.length === 0) {
        const { done, value } = await this.chunks.next();
        if (done) break;
        this.rest = value;
      }
      const piece = this.rest.subarray(0, length - filled);
      bytes.set(piece, filled);
      filled += piece.length;
      this.rest = this.rest.subarray(piece.length);
    }
    this.offset += filled;
    return bytes.subarray(0, filled);
  }
}

function inflate(stored: Buffer, length: number): Buffer | undefined {
  try {
    // workerd counts each output chunk at its full size against `maxOutputLength`, so one chunk is made large enough
    // for all.
    return inflateRawSync(stored, { chunkSize: length + 64, maxOutputLength: 2 * (length + 64) });
  } catch {
    return undefined;
  }
}
