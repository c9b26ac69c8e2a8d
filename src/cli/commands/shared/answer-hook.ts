import { text } from "node:stream/consumers";
import { asObject, tryParseJson } from "../../../formats/text/json-values.js";
import type { Agent } from "../../agents/core/agent.js";
import type { HookOptions } from "../../agents/core/conversation.js";
import { type HookEvent, triggerOf } from "../../agents/core/event.js";
import { failureOf } from "../../base/errors.js";
import { safeLine, truncate } from "../../base/text.js";

interface Answering {
  /** The value of `--url`. */
  url?: string;
  /** Is called once an event that asks for a snapshot has been dealt with. */
  afterSnapshot?: () => void;
}

/** Reads an agent's event from standard input, saves what it asks for, and exits with 0 whatever happens. */
export async function answerHook(agent: Agent, options: HookOptions, { url, afterSnapshot }: Answering): Promise<void> {
  let event: HookEvent | undefined;
  let messages: string[] = [];
  try {
    event = agent.hooks.readEvent(asObject(tryParseJson(process.stdin.isTTY ? "" : await text(process.stdin))));
    // Most tool calls need no checkpoint before they run. The hook then ends here, before it loads the workspace code.
    if (!event || (event.tool && !triggerOf(event))) return;
    const { runHook } = await import("../../actions/hook.js");
    messages = await runHook(agent, event, options, url);
    if (triggerOf(event)) afterSnapshot?.();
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
}

/** An agent that has closed the pipe does not want the message, so an error is ignored. */
const write = (stream: NodeJS.WriteStream, line: string): Promise<unknown> =>
  new Promise((resolve) => stream.on("error", resolve).write(`${line}\n`, resolve));
