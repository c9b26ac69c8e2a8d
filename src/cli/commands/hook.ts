import type { Agent } from "../agents/core/agent.js";
import type { HookOptions } from "../agents/core/conversation.js";
import { answerHook } from "./shared/answer-hook.js";
import { addExamples, type Definition } from "./shared/definition.js";
import { addHookOptions, agentArgument } from "./shared/hook-options.js";

export const hook: Definition = (command) => {
  addHookOptions(command.addArgument(agentArgument()))
    .description("What the hooks of `cairn init` run. It reads the event from standard input, and always exits with 0.")
    .action((agent: Agent, options: HookOptions) => answerHook(agent, options, { url: command.optsWithGlobals().url }));
  addExamples(command, [
    `echo '{"hook_event_name":"Stop","session_id":"ID","transcript_path":"ID.jsonl"}' | cairn hook claude`,
  ]);
};
