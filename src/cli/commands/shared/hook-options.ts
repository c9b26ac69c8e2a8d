import { Argument, type Command } from "commander";
import { repeatable } from "./options.js";
import { addRuleOptions } from "./rule-options.js";

export const agentArgument = (): Argument => new Argument("<agent>", "the agent").choices(["claude"]);

/** Adds the flags of `hook`. `init` takes them too, and writes them into the hooks' command. */
export function addHookOptions(command: Command): Command {
  command
    .option("--redact", "replace secrets of known formats in the transcript")
    .option(
      "-w, --workspace <[name=]dir>",
      "save this folder; repeatable (default: the project's repository)",
      repeatable,
    )
    .option("--no-workspace", "save only the conversation");
  return addRuleOptions(command);
}
