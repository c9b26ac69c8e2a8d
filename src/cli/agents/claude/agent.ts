import { join } from "node:path";
import { claudeConfigFolder } from "../../base/agent-folders.js";
import type { Agent } from "../core/agent.js";
import { isConversationId } from "../core/event.js";
import { hooksInSettings } from "../core/hook-settings.js";
import type { TranscriptLine } from "../core/lines.js";
import { HOOKED_EVENTS, output, readEvent } from "./events.js";
import { planMcp } from "./mcp.js";
import { readMessages } from "./messages.js";
import { companionFolder, transcriptPath } from "./paths.js";
import { pathRewriter } from "./relocate.js";
import { SKILL } from "./skill.js";

/** The longest that Claude Code allows a hook at its exit. A hook stops waiting for the server earlier. */
const TIMEOUT_SECONDS = 60;

const SETTINGS = hooksInSettings("claude", HOOKED_EVENTS, () => ({ timeout: TIMEOUT_SECONDS }));

export const CLAUDE_CODE: Agent = {
  id: "claude",
  name: "claude-code",
  title: "Claude Code",
  hooks: {
    files: (project) => ({
      project: join(project, ".claude", "settings.json"),
      local: join(project, ".claude", "settings.local.json"),
      user: join(claudeConfigFolder(), "settings.json"),
    }),
    installedCommands: SETTINGS.installedCommands,
    plan: async (path, command, mcp) => [...(await SETTINGS.plan(path, command)), await planMcp(path, mcp)],
    slashCommand: SKILL,
    readEvent,
    output,
  },
  transcript: {
    readMessages,
    // Gemini CLI's first line has a `sessionId` too, beside its `projectHash`.
    recognises: ({ type, message, sessionId, projectHash }) =>
      (typeof sessionId === "string" && !projectHash) || ((type === "user" || type === "assistant") && !!message),
    conversationId,
    // Only these belong to a transcript. The rest of Claude Code's folder holds credentials too.
    companions: { folder: companionFolder, subfolders: () => ["subagents", "tool-results"] },
  },
  resume: {
    transcriptPath: ({ project, id }) => transcriptPath(project, id),
    rewriter: ({ id }, transcript) => pathRewriter(id, transcript),
    variables: (): Record<string, string> =>
      process.env.CLAUDE_CONFIG_DIR ? { CLAUDE_CONFIG_DIR: claudeConfigFolder() } : {},
    command: ({ id }) => ["claude", "--resume", id],
  },
};

/** The last id counts, because a forked transcript starts with the entries of the conversation that it was forked from. */
function conversationId(lines: Iterable<TranscriptLine>): string | undefined {
  let id: string | undefined;
  for (const { record } of lines) if (isConversationId(record.sessionId)) id = record.sessionId;
  return id;
}
