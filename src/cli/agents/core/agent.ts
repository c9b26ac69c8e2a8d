import type { Turn, TurnStart } from "./turn.js";

/**
 * What taking a snapshot and resuming need to know about one coding agent. Each agent's folder exports one of these.
 */
export interface Agent {
  /** The `agent` of the sessions that its hooks save to. */
  name: string;
  /** Reads a transcript's last turn. `chunks` start at the offset of `from`, or without that at the first byte. */
  readTurn(chunks: Iterable<Buffer>, from?: TurnStart): Turn;
  /** Where the agent, started in `project`, looks for the transcript of a conversation. */
  transcriptPath(project: string, id: string): string;
  /** The folder that holds a transcript's companion files: those that it refers to, such as subagents' transcripts. */
  companionFolder(transcript: string): string;
  /** The folders inside that one which are saved and restored. Nothing else in it is read or written. */
  companionSubfolders: string[];
  /** The conversation's id: `recorded` if that is a valid one, else the id that the transcript names, if any. */
  conversationId(recorded: unknown, transcript: Iterable<Buffer>): string | undefined;
}
