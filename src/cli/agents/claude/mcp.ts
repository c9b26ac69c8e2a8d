import { homedir } from "node:os";
import { dirname, join } from "node:path";
import { claudeConfigFolder } from "../../base/agent-folders.js";
import type { FileChange } from "../core/install.js";
import { planMcpServer } from "../core/mcp-settings.js";

/** Claude Code keeps MCP servers apart from its hooks: a project's in `.mcp.json`, and all others in `.claude.json`. */
export function planMcp(settings: string, words: string[] | undefined): Promise<FileChange | undefined> {
  const project = dirname(dirname(settings));
  const own = join(process.env.CLAUDE_CONFIG_DIR ? claudeConfigFolder() : homedir(), ".claude.json");
  if (settings.endsWith(".local.json")) return planMcpServer(own, ["projects", project, "mcpServers"], words);
  const isUserWide = dirname(settings) === claudeConfigFolder();
  return planMcpServer(isUserWide ? own : join(project, ".mcp.json"), ["mcpServers"], words);
}
