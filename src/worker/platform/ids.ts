import type { Platform } from "./platform.js";

/** Crockford's base 32, which has no letters that look alike. */
const ALPHABET = "0123456789abcdefghjkmnpqrstvwxyz";

/** Five random bits a character. */
export function randomText(platform: Platform, characters: number): string {
  return Array.from(platform.randomBytes(characters), (byte) => ALPHABET[byte & 31]).join("");
}

/** Every row's id is less than this. */
export const ID_LIMIT = 2 ** 47;

/** A row's id: 47 random bits, the most that SQLite keeps in six bytes. */
export function randomId(platform: Platform): number {
  return platform.randomBytes(6).reduce((id, byte, index) => id * 256 + (index === 0 ? byte & 127 : byte), 0) || 1;
}
