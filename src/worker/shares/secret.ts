import { hintedDatabase, newSecretWithHint } from "../auth/credentials.js";
import type { Context } from "../platform/context.js";

const PREFIX = "cairn_share_";

/**
 * A share's secret: 160 random bits. It is shaped like a token, so that tools which redact tokens redact it too. Unlike
 * a token, it names only a database and not its owner, so two links do not show that they come from the same owner.
 */
export function newSecret(context: Context): string {
  return PREFIX + newSecretWithHint(context);
}

/** The database that a secret was made in, or undefined if the text cannot be a secret of this deployment. */
export function databaseOfSecret(context: Context, text: string): number | undefined {
  return text.startsWith(PREFIX) ? hintedDatabase(context, text.slice(PREFIX.length)) : undefined;
}
