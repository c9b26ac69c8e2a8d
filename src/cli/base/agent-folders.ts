// The coding agents' own folders. opencode's plugin bundles this file, so it imports little.
import { homedir } from "node:os";
import { join, resolve } from "node:path";
import { xdgFolder } from "./xdg.js";

// Each of these holds a coding agent's login, and its transcripts of every project.
export const claudeConfigFolder = (): string => resolve(process.env.CLAUDE_CONFIG_DIR || join(homedir(), ".claude"));
export const codexFolder = (): string => resolve(process.env.CODEX_HOME || join(homedir(), ".codex"));
export const geminiFolder = (): string => resolve(process.env.GEMINI_CLI_HOME || homedir(), ".gemini");
export const opencodeDataFolder = (): string => xdgFolder("XDG_DATA_HOME", ".local/share", "opencode");

export const opencodeConfigFolder = (): string => xdgFolder("XDG_CONFIG_HOME", ".config", "opencode");
