import type { Agent } from "../core/agent.js";
import { linesOf, parseJsonLine } from "../core/lines.js";
import { companionFolder, isConversationId, transcriptPath } from "./paths.js";
import { readTurn } from "./turn.js";

export const CLAUDE_CODE: Agent = {
  name: "claude-code",
  readTurn,
  transcriptPath,
  companionFolder,
  // Only these belong to a transcript. The rest of Claude Code's folder holds credentials too.
  companionSubfolders: ["subagents", "tool-results"],
  conversationId: (recorded, transcript) => (isConversationId(recorded) ? recorded : idInTranscript(transcript)),
};

/**
 * The last id counts, because a forked transcript starts with the entries of the conversation that it was forked from.
 */
function idInTranscript(chunks: Iterable<Buffer>): string | undefined {
  let id: string | undefined;
  for (const line of linesOf(chunks)) {
    const { sessionId } = parseJsonLine(line);
    if (isConversationId(sessionId)) id = sessionId;
  }
  return id;
}
