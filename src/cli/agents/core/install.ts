import { existsSync, readFileSync, realpathSync, rmdirSync, rmSync, statSync } from "node:fs";
import { delimiter, dirname, join } from "node:path";
import { shellWord } from "../../../formats/text/shell.js";
import { realPath } from "../../base/disk.js";
import { hasCode } from "../../base/errors.js";
import { replaceFile } from "../../base/files.js";

/** A file as it should be. Without content, it should not exist. */
export interface FileChange {
  path: string;
  content: string | undefined;
}

/** How a shell starts this very program: by name if PATH leads to it, which also works on the next machine. */
export function programCommand(): string {
  const program = realpathSync(process.argv[1] ?? "");
  const folders = (process.env.PATH ?? "").split(delimiter);
  // npx and npm scripts put folders on PATH that a hook will not have.
  const found = folders
    .map((folder) => join(folder, "cairn"))
    .find((path) => !path.includes("node_modules") && existsSync(path));
  return found && realpathSync(found) === program ? "cairn" : [process.execPath, program].map(shellWord).join(" ");
}

/** Writes through a symlink, and keeps the file's permissions. */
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

/** Keeps the file's indentation, line ends and byte-order mark, so that its diff shows only the hooks. */
export function formatJsonLike(text: string | undefined, value: unknown): string {
  const indent = /^[ \t]+(?=")/m.exec(text ?? "")?.[0] ?? "  ";
  const end = text?.trim() && !text.endsWith("\n") ? "" : "\n";
  const json = `${text?.startsWith("\ufeff") ? "\ufeff" : ""}${JSON.stringify(value, null, indent)}${end}`;
  return text?.includes("\r\n") ? json.replaceAll("\n", "\r\n") : json;
}

export const readTextIfPresent = (path: string): string | undefined =>
  existsSync(path) ? readFileSync(path, "utf8") : undefined;
