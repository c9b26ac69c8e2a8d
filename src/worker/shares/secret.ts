import type { Context } from "../platform/context.js";
import { randomText } from "../platform/ids.js";

/** 160 random bits. Unlike a token, it does not name its owner: two links must not show that they have one. */
export function newSecret(context: Context): string {
  return `cairnshare_${randomText(context, 32)}`;
}

export function isSecret(text: string): boolean {
  return /^cairnshare_[0-9a-z]{32}$/.test(text);
}
