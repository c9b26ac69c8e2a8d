import { join } from "node:path";
import { baseUrl } from "../../client/transport/url.js";
import { CliError } from "./errors.js";
import { isRecord, readJsonFile, replaceFile } from "./files.js";
import { configFolder } from "./folders.js";

const LOCAL_URL = "http://127.0.0.1:8787";

/** What `login` saved. Each token is stored under its server's URL, so that it is never sent to another server. */
export interface Config {
  url?: string;
  tokens: Record<string, string>;
}

export interface Connection {
  url: string;
  token: string;
}

export const configPath = (): string => join(configFolder(), "config.json");

export async function readConfig(): Promise<Config> {
  const saved = await readJsonFile(configPath());
  if (!isRecord(saved)) return { tokens: {} };
  const tokens = Object.entries(isRecord(saved.tokens) ? saved.tokens : {}).map(([url, token]) => [url, String(token)]);
  return { url: typeof saved.url === "string" ? saved.url : undefined, tokens: Object.fromEntries(tokens) };
}

export function writeConfig(config: Config): Promise<void> {
  return replaceFile(configPath(), `${JSON.stringify(config, null, 2)}\n`);
}

/** The server's URL: from the flag, else `CAIRN_URL`, else the last login, else the local server's. */
export async function serverUrl(flag?: string): Promise<string> {
  return baseUrl(flag || process.env.CAIRN_URL || (await readConfig()).url || LOCAL_URL);
}

/** The server and its token: `CAIRN_TOKEN`, else the one saved for that server. */
export async function connection(urlFlag?: string): Promise<Connection> {
  const url = await serverUrl(urlFlag);
  const token = process.env.CAIRN_TOKEN?.trim() || (await readConfig()).tokens[url];
  if (!token) throw new CliError("UNAUTHORIZED", `There is no token for ${url}`);
  return { url, token };
}
