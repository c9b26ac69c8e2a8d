import { Argument, type Command, InvalidArgumentError, Option } from "commander";
import type { Agent } from "../../agents/core/agent.js";
import { AGENTS, findAgent } from "../../agents/index.js";
import { repeatable } from "./options.js";
import { addRuleOptions, noRedactOption } from "./rule-options.js";

const AGENT_IDS = AGENTS.map(({ id }) => id).join(", ");

function parseAgent(word: string): Agent {
  const agent = findAgent(word);
  if (!agent) throw new InvalidArgumentError(`Allowed choices are ${AGENT_IDS}.`);
  return agent;
}

export const agentArgument = (): Argument => new Argument("<agent>", `one of ${AGENT_IDS}`).argParser(parseAgent);

export const agentOption = (help = "whose transcript it is, if the checkpoint does not tell"): Option =>
  new Option("--agent <agent>", `${help}: ${AGENT_IDS}`).argParser(parseAgent);

export const atMessageOption = (): Option =>
  new Option("--at-message <message>", "cut the conversation after this message, a number or id from `cairn messages`");

/** Adds the flags of `hook`. `init` takes them too, and writes them into the hooks' command. */
export function addHookOptions(command: Command): Command {
  command
    .addOption(noRedactOption())
    // Redaction is the default. Hooks that were installed with this flag still pass it.
    .addOption(new Option("--redact").hideHelp())
    .option(
      "-w, --workspace <[name=]dir>",
      "save this folder; repeatable (default: the project's repository)",
      repeatable,
    )
    .option("--no-workspace", "save only the conversation");
  return addRuleOptions(command);
}
