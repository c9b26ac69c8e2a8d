import { randomUUID } from "node:crypto";
import { rm } from "node:fs/promises";
import { join } from "node:path";
import { claudeConfigFolder, codexFolder, geminiFolder, opencodeDataFolder } from "./agent-folders.js";
import { realPath } from "./disk.js";
import { CliError, failureOf } from "./errors.js";
import { replaceFile } from "./files.js";
import { xdgFolder } from "./xdg.js";

/** Holds the saved tokens. */
export const configFolder = (): string => xdgFolder("XDG_CONFIG_HOME", ".config");
/** Holds what cannot be made again: the checkpoints that are not yet sent, and the journal that `undo` reads. */
export const stateFolder = (): string => xdgFolder("XDG_STATE_HOME", ".local/state");
/** Holds what only saves time. It can be deleted at any moment. */
export const cacheFolder = (): string => xdgFolder("XDG_CACHE_HOME", ".cache");

/** The real paths of the folders that no workspace captures: Cairn's, with its tokens and its store, and the agents'. */
export const privateFolders = (): string[] =>
  [configFolder, stateFolder, cacheFolder, claudeConfigFolder, codexFolder, geminiFolder, opencodeDataFolder].map(
    (folder) => realPath(folder()),
  );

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
