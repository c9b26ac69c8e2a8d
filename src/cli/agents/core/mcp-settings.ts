// Most agents list their MCP servers in a JSON object of one shape: { NAME: { command, args } }.
import { CliError } from "../../base/errors.js";
import { isRecord, readJsonFile } from "../../base/files.js";
import { type FileChange, formatJsonLike, readTextIfPresent } from "./install.js";

/** The name of Cairn's server. An agent puts it before the names of the tools. */
export const MCP_NAME = "cairn";

/**
 * The change that has the object at `keys` in a JSON file start `cairn mcp` with these words, or no longer if they are
 * undefined. It is undefined if the file is already right.
 */
export async function planMcpServer(
  path: string,
  keys: string[],
  words: string[] | undefined,
): Promise<FileChange | undefined> {
  // A file that is broken is no reason to stop unless it has to be changed.
  const settings = (await readJsonFile(path).catch((error) => (words ? Promise.reject(error) : undefined))) ?? {};
  const changed = withMcpServer(settings, keys, words, path);
  if (JSON.stringify(changed) === JSON.stringify(settings)) return undefined;
  return { path, content: changed === undefined ? undefined : formatJsonLike(readTextIfPresent(path), changed) };
}

/**
 * A copy of `settings` with Cairn's server added at `keys`, or removed along with the objects that this leaves empty. A
 * server of that name with anything more than a command, such as variables, is the user's own and stays. `fields` is
 * what Cairn's has all the same.
 */
export function withMcpServer(
  settings: unknown,
  keys: string[],
  words: string[] | undefined,
  path: string,
  fields: object = {},
): unknown {
  const [key = MCP_NAME, ...inner] = keys;
  if (!isRecord(settings)) {
    if (!words) return settings;
    throw new CliError("FAILED", `In ${path}, the MCP servers are not in a JSON object`, "Mend the file.");
  }
  const { [key]: present, ...others } = settings;
  let wanted = present;
  if (keys.length > 0) wanted = withMcpServer(present ?? (words && {}), inner, words, path, fields);
  else if (present === undefined || isOurs(present, fields))
    wanted = words && { command: words[0], args: words.slice(1), ...fields };
  if (wanted === present) return settings;
  if (wanted !== undefined) return { ...settings, [key]: wanted };
  return Object.keys(others).length > 0 ? others : undefined;
}

function isOurs(server: unknown, fields: object): boolean {
  const { command, args, ...others } = isRecord(server) ? server : {};
  if (JSON.stringify(others) !== JSON.stringify(fields) || !Array.isArray(args)) return false;
  return /(?:^|\/)(?:cairn|cli\.js) mcp --agent /.test([command, ...args].join(" "));
}
