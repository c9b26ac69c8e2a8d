import { join } from "node:path";
import type { Cairn } from "../../../client/index.js";
import type { Connection } from "../../base/config.js";
import { hashOf } from "../../base/disk.js";
import { readJsonFile, replaceFile } from "../../base/files.js";
import { cacheFolder } from "../../base/folders.js";

/** Identifies a token on one server without revealing it, so that it can be written to disk. */
export const tokenHashOf = ({ url, token }: Connection): string => hashOf(`${url} ${token}`).slice(0, 32);

const cachePath = (tokenHash: string): string => join(cacheFolder(), "tokens", tokenHash);

/**
 * The session that a token is limited to, from the cache. Null if it is not limited, and undefined if it is not cached.
 */
export async function cachedTokenSession(tokenHash: string): Promise<string | null | undefined> {
  const known = await readJsonFile(cachePath(tokenHash)).catch(() => undefined);
  return typeof known === "string" || known === null ? known : undefined;
}

/**
 * The session that a token is limited to, or null. That never changes, so the server is asked once and the answer
 * cached.
 */
export async function tokenSessionOf(cairn: Cairn, tokenHash: string): Promise<string | null> {
  const known = await cachedTokenSession(tokenHash);
  if (known !== undefined) return known;
  const { session } = (await cairn.me()).token;
  await replaceFile(cachePath(tokenHash), JSON.stringify(session));
  return session;
}
