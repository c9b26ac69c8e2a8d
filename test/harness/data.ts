import { createCipheriv, createHash } from "node:crypto";

/** A seeded source of numbers from 0 up to 1. */
export function seeded(seed: number) {
  let state = seed >>> 0;
  return () => {
    state = (state + 0x9e3779b9) >>> 0;
    const mixed = Math.imul(state ^ (state >>> 16), 0x21f0aaad);
    const again = Math.imul(mixed ^ (mixed >>> 15), 0x735a2d97);
    return ((again ^ (again >>> 15)) >>> 0) / 2 ** 32;
  };
}

/** Bytes that do not compress. */
export function noise(seed: number | string, length: number) {
  const key = createHash("sha256").update(String(seed)).digest();
  return createCipheriv("aes-256-ctr", key, Buffer.alloc(16)).update(Buffer.alloc(length));
}

const letters = seeded(1);
const WORDS = Array.from({ length: 3000 }, () =>
  Array.from(
    { length: 2 + Math.floor(letters() * 8) },
    () => "etaoinshrdlucmfwypvbgk"[Math.floor(letters() ** 2 * 22)],
  ).join(""),
);

/** Text that compresses about as prose does. */
export function prose(seed: number, length: number) {
  const random = seeded(seed * 7919);
  let text = "";
  while (text.length < length) text += `${WORDS[Math.floor(random() ** 3 * WORDS.length)]} `;
  return text.slice(0, length);
}

/** One line of a JSONL history, of about this length. */
export function entry(index: number, length = 1000) {
  return `${JSON.stringify({ index, role: index % 2 ? "assistant" : "user", content: prose(index + 1, length) })}\n`;
}

export const sha256 = (bytes: Uint8Array | string) => createHash("sha256").update(bytes).digest("hex");
export const base64 = (bytes: Uint8Array | string) => Buffer.from(bytes).toString("base64");
