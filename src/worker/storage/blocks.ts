import { createHash } from "node:crypto";
import { brotliCompressSync, brotliDecompressSync, constants } from "node:zlib";
import { concatBytes } from "../../protocol/delta.js";
import { ApiError } from "../../protocol/errors.js";
import { KIB } from "../../protocol/limits.js";
import type { Context } from "../platform/context.js";
import { randomId } from "../platform/ids.js";
import { NO_SEAL, sealKeyOf, sealOf } from "./seals.js";

/*
 * A stored block:
 *
 *   version (1) | codec (1) | block id (6) | length (4) | key id's length (1) | key id | body | checksum (8)
 *
 * The body is the compressed bytes; with a key id, a 12-byte nonce and their AES-GCM ciphertext, bound to
 * the owner and the header. The checksum is the start of the SHA-256 of the owner and all that precedes it.
 * A block does not contain its address, so it can be encoded before a save's batch decides where in the log it goes.
 *
 * Version 2 has the same layout, and is an encrypted block whose row has a seal: see `seals.ts`. The number keeps an
 * older Worker from rewriting such a block without one. Version 1 is a clear block, or one that 0.1.0 encrypted.
 */
const UNSEALED = 1;
const SEALED = 2;
const RAW = 0;
const BROTLI = 1;
const FIXED_HEADER = 13;
const NONCE = 12;
const CHECKSUM = 8;

/** A block's usual length: large enough to compress like a whole file, and small enough for a cheap range read. */
export const BLOCK_BYTES = 256 * KIB;
/** Every block is shorter than this. Packing joins small blocks until they pass `BLOCK_BYTES`, so some exceed that. */
export const MAX_BLOCK_BYTES = 2 * BLOCK_BYTES;

/** What D1 knows of a block, and what its stored form must agree with. */
export interface BlockIdentity {
  log: number;
  start: number;
  id: number;
  length: number;
  /** As `BLOCK_SEAL` selects it. */
  seal: number | null;
}

export interface EncodedBlock extends Pick<BlockIdentity, "id" | "length"> {
  stored: Uint8Array;
}

/** Something stored in a log is not what was written. */
export class Damage extends ApiError {
  readonly log: number;

  constructor(log: number, what: string, cause?: unknown) {
    const hint = "POST /v1/verify names the checkpoints that are affected.";
    super("DATA_CORRUPT", `Stored data is damaged: ${what}`, { hint }, cause);
    this.log = log;
  }
}

/** A block is intact, but its encryption key is missing or wrong. This is no damage: the right key mends it. */
export class KeyFault extends ApiError {
  constructor(keyId: string, fault: string) {
    super("UNAVAILABLE", `The encryption key "${keyId}" ${fault}`, {
      hint: "Put the original key back into CAIRN_ENCRYPTION_KEYS. Nothing has been lost.",
      details: { reason: "key", keyId },
    });
  }
}

export async function encodeBlock(context: Context, owner: number, bytes: Uint8Array): Promise<EncodedBlock> {
  context.spent.blockBytes += bytes.length;
  const compressed = brotliCompressSync(bytes, {
    params: { [constants.BROTLI_PARAM_QUALITY]: 4, [constants.BROTLI_PARAM_SIZE_HINT]: bytes.length },
  });
  const codec = compressed.length < bytes.length * 0.97 ? BROTLI : RAW;
  const keyId = context.settings.writeKey;
  const id = randomId(context);
  const header = Buffer.alloc(FIXED_HEADER + keyId.length);
  header.set([keyId ? SEALED : UNSEALED, codec]);
  header.writeUIntBE(id, 2, 6);
  header.writeUInt32BE(bytes.length, 8);
  header[12] = keyId.length;
  header.write(keyId, FIXED_HEADER, "latin1");

  let body = [codec === BROTLI ? compressed : bytes];
  if (keyId) {
    const iv = context.randomBytes(NONCE);
    const algorithm = { name: "AES-GCM", iv, additionalData: authenticatedData(owner, header) };
    body = [
      iv,
      new Uint8Array(await crypto.subtle.encrypt(algorithm, await importKey(context, keyId), concatBytes(body))),
    ];
  }
  return { id, length: bytes.length, stored: concatBytes([header, ...body, checksum(owner, [header, ...body])]) };
}

/** Checks a stored block's checksum and identity, which needs no key. Returns its key's id, or "" for clear text. */
export function checkBlock(owner: number, block: BlockIdentity, stored: Uint8Array): string {
  const bytes = Buffer.from(stored.buffer, stored.byteOffset, stored.length);
  const checked = bytes.subarray(0, -CHECKSUM);
  if (checked.length < FIXED_HEADER || !checksum(owner, [checked]).equals(bytes.subarray(-CHECKSUM))) {
    throw new Damage(block.log, "a block fails its checksum");
  }
  if ((bytes[0] !== UNSEALED && bytes[0] !== SEALED) || (bytes[1] !== RAW && bytes[1] !== BROTLI)) {
    throw new ApiError("UNAVAILABLE", "A block was written by a newer version of Cairn", {
      hint: "Upgrade the server.",
    });
  }
  if (bytes.readUIntBE(2, 6) !== block.id || bytes.readUInt32BE(8) !== block.length) throw misplaced(block);
  if (block.seal !== null && (bytes[0] !== SEALED || bytes[12] === 0))
    throw new Damage(block.log, "a block that was encrypted has been replaced");
  if (block.seal === NO_SEAL) throw misplaced(block);
  return bytes.toString("latin1", FIXED_HEADER, FIXED_HEADER + (bytes[12] as number));
}

/** Checks, decrypts and decompresses a stored block. The result may be a view of `stored`. */
export async function decodeBlock(
  context: Context,
  owner: number,
  block: BlockIdentity,
  stored: Uint8Array,
): Promise<Uint8Array> {
  context.spent.blockBytes += block.length;
  const keyId = checkBlock(owner, block, stored);
  const header = stored.subarray(0, FIXED_HEADER + keyId.length);
  let body = stored.subarray(header.length, -CHECKSUM);
  if (keyId) {
    const key = await importKey(context, keyId);
    const algorithm = {
      name: "AES-GCM",
      iv: body.subarray(0, NONCE),
      additionalData: authenticatedData(owner, header),
    };
    // The checksum matched, so the block is as it was written. If it does not decrypt, the key must be wrong.
    const clear = await crypto.subtle.decrypt(algorithm, key, body.subarray(NONCE)).catch(() => {
      throw new KeyFault(keyId, "is not the key that this data was encrypted with");
    });
    // The key is now known to be right, so a seal that fails is damage.
    if (block.seal !== null && !passesSeal(context, keyId, owner, block)) throw misplaced(block);
    body = new Uint8Array(clear);
  }
  try {
    if (stored[1] === BROTLI) {
      body = brotliDecompressSync(body, { maxOutputLength: MAX_BLOCK_BYTES, chunkSize: Math.max(64, block.length) });
    }
  } catch (error) {
    throw new Damage(block.log, "a block does not decompress", error);
  }
  if (body.length !== block.length) throw new Damage(block.log, "a block has the wrong length");
  return body;
}

export function misplaced({ log }: BlockIdentity): Damage {
  return new Damage(log, "a block is not the one that belongs in its place");
}

export function passesSeal(context: Context, keyId: string, owner: number, block: BlockIdentity): boolean {
  return block.seal === sealOf(requireKey(context, keyId), owner, block);
}

/** The seal key of a block that is under the present encryption key. */
export function newSealKey({ settings }: Context, owner: number, log: number, id: number): string | null {
  return sealKeyOf(settings.keys.get(settings.writeKey), owner, { log, id });
}

/** What AES-GCM authenticates beside the body, so that a ciphertext is useless under another owner or header. */
function authenticatedData(owner: number, header: Uint8Array): Uint8Array {
  return concatBytes([Buffer.from(`${owner}/`), header]);
}

function checksum(owner: number, pieces: Uint8Array[]): Buffer {
  const hash = createHash("sha256").update(`${owner}/`);
  for (const piece of pieces) hash.update(piece);
  return hash.digest().subarray(0, CHECKSUM);
}

export function requireKey(context: Context, keyId: string): Uint8Array {
  const key = context.settings.keys.get(keyId);
  if (!key) throw new KeyFault(keyId, "is needed for this data, but is missing");
  return key;
}

function importKey(context: Context, keyId: string): Promise<CryptoKey> {
  return crypto.subtle.importKey("raw", requireKey(context, keyId), "AES-GCM", false, ["encrypt", "decrypt"]);
}
