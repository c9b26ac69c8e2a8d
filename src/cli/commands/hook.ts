import { text } from "node:stream/consumers";
import { asObject, tryParseJson } from "../../formats/text/json-values.js";
import type { Agent } from "../agents/core/agent.js";
import type { HookOptions } from "../agents/core/conversation.js";
import { type HookEvent, triggerOf } from "../agents/core/event.js";
import { failureOf } from "../base/errors.js";
import { safeLine, truncate } from "../base/text.js";
import { addExamples, type Definition } from "./shared/definition.js";
import { addHookOptions, agentArgument } from "./shared/hook-options.js";

export const hook: Definition = (command) => {
  addHookOptions(command.addArgument(agentArgument()))
    .description("What the hooks of `cairn init` run. It reads the event from standard input, and always exits with 0.")
    .action(async (agent: Agent, options: HookOptions) => {
      let event: HookEvent | undefined;
      let messages: string[] = [];
      try {
        event = agent.hooks.readEvent(asObject(tryParseJson(process.stdin.isTTY ? "" : await text(process.stdin))));
        // Most tool calls need no checkpoint. The hook ends here for those, before it loads the SDK and the workspace
        // code.
        if (!event || (event.tool && !triggerOf(event))) return;
        const { runHook } = await import("../actions/hook.js");
        messages = await runHook(agent, event, options, command.optsWithGlobals().url);
      } catch (error) {
        messages = [`No checkpoint was saved. ${failureOf(error).message}`];
      }
      if (messages.length > 0) {
        const message = safeLine(`Cairn: ${messages.map((one) => truncate(one, 400)).join(" ")}`);
        await write(process.stderr, message);
        const output = event && agent.hooks.output(event, message);
        if (output !== undefined) await write(process.stdout, output);
      }
      // Exiting at once ends any request that is still running, so that the agent does not wait for it. Its entry stays
      // queued.
      process.exit(0);
    });
  addExamples(command, [
    `echo '{"hook_event_name":"Stop","session_id":"ID","transcript_path":"ID.jsonl"}' | cairn hook claude`,
  ]);
};

const write = (stream: NodeJS.WriteStream, line: string): Promise<unknown> =>
  new Promise((resolve) => stream.write(`${line}\n`, resolve));
