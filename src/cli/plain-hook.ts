// `cairn hook AGENT`, with no flag, runs after each of an agent's tool calls. So it has this entry of its own, which
// loads neither the parser of command lines nor the other commands.
import { findAgent } from "./agents/index.js";
import { answerHook } from "./commands/shared/answer-hook.js";

/** Starts the hook of the agent that `word` names. Returns false if it names none. */
export function startHook(word: string, afterSnapshot: () => void): boolean {
  const agent = findAgent(word);
  if (agent) void answerHook(agent, {}, { afterSnapshot });
  return agent !== undefined;
}
