import { Argument, type Command, Option } from "commander";
import { repeatable } from "./options.js";
import { addRuleOptions, noRedactOption } from "./rule-options.js";

export const agentArgument = (): Argument => new Argument("<agent>", "the agent").choices(["claude"]);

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
