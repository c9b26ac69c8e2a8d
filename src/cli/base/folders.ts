import { randomUUID } from "node:crypto";
import { rm } from "node:fs/promises";
import { homedir } from "node:os";
import { isAbsolute, join, resolve } from "node:path";
import { CliError, failureOf } from "./errors.js";
import { replaceFile } from "./files.js";

function xdgFolder(variable: string, fallback: string): string {
  const root = process.env[variable];
  return join(root && isAbsolute(root) ? root : join(homedir(), fallback), "cairn");
}

/** Holds the saved tokens. */
export const configFolder = (): string => xdgFolder("XDG_CONFIG_HOME", ".config");
/** Holds what would be missed: checkpoints not yet sent, and where `undo` goes. */
export const stateFolder = (): string => xdgFolder("XDG_STATE_HOME", ".local/state");
/** Holds what only saves time. It can be deleted at any moment. */
export const cacheFolder = (): string => xdgFolder("XDG_CACHE_HOME", ".cache");
/** Claude Code's own, which holds its login and its transcripts. */
export const claudeConfigFolder = (): string => resolve(process.env.CLAUDE_CONFIG_DIR || join(homedir(), ".claude"));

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
