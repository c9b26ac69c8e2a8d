import { CLAUDE_CODE } from "./claude/agent.js";
import { CODEX } from "./codex/agent.js";
import type { Agent } from "./core/agent.js";
import type { Conversation } from "./core/conversation.js";
import { GEMINI_CLI } from "./gemini/agent.js";
import { OPENCODE } from "./opencode/agent.js";

/** The coding agents that Cairn has hooks for. */
export const AGENTS: Agent[] = [CLAUDE_CODE, CODEX, GEMINI_CLI, OPENCODE];

/** The agent that a word of the command line, or the `agent` of a session or a checkpoint, stands for. */
export const findAgent = (word: unknown): Agent | undefined =>
  AGENTS.find(({ id, name }) => word === id || word === name);

/** Version 0.1.0 had hooks only for Claude Code, and so recorded no agent. */
export const FIRST_AGENT: Agent = CLAUDE_CODE;

export const agentOf = ({ agent }: Conversation): Agent => findAgent(agent) ?? FIRST_AGENT;
