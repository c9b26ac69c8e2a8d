import type { Identity } from "../../client/index.js";
import { newClient } from "../base/client.js";
import { type Connection, readConfig, serverUrl, writeConfig } from "../base/config.js";
import type { Reporter } from "../base/reporter.js";

/** Checks a token with its server, saves it, and makes that server the default one. */
export async function logIn({ url, token }: Connection, reporter: Reporter): Promise<Identity> {
  const identity = await newClient({ url, token }).me();
  const config = await readConfig();
  await writeConfig({ url, tokens: { ...config.tokens, [url]: token } });
  const overriding = process.env.CAIRN_TOKEN?.trim();
  if (overriding && overriding !== token) reporter.warn("CAIRN_TOKEN is set to another token, and takes precedence.");
  return identity;
}

/** Removes the saved token of a server from this machine. It does not revoke the token. */
export async function logOut(urlFlag: string | undefined): Promise<{ url: string; removed: boolean }> {
  const url = await serverUrl(urlFlag);
  const config = await readConfig();
  const { [url]: token, ...tokens } = config.tokens;
  if (token) await writeConfig({ ...config, tokens });
  return { url, removed: token !== undefined };
}
