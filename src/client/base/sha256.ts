import { toHex } from "./bytes.js";

const PRIMES: number[] = [];
for (let n = 2; PRIMES.length < 64; n++) if (PRIMES.every((prime) => n % prime !== 0)) PRIMES.push(n);
const fraction = (root: number): number => (root % 1) * 2 ** 32;
const ROUND_CONSTANTS = Int32Array.from(PRIMES, (prime) => fraction(Math.cbrt(prime)));
const INITIAL_STATE = Int32Array.from(PRIMES.slice(0, 8), (prime) => fraction(Math.sqrt(prime)));
const BLOCK = 64;
const schedule = new Int32Array(64);

/** The SHA-256 of `bytes`, in hex. */
export async function sha256(bytes: Uint8Array): Promise<string> {
  // A page that is served without TLS has no Web Crypto.
  if (!crypto.subtle) return new Sha256().update(bytes).hex();
  return toHex(new Uint8Array(await crypto.subtle.digest("SHA-256", bytes as Uint8Array<ArrayBuffer>)));
}

/** SHA-256 (FIPS 180-4) of a stream, which Web Crypto cannot hash without holding all of it. */
export class Sha256 {
  /** How many bytes it has taken. */
  size = 0;
  private readonly state = INITIAL_STATE.slice();
  private readonly rest = new Uint8Array(BLOCK);

  copy(): Sha256 {
    const copy = new Sha256();
    copy.size = this.size;
    copy.state.set(this.state);
    copy.rest.set(this.rest);
    return copy;
  }

  update(bytes: Uint8Array): this {
    const waiting = this.size % BLOCK;
    this.size += bytes.length;
    const filling = waiting > 0 ? Math.min(BLOCK - waiting, bytes.length) : 0;
    this.rest.set(bytes.subarray(0, filling), waiting);
    if (waiting + filling === BLOCK) compress(this.state, new DataView(this.rest.buffer), 0);
    const words = new DataView(bytes.buffer, bytes.byteOffset, bytes.length);
    let at = filling;
    for (; at + BLOCK <= bytes.length; at += BLOCK) compress(this.state, words, at);
    this.rest.set(bytes.subarray(at));
    return this;
  }

  /** Ends the hash. */
  hex(): string {
    const padding = new Uint8Array(BLOCK - ((this.size + 8) % BLOCK) + 8);
    padding[0] = 0x80;
    new DataView(padding.buffer).setBigUint64(padding.length - 8, BigInt(this.size) * 8n);
    this.update(padding);
    return Array.from(this.state, (word) => (word >>> 0).toString(16).padStart(8, "0")).join("");
  }
}

const rotate = (word: number, bits: number): number => (word >>> bits) | (word << (32 - bits));

function compress(state: Int32Array, words: DataView, offset: number): void {
  for (let i = 0; i < 16; i++) schedule[i] = words.getInt32(offset + 4 * i);
  for (let i = 16; i < 64; i++) {
    const x = schedule[i - 15] as number;
    const y = schedule[i - 2] as number;
    const mixed = (rotate(x, 7) ^ rotate(x, 18) ^ (x >>> 3)) + (rotate(y, 17) ^ rotate(y, 19) ^ (y >>> 10));
    schedule[i] = (mixed + (schedule[i - 16] as number) + (schedule[i - 7] as number)) | 0;
  }
  let a = state[0] as number;
  let b = state[1] as number;
  let c = state[2] as number;
  let d = state[3] as number;
  let e = state[4] as number;
  let f = state[5] as number;
  let g = state[6] as number;
  let h = state[7] as number;
  for (let i = 0; i < 64; i++) {
    const input = (ROUND_CONSTANTS[i] as number) + (schedule[i] as number);
    const first = (h + (rotate(e, 6) ^ rotate(e, 11) ^ rotate(e, 25)) + ((e & f) ^ (~e & g)) + input) | 0;
    const second = ((rotate(a, 2) ^ rotate(a, 13) ^ rotate(a, 22)) + ((a & b) ^ (a & c) ^ (b & c))) | 0;
    h = g;
    g = f;
    f = e;
    e = (d + first) | 0;
    d = c;
    c = b;
    b = a;
    a = (first + second) | 0;
  }
  const sums = [a, b, c, d, e, f, g, h];
  for (let i = 0; i < 8; i++) state[i] = ((state[i] as number) + (sums[i] as number)) | 0;
}
