import { type Command, Option } from "commander";
import { answerHook } from "../actions/answer-hook.js";
import type { Agent } from "../agents/core/agent.js";
import type { HookOptions } from "../agents/core/conversation.js";
import { cardNameOf } from "./resident/card.js";
import { serveHooks } from "./resident/serve.js";
import { startResident } from "./resident/start.js";
import { endHook, readHookInput } from "./resident/streams.js";
import { addExamples, type Definition } from "./shared/definition.js";
import { addHookOptions, agentArgument } from "./shared/hook-options.js";

interface Options extends HookOptions {
  /** Makes this process a resident, with a card of this name. `startResident` adds it to the end of a hook's arguments. */
  resident?: string;
}

export const hook: Definition = (command) => {
  addHookOptions(command.addArgument(agentArgument()))
    .description("What the hooks of `cairn init` run. It reads the event from standard input, and always exits with 0.")
    .addOption(new Option("--resident <card>").hideHelp())
    .action(run);
  addExamples(command, [
    `echo '{"hook_event_name":"Stop","session_id":"ID","transcript_path":"ID.jsonl"}' | cairn hook claude`,
  ]);
};

async function run(agent: Agent, { resident, ...options }: Options, command: Command): Promise<void> {
  const { url, hookInput } = command.optsWithGlobals<{ url?: string; hookInput?: string }>();
  const args = process.argv.slice(2);
  if (resident !== undefined) {
    return serveHooks(resident, args.slice(0, -2), async (input) => {
      const { event, printout, startSending, hasLeftAttempt = false } = await answerHook(agent, input, options, url);
      return { printout, afterwards: startSending, isLast: event?.kind === "exit" || hasLeftAttempt };
    });
  }
  const input = hookInput ?? (await readHookInput());
  const { event, printout, startSending } = await answerHook(agent, input, options, url);
  startSending?.();
  // The launcher looks for a resident only if the arguments start like those that `init` writes.
  const canUseResident = args[0] === "hook" && args[1] === agent.id;
  // The hook at the start is passed over, because Claude Code gives it variables that later ones lack.
  if (canUseResident && event && event.kind !== "start" && event.kind !== "exit")
    startResident(cardNameOf(agent.id, event.conversation), args);
  await endHook(printout);
}
