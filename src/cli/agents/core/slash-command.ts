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
