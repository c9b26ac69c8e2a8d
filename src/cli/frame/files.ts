import { randomUUID } from "node:crypto";
import { mkdir, open, readFile, rename, rm, writeFile } from "node:fs/promises";
import { homedir } from "node:os";
import { dirname, isAbsolute, join, resolve } from "node:path";
import { CliError, failureOf, unless } from "./errors.js";

function folder(variable: string, fallback: string): string {
  const root = process.env[variable];
  return join(root && isAbsolute(root) ? root : join(homedir(), fallback), "cairn");
}

/** Holds the saved tokens. */
export const configFolder = (): string => folder("XDG_CONFIG_HOME", ".config");
/** Holds what would be missed: checkpoints not yet sent, and where `undo` goes. */
export const stateFolder = (): string => folder("XDG_STATE_HOME", ".local/state");
/** Holds what only saves time. It can be deleted at any moment. */
export const cacheFolder = (): string => folder("XDG_CACHE_HOME", ".cache");
/** Claude Code's own, which holds its login and its transcripts. */
export const claudeConfigFolder = (): string => resolve(process.env.CLAUDE_CONFIG_DIR || join(homedir(), ".claude"));

export type Content = string | Uint8Array | AsyncIterable<Uint8Array> | Iterable<Uint8Array>;

/** Replaces a file whole or not at all. Unless a mode is given, only its user can read it. */
export async function replaceFile(path: string, content: Content, mode = 0o600): Promise<void> {
  await mkdir(dirname(path), { recursive: true, mode: mode === 0o600 ? 0o700 : 0o777 });
  const temporary = join(dirname(path), `.cairn-${randomUUID()}.tmp`);
  try {
    const file = await open(temporary, "wx", mode);
    try {
      await writeFile(file, content);
      await file.datasync();
    } finally {
      await file.close();
    }
    await rename(temporary, path);
  } catch (error) {
    await rm(temporary, { force: true });
    throw error;
  }
}

/** A JSON file's value, or undefined if there is no such file or it is blank. */
export async function readJsonFile(path: string): Promise<unknown> {
  const text = (await unless(readFile(path, "utf8"), "ENOENT"))?.trim();
  if (!text) return undefined;
  try {
    return JSON.parse(text);
  } catch (error) {
    // The parser's message quotes the file, which may hold a token.
    throw new CliError("FAILED", `${path} is not valid JSON`, "Mend the file, or move it away.", error);
  }
}

export function isRecord(value: unknown): value is Record<string, unknown> {
  return typeof value === "object" && value !== null && !Array.isArray(value);
}

/** Throws if a hook could leave nothing in the state folder, not even word of its own failure. */
export async function checkStateFolder(): Promise<void> {
  const probe = join(stateFolder(), `writable-${randomUUID()}`);
  try {
    await replaceFile(probe, "probe");
    await rm(probe);
  } catch (error) {
    const message = `Checkpoints cannot be queued in ${stateFolder()}: ${failureOf(error).message}`;
    throw new CliError("FAILED", message, "Make room there, or set XDG_STATE_HOME.", error);
  }
}
