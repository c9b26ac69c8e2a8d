import { randomUUID } from "node:crypto";
import { rm } from "node:fs/promises";
import { homedir } from "node:os";
import { isAbsolute, join, resolve } from "node:path";
import { realPath } from "./disk.js";
import { CliError, failureOf } from "./errors.js";
import { replaceFile } from "./files.js";

function xdgFolder(variable: string, fallback: string): string {
  const root = process.env[variable];
  return join(root && isAbsolute(root) ? root : join(homedir(), fallback), "cairn");
}

/** Holds the saved tokens. */
export const configFolder = (): string => xdgFolder("XDG_CONFIG_HOME", ".config");
/** Holds what cannot be made again: the checkpoints that are not yet sent, and the journal that `undo` reads. */
export const stateFolder = (): string => xdgFolder("XDG_STATE_HOME", ".local/state");
/** Holds what only saves time. It can be deleted at any moment. */
export const cacheFolder = (): string => xdgFolder("XDG_CACHE_HOME", ".cache");
/** Claude Code's config folder, which holds its login and its transcripts. No workspace may capture it. */
export const claudeConfigFolder = (): string => resolve(process.env.CLAUDE_CONFIG_DIR || join(homedir(), ".claude"));

/**
 * The real paths of the folders that no workspace captures. Cairn's hold its tokens and its store, and Claude Code's
 * holds its login and the transcripts of every project.
 */
export const privateFolders = (): string[] =>
  [configFolder(), stateFolder(), cacheFolder(), claudeConfigFolder()].map(realPath);

/**
 * Throws if the state folder cannot be written. A hook could then store neither its checkpoint nor the fact that it
 * failed, so an empty queue would not mean that all is saved.
 */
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
