import type { Context } from "../platform/context.js";
import { randomText } from "../platform/ids.js";

/**
 * 160 random bits, shaped like a token so that whatever redacts those finds it too. Unlike a token, it does not
 * name its owner: two links must not show that they have the same one.
 */
export function newSecret(context: Context): string {
  return `cairn_share_${randomText(context, 32)}`;
}

export function isSecret(text: string): boolean {
  return /^cairn_share_[0-9a-z]{32}$/.test(text);
}
