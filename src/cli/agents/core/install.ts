import { existsSync, readFileSync, realpathSync, rmdirSync, rmSync, statSync } from "node:fs";
import { delimiter, dirname, join } from "node:path";
import { shellWord } from "../../../formats/text/shell.js";
import { realPath } from "../../base/disk.js";
import { hasCode } from "../../base/errors.js";
import { replaceFile } from "../../base/files.js";

/** The content that a file should have. If `content` is undefined, the file should be removed. */
export interface FileChange {
  path: string;
  content: string | undefined;
}

/**
 * The words of the command that starts this very program. It is `cairn` if PATH leads here, which also works on another
 * machine. Otherwise it is the full paths of Node and of the program.
 */
export function programWords(): string[] {
  const program = realpathSync(process.argv[1] ?? "");
  const folders = (process.env.PATH ?? "").split(delimiter);
  // Folders under node_modules are skipped: npx and npm scripts add them to PATH, and a hook will not have them.
  const found = folders
    .map((folder) => join(folder, "cairn"))
    .find((path) => !path.includes("node_modules") && existsSync(path));
  return found && realpathSync(found) === program ? ["cairn"] : [process.execPath, program];
}

export const programCommand = (): string => programWords().map(shellWord).join(" ");

/**
 * Writes or removes a file. A write follows a symlink and keeps the file's permissions. A symlinked file is emptied to
 * `{}` instead of being removed. A removal also removes the folders that it leaves empty, up to `agentFolder`.
 */
export async function applyChange({ path, content }: FileChange, agentFolder: string): Promise<void> {
  const real = realPath(path);
  if (content !== undefined || real !== join(realPath(dirname(path)), path.slice(dirname(path).length))) {
    const mode = statSync(real, { throwIfNoEntry: false })?.mode ?? 0o644;
    return replaceFile(real, content ?? "{}\n", mode & 0o777);
  }
  rmSync(path);
  try {
    for (let folder = dirname(path); folder.startsWith(agentFolder); folder = dirname(folder)) rmdirSync(folder);
  } catch (error) {
    if (!hasCode(error, "ENOTEMPTY", "EEXIST", "ENOTDIR", "EBUSY")) throw error;
  }
}

/**
 * Formats `value` with the indentation, line ends and byte-order mark of `text`, so that a diff of the file shows only
 * what was changed.
 */
export function formatJsonLike(text: string | undefined, value: unknown): string {
  const indent = /^[ \t]+(?=")/m.exec(text ?? "")?.[0] ?? "  ";
  const end = text?.trim() && !text.endsWith("\n") ? "" : "\n";
  const json = `${text?.startsWith("\ufeff") ? "\ufeff" : ""}${JSON.stringify(value, null, indent)}${end}`;
  return text?.includes("\r\n") ? json.replaceAll("\n", "\r\n") : json;
}

export const readTextIfPresent = (path: string): string | undefined =>
  existsSync(path) ? readFileSync(path, "utf8") : undefined;
