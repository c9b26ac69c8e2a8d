import { realPath } from "../../base/disk.js";
import type { Agent } from "./agent.js";
import { programCommand } from "./install.js";

/** The commands of Cairn's hooks that were installed for `project` itself. In the home folder, those are the user's. */
export async function projectHooks({ hooks }: Agent, project: string): Promise<string[]> {
  const files = hooks.files(project);
  if (realPath(files.project) === realPath(files.user)) return [];
  const own = files.local ? [files.project, files.local] : [files.project];
  return (await Promise.all(own.map(hooks.installedCommands))).flat();
}

const userHooks = ({ hooks }: Agent, project: string): Promise<string[]> =>
  hooks.installedCommands(hooks.files(project).user);

/**
 * Whether the hooks that run in `project` were installed for all of the user's folders, and not for this one. The
 * settings files tell, because the hooks' command is the same in both cases.
 */
export async function areHooksUserWide(agent: Agent, project: string): Promise<boolean> {
  const [own, users] = await Promise.all([projectHooks(agent, project), userHooks(agent, project)]);
  return users.length > 0 && own.length === 0;
}

/** Whether hooks in `project` run this very program. Restored settings may name its path on another machine. */
export async function hasWorkingHooks(agent: Agent, project: string): Promise<boolean> {
  const commands = (await Promise.all([projectHooks(agent, project), userHooks(agent, project)])).flat();
  return commands.some((command) => command.startsWith(`${programCommand()} `));
}
