import { asObject, tryParseJson } from "../../formats/text/json-values.js";
import type { Agent } from "../agents/core/agent.js";
import type { HookOptions } from "../agents/core/conversation.js";
import { type HookEvent, triggerOf } from "../agents/core/event.js";
import { failureOf } from "../base/errors.js";
import { safeLine, truncate } from "../base/text.js";
import type { HookOutcome } from "./hook.js";

/** What a hook is to print. */
export interface Printout {
  stdout: string;
  stderr: string;
}

/** Saves what an agent's event asks for. It never throws: a failure is part of what the hook prints. */
export async function answerHook(
  agent: Agent,
  input: string,
  options: HookOptions,
  urlFlag: string | undefined,
): Promise<HookOutcome & { event?: HookEvent; printout: Printout }> {
  let event: HookEvent | undefined;
  let outcome: HookOutcome = { messages: [] };
  try {
    event = agent.hooks.readEvent(asObject(tryParseJson(input)));
    // Most tool calls need no checkpoint before they run, and the workspace's code is then not loaded.
    if (event && (!event.tool || triggerOf(event))) {
      const { runHook } = await import("./hook.js");
      outcome = await runHook(agent, event, options, urlFlag);
    }
  } catch (error) {
    outcome = { messages: [`No checkpoint was saved. ${failureOf(error).message}`] };
  }
  return { ...outcome, event, printout: printoutOf(agent, event, outcome.messages) };
}

function printoutOf(agent: Agent, event: HookEvent | undefined, messages: string[]): Printout {
  if (messages.length === 0) return { stdout: "", stderr: "" };
  const message = safeLine(`Cairn: ${messages.map((one) => truncate(one, 400)).join(" ")}`);
  const output = event && agent.hooks.output(event, message);
  return { stdout: output === undefined ? "" : `${output}\n`, stderr: `${message}\n` };
}
