import type { Context } from "../platform/context.js";
import { randomText } from "../platform/ids.js";

/**
 * A share's secret: 160 random bits. It is shaped like a token, so that tools which redact tokens redact it too. Unlike
 * a token, it does not name its owner, so nobody can tell that two links come from the same owner.
 */
export function newSecret(context: Context): string {
  return `cairn_share_${randomText(context, 32)}`;
}

export function isSecret(text: string): boolean {
  return /^cairn_share_[0-9a-z]{32}$/.test(text);
}
