import { join } from "node:path";
import type { Cairn } from "../../../client/index.js";
import type { Connection } from "../../base/config.js";
import { hashOf } from "../../base/disk.js";
import { readJsonFile, replaceFile } from "../../base/files.js";
import { cacheFolder } from "../../base/folders.js";

export const tokenHashOf = ({ url, token }: Connection): string => hashOf(`${url} ${token}`).slice(0, 32);

const cachePath = (credential: string): string => join(cacheFolder(), "tokens", credential);

/** The session that a token is limited to, null for none, or undefined if this machine has never asked. */
export async function cachedTokenSession(credential: string): Promise<string | null | undefined> {
  const known = await readJsonFile(cachePath(credential)).catch(() => undefined);
  return typeof known === "string" || known === null ? known : undefined;
}

/** A token's limit never changes, so the server is asked once. */
export async function tokenSessionOf(cairn: Cairn, credential: string): Promise<string | null> {
  const known = await cachedTokenSession(credential);
  if (known !== undefined) return known;
  const { session } = (await cairn.me()).token;
  await replaceFile(cachePath(credential), JSON.stringify(session));
  return session;
}
