import { dirname, join } from "node:path";
import { statIfPresent } from "../../base/disk.js";
import { CliError } from "../../base/errors.js";
import { type FileChange, readTextIfPresent } from "../core/install.js";
import { MCP_NAME } from "../core/mcp-settings.js";

const MARK = "# Written by `cairn init codex --mcp`, which also replaces and removes it.";
/** Codex gives a server only the variables that its settings name. */
const VARIABLES = [
  ...["CAIRN_URL", "CAIRN_TOKEN", "CAIRN_SESSION", "CODEX_HOME"],
  ...["XDG_CONFIG_HOME", "XDG_STATE_HOME", "XDG_CACHE_HOME"],
  ...["HTTPS_PROXY", "HTTP_PROXY", "NO_PROXY", "https_proxy", "http_proxy", "no_proxy", "NODE_EXTRA_CA_CERTS"],
];
const SERVER = String.raw`\[mcp_servers\.${MCP_NAME}\]`;
const OUR_TABLE = new RegExp(
  String.raw`(?:\r?\n)?^${MARK}\r?\n${SERVER}\r?\n(?:(?:command|args|env_vars) = .*\r?\n){3}(?=\s*(?:[[#]|(?![^])))`,
  "m",
);
const ANY_TABLE = new RegExp(
  String.raw`^\s*(?:\[?\s*mcp_servers\s*\.\s*["']?${MCP_NAME}["']?\s*[\].=]|${MCP_NAME}\s*=\s*\{)`,
  "m",
);

/**
 * Codex lists its MCP servers in `config.toml`, beside the hooks. Cairn's is a table at the end, so that the rest of the
 * file stays as it was written. A table that the user wrote or has extended is their own, and stays.
 */
export function planMcp(hookFile: string, words: string[] | undefined): FileChange | undefined {
  const path = join(dirname(hookFile), "config.toml");
  const present = readTextIfPresent(path) ?? "";
  const ours = OUR_TABLE.exec(present)?.[0];
  const [before = "", after = ""] = ours === undefined ? [present] : present.split(ours);
  if (ANY_TABLE.test(`${before}\n${after}`)) return undefined;
  if (words && /^\s*mcp_servers\s*=/m.test(present))
    throw new CliError(
      "FAILED",
      `In ${path}, mcp_servers is an inline table`,
      "Write each server as [mcp_servers.NAME].",
    );

  const lineEnd = present.includes("\r\n") ? "\r\n" : "\n";
  const table = words ? [...(before ? [""] : []), ...tableLines(words), ""].join(lineEnd) : "";
  // The table may have been all that ended the line before it.
  const content = before + (table || (after && /[^\n]$/.test(before) ? lineEnd : "")) + after;
  if (content === present) return undefined;
  return { path, content: content || statIfPresent(path)?.isSymbolicLink() ? content : undefined };
}

/** A string or a list of strings is written in TOML as it is in JSON. */
const tableLines = ([command, ...args]: string[]): string[] => [
  MARK,
  `[mcp_servers.${MCP_NAME}]`,
  ...Object.entries({ command, args, env_vars: VARIABLES }).map(([key, value]) => `${key} = ${JSON.stringify(value)}`),
];
