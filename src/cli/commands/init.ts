import { Option } from "commander";
import { type InitOptions, installHooks } from "../actions/init.js";
import type { Agent } from "../agents/core/agent.js";
import type { FileChange } from "../agents/core/install.js";
import type { Context } from "./shared/context.js";
import { addExamples, type Definition, withContext } from "./shared/definition.js";
import { addHookOptions, agentArgument } from "./shared/hook-options.js";
import { dryRunOption } from "./shared/options.js";

export const init: Definition = (command) => {
  command
    .description("Add Cairn's hooks and /checkpoint to a coding agent's settings for this folder. The rest is kept.")
    .addArgument(agentArgument())
    .option("--local", "use the project's settings that are not shared through git, if the agent has such")
    .addOption(
      new Option(
        "--user",
        "use your own settings, for every project; outside a repository, no files are saved",
      ).conflicts("local"),
    );
  addHookOptions(command)
    .option("--mcp", "also register `cairn mcp`, so that the agent can create and restore checkpoints itself")
    .option("--no-check", "do not ask the server whether the token can save, as when building an image")
    .option("--remove", "take the hooks, /checkpoint and the MCP server out again")
    .addOption(dryRunOption())
    .action(withContext(run));
  addExamples(command, [
    "cairn init claude",
    "cairn init codex --user",
    "cairn init gemini --mcp",
    "cairn init opencode --remove",
  ]);
};

async function run(context: Context, options: InitOptions, agent: Agent): Promise<void> {
  const { out } = context;
  const { remove, dryRun = false } = options;
  const { settings, command, changes, destination } = await installHooks(context, agent, options);
  const verb = ({ content }: FileChange): string =>
    content === undefined ? (dryRun ? "Would remove" : "Removed") : dryRun ? "Would write" : "Wrote";
  const changed = changes.map(({ path }) => path);
  out.result({ settings, command: command ?? null, changed, session: destination?.session ?? null, dryRun }, () => [
    ...changes.map((change) => `${verb(change)} ${change.path}`),
    ...(changes.length > 0 ? [] : [remove ? `${settings} has no hooks of Cairn's.` : `${settings} is already set up.`]),
    ...(destination
      ? [
          `Checkpoints go to ${destination.url}, in ${destination.session ? `session ${destination.session}` : "a session for each conversation"}.`,
        ]
      : []),
  ]);
}
