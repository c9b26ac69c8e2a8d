// SHA-256 and base64 in Node. Import this as "#crypto": `imports` in package.json picks this file under the `node`
// condition, and crypto-portable.ts everywhere else. The two export the same names.
import { Buffer } from "node:buffer";
import { createHash, type Hash, subtle } from "node:crypto";

/** The SHA-256 of `bytes`, in hex. It is computed on another thread, so a large part does not block the caller. */
export async function sha256(bytes: Uint8Array): Promise<string> {
  return Buffer.from(await subtle.digest("SHA-256", bytes)).toString("hex");
}

/** A SHA-256 that takes its input in pieces. */
export class Sha256 {
  private readonly state: Hash;

  constructor(state: Hash = createHash("sha256")) {
    this.state = state;
  }

  update(bytes: Uint8Array): this {
    this.state.update(bytes);
    return this;
  }

  copy(): Sha256 {
    return new Sha256(this.state.copy());
  }

  /** Returns the digest. The hash takes no more input afterwards. */
  hex(): string {
    return this.state.digest("hex");
  }
}

export function toBase64(bytes: Uint8Array): string {
  return Buffer.from(bytes.buffer, bytes.byteOffset, bytes.length).toString("base64");
}

/** The result is copied out of the Buffer, because a small Buffer shares its memory with unrelated ones. */
export function fromBase64(base64: string): Uint8Array {
  return new Uint8Array(Buffer.from(base64, "base64"));
}
