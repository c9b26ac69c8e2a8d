import { readFileSync } from "node:fs";
import { dirname, join } from "node:path";
import { asString, tryParseJson } from "../../../formats/text/json-values.js";
import { CliError } from "../../base/errors.js";
import type { SlashCommand } from "../core/agent.js";
import { type FileChange, readTextIfPresent } from "../core/install.js";
import { MCP_NAME } from "../core/mcp-settings.js";
import { CHECKPOINT_DESCRIPTION, checkpointInstructions } from "../core/slash-command.js";
import type { PluginSettings } from "./plugin/main.js";

const MARK = "// Written by `cairn init opencode`, which also replaces and removes it.";
/** Allows for a formatter that has spread the settings over several lines. */
const HOOK_COMMAND = /^const SETTINGS = \{\s*"?command"?:\s*(".*?(?<!\\)")/m;

export const pluginIn = (folder: string): string => join(folder, "plugins", "cairn.js");
export const folderOf = (plugin: string): string => dirname(dirname(plugin));

export async function installedCommands(path: string): Promise<string[]> {
  const command = asString(tryParseJson(HOOK_COMMAND.exec(readTextIfPresent(path) ?? "")?.[1] ?? ""));
  return command ? [command] : [];
}

/** The plugin is one file that needs no package, so it works wherever the project's files go. */
export async function planPlugin(path: string, command: string | undefined, mcp?: string[]): Promise<FileChange[]> {
  const present = readTextIfPresent(path);
  if (present !== undefined && !present.includes(MARK)) {
    if (command === undefined) return [];
    throw new CliError("FAILED", `${path} is a plugin of your own`, "Give it another name. Nothing was changed.");
  }
  const content =
    command === undefined ? undefined : pluginText({ command, mcp: mcp && { name: MCP_NAME, words: mcp } });
  return content === present ? [] : [{ path, content }];
}

function pluginText(settings: PluginSettings): string {
  const code = readFileSync(join(import.meta.dirname, "opencode-plugin.js"), "utf8");
  return `${MARK}\nconst SETTINGS = ${JSON.stringify(settings)};\n\n${code}`;
}

export const COMMAND: SlashCommand = {
  path: (plugin) => join(folderOf(plugin), "commands", "checkpoint.md"),
  // The plugin gives each command this variable.
  text: (program, mark) => `---
description: ${CHECKPOINT_DESCRIPTION}
# ${mark}
---
The user asked for: $ARGUMENTS

${checkpointInstructions(program, '--conversation "$CAIRN_CONVERSATION"')}`,
};
