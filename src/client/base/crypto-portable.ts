// "#crypto" for browsers, Workers and every other runtime without Node's modules. crypto-node.ts documents the exports.
// Web Crypto is not used: it cannot hash a stream, and a page that is served without TLS does not have it.
import { sha256 as nobleSha256 } from "@noble/hashes/sha2.js";
import { base64, hex } from "@scure/base";

export async function sha256(bytes: Uint8Array): Promise<string> {
  return hex.encode(nobleSha256(bytes));
}

export class Sha256 {
  private readonly state: ReturnType<typeof nobleSha256.create>;

  constructor(state = nobleSha256.create()) {
    this.state = state;
  }

  update(bytes: Uint8Array): this {
    this.state.update(bytes);
    return this;
  }

  copy(): Sha256 {
    return new Sha256(this.state.clone());
  }

  hex(): string {
    return hex.encode(this.state.digest());
  }
}

export const toBase64: (bytes: Uint8Array) => string = base64.encode;
export const fromBase64: (base64: string) => Uint8Array = base64.decode;
