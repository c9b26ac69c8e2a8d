// Where the plugin keeps its copies of opencode's conversations. Both the plugin and the CLI use these.
import { basename, dirname, join } from "node:path";
import { opencodeDataFolder } from "../../../base/agent-folders.js";

export const SUBAGENTS = "subagents";
/** The name of opencode's own folder of long tool results, and that of the folder with a conversation's copies. */
export const TOOL_RESULTS = "tool-output";

export const companionFolder = (id: string): string => join(opencodeDataFolder(), "cairn", id);

export const transcriptPath = (id: string): string => `${companionFolder(id)}.jsonl`;

/** The name of the file, if `path` is that of a long tool result. A tool could give any path, even a credential's. */
export function toolResultName(path: unknown): string | undefined {
  if (typeof path !== "string" || basename(dirname(path)) !== TOOL_RESULTS) return undefined;
  return /^tool_\w+$/.exec(basename(path))?.[0];
}
