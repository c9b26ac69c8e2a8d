import type { Agent } from "./agent.js";
import { type FileChange, readTextIfPresent } from "./install.js";

/**
 * The change that installs `/checkpoint` beside the hooks in `hookFile`, or removes it if `program` is undefined. It is
 * `{ taken }` if the user has a command of that name, and undefined if there is nothing to change.
 */
export function planSlashCommand(
  { id, hooks: { slashCommand } }: Agent,
  hookFile: string,
  program: string | undefined,
): FileChange | { taken: string } | undefined {
  if (!slashCommand) return undefined;
  const mark = `Written by \`cairn init ${id}\`, which also replaces and removes it.`;
  const path = slashCommand.path(hookFile);
  const present = readTextIfPresent(path);
  if (present !== undefined && !present.includes(mark)) return program === undefined ? undefined : { taken: path };
  const content = program === undefined ? undefined : slashCommand.text(program, mark);
  return content === present ? undefined : { path, content };
}

/** What `/checkpoint` tells the model to do. `flag` names the conversation, if the agent tells a command its id. */
export function checkpointInstructions(program: string, flag?: string): string {
  const command = (name: string): string => [program, "checkpoint", name, ...(flag ? [flag] : [])].join(" ");
  return `Run the one command that fits, quoting NAME and REF for the shell, and report what it prints.
If nothing was asked for, create a checkpoint.

- create: \`${command("create")} [NAME]\`
- list: \`${command("list")}\`
- restore: \`${command("restore")} REF\`

A restore changes the files on disk and not this conversation, so read a file again before you edit it.
`;
}

export const CHECKPOINT_DESCRIPTION = "Create, list or restore Cairn checkpoints of this conversation and its files.";
