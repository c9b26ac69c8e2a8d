// This becomes dist/cli.js. It hands a hook to its resident if it can, and only otherwise loads the rest of the CLI.

import { askResident, mayHaveResident } from "./commands/resident/ask.js";
import { endHook, readHookInput } from "./commands/resident/streams.js";
import type * as Main from "./main.js";

async function launch(args: string[]): Promise<void> {
  const [command, agent = ""] = args;
  const asksForHelp = args.includes("--help") || args.includes("-h");
  if (command !== "hook" || asksForHelp || !mayHaveResident(agent)) return runInFull(args);
  const input = await readHookInput();
  const printout = await askResident(agent, args, input);
  return printout ? endHook(printout) : runInFull(args, input);
}

function runInFull(args: string[], hookInput?: string): Promise<void> {
  // From 22.8 on, Node can keep compiled code. It does so beside the code itself, which only those who can change the
  // code can write to.
  require("node:module").enableCompileCache?.(`${import.meta.dirname}/.compiled`);
  return (require("./cli.cjs") as typeof Main).main(args, hookInput);
}

void launch(process.argv.slice(2));
