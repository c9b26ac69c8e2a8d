const encoder = new TextEncoder();
// A byte-order mark is content like any other.
const decoder = new TextDecoder("utf-8", { fatal: true, ignoreBOM: true });

export function utf8Bytes(text: string): Uint8Array {
  return encoder.encode(text);
}

/** The text that `bytes` encode, or undefined if they are not valid UTF-8. */
export function utf8Text(bytes: Uint8Array): string | undefined {
  try {
    return decoder.decode(bytes);
  } catch (error) {
    if (error instanceof TypeError) return undefined;
    throw error;
  }
}

const DIGITS = utf8Bytes("ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789+/");
const VALUES = Uint8Array.from({ length: 128 }, (_, code) => Math.max(0, DIGITS.indexOf(code)));
const PADDING = 0x3d;

// `btoa` and `atob` go through binary strings, and are many times slower than these in Node 20.
export function toBase64(bytes: Uint8Array): string {
  const digits = new Uint8Array(Math.ceil(bytes.length / 3) * 4);
  for (let from = 0, to = 0; from < bytes.length; from += 3) {
    const group = ((bytes[from] as number) << 16) | ((bytes[from + 1] ?? 0) << 8) | (bytes[from + 2] ?? 0);
    digits[to++] = DIGITS[group >> 18] as number;
    digits[to++] = DIGITS[(group >> 12) & 63] as number;
    digits[to++] = DIGITS[(group >> 6) & 63] as number;
    digits[to++] = DIGITS[group & 63] as number;
  }
  return decoder.decode(digits.fill(PADDING, Math.ceil((bytes.length * 4) / 3)));
}

/** Decodes base64 as the server writes it: the standard alphabet, without line breaks. */
export function fromBase64(base64: string): Uint8Array {
  const digits = utf8Bytes(base64);
  let length = digits.length;
  while (digits[length - 1] === PADDING) length--;
  const bytes = new Uint8Array(Math.floor((length * 3) / 4));
  const value = (at: number): number => VALUES[digits[at] ?? 0] ?? 0;
  for (let from = 0, to = 0; from < length; from += 4) {
    const group = (value(from) << 18) | (value(from + 1) << 12) | (value(from + 2) << 6) | value(from + 3);
    bytes[to++] = group >> 16;
    bytes[to++] = group >> 8;
    bytes[to++] = group;
  }
  return bytes;
}

export function toHex(bytes: Uint8Array): string {
  return Array.from(bytes, (byte) => byte.toString(16).padStart(2, "0")).join("");
}

/** Unlike `crypto.randomUUID`, this also works on a page that is served without TLS. */
export function randomKey(): string {
  return toHex(crypto.getRandomValues(new Uint8Array(16)));
}
