import type { Command } from "commander";
import type { Context } from "./context.js";

/** Gives a command its arguments, options, examples and action. `commands/index.ts` lists them all. */
export type Definition = (command: Command) => void;

/** Ends the command's help with lines that can be pasted. */
export function addExamples(command: Command, lines: string[]): Command {
  return command.addHelpText("after", `\nExamples:\n${lines.map((line) => `  ${line}`).join("\n")}`);
}

/**
 * Makes a commander callback of a handler, which is given the context, the options and then the arguments. A handler
 * fails by throwing a `CliError`, or whatever the SDK threw.
 */
export function withContext<Options, Arguments extends unknown[]>(
  handler: (context: Context, options: Options, ...args: Arguments) => Promise<void>,
): (this: Command) => Promise<void> {
  return async function (this: Command) {
    // The context is imported late because it loads the SDK, which most runs of a hook do not need.
    const { Context } = await import("./context.js");
    const context = new Context(this.optsWithGlobals());
    try {
      await handler(context, this.opts() as Options, ...(this.processedArgs as Arguments));
    } finally {
      context.out.clear();
    }
  };
}
