import { join } from "node:path";
import { CliError } from "../../base/errors.js";
import { isRecord, readJsonFile } from "../../base/files.js";
import { claudeConfigFolder } from "../../base/folders.js";
import { type FileChange, formatJsonLike, programCommand, readTextIfPresent } from "../core/install.js";
import { HOOKED_EVENTS } from "./events.js";

/**
 * The hooks' timeout, which is the longest that Claude Code allows at its exit. A hook stops waiting for the server
 * earlier.
 */
const TIMEOUT_SECONDS = 60;
const WORD = String.raw`(?:[\w@%+=:,./-]|'[^']*'|\\')+`;
/**
 * Matches a command that `init` wrote: the program and its flags, and nothing else. A command that also sets a variable
 * or runs another program was written by the user, and is left alone.
 */
const OUR_COMMAND = new RegExp(
  String.raw`^(?!\w+=)(?:${WORD} )?${WORD}(?<=(?:^|[ /])(?:cairn|cli\.js)'?) hook claude(?: ${WORD})*$`,
);

const isOurs = (hook: unknown): boolean => isRecord(hook) && OUR_COMMAND.test(String(hook.command));
const hooksOf = (group: unknown): unknown[] => (isRecord(group) && Array.isArray(group.hooks) ? group.hooks : []);

/** Cairn's hook commands in a settings file. */
export async function installedCommands(path: string): Promise<string[]> {
  const settings = await readJsonFile(path).catch(() => undefined);
  const groups = isRecord(settings) && isRecord(settings.hooks) ? Object.values(settings.hooks).flat() : [];
  return groups.flatMap(hooksOf).flatMap((hook) => (isRecord(hook) && isOurs(hook) ? [String(hook.command)] : []));
}

/**
 * The change that makes a settings file's Cairn hooks run `command`, or that removes them if `command` is undefined.
 * Every other setting keeps its value and its position. Returns undefined if the file is already right.
 */
export async function planSettings(path: string, command: string | undefined): Promise<FileChange | undefined> {
  const settings = (await readJsonFile(path)) ?? {};
  const refuse = (what: string): CliError =>
    new CliError("FAILED", `In ${path}, ${what}`, "Mend the file. Nothing was changed.");
  if (!isRecord(settings)) throw refuse("the settings are not a JSON object");
  if (!isRecord(settings.hooks ?? {})) throw refuse('"hooks" is not a JSON object');
  const before = JSON.stringify(settings);
  const events = new Map(Object.entries(settings.hooks ?? {}));
  const hadEvents = events.size > 0;

  for (const event of new Set([...events.keys(), ...Object.keys(HOOKED_EVENTS)])) {
    const groups: unknown = events.get(event) ?? [];
    const wanted = command !== undefined && Object.hasOwn(HOOKED_EVENTS, event);
    if (!Array.isArray(groups)) {
      if (wanted) throw refuse(`"hooks.${event}" is not a list`);
      continue;
    }
    const position = groups.findIndex((group) => hooksOf(group).some(isOurs));
    if (position < 0 && !wanted) continue;
    const others = groups.flatMap((group) => {
      const hooks = hooksOf(group).filter((hook) => !isOurs(hook));
      return hooks.length === hooksOf(group).length ? [group] : hooks.length > 0 ? [{ ...group, hooks }] : [];
    });
    const ours = { matcher: HOOKED_EVENTS[event], hooks: [{ type: "command", command, timeout: TIMEOUT_SECONDS }] };
    if (wanted) others.splice(position < 0 ? others.length : position, 0, ours);
    if (others.length > 0) events.set(event, others);
    else events.delete(event);
  }
  if (events.size > 0) settings.hooks = Object.fromEntries(events);
  else if (hadEvents) delete settings.hooks;

  if (JSON.stringify(settings) === before) return undefined;
  return {
    path,
    content: Object.keys(settings).length > 0 ? formatJsonLike(readTextIfPresent(path), settings) : undefined,
  };
}

/** Whether a `.claude` folder's settings have any of Cairn's hooks. */
export async function hasHooksIn(folder: string): Promise<boolean> {
  const files = ["settings.json", "settings.local.json"].map((name) => join(folder, name));
  return (await Promise.all(files.map(installedCommands))).flat().length > 0;
}

/** Whether hooks in `project` run this very program. Restored settings may name its path on another machine. */
export async function hasWorkingHooks(project: string): Promise<boolean> {
  const files = [
    join(project, ".claude", "settings.json"),
    join(project, ".claude", "settings.local.json"),
    join(claudeConfigFolder(), "settings.json"),
  ];
  const commands = (await Promise.all(files.map(installedCommands))).flat();
  return commands.some((command) => command.startsWith(`${programCommand()} `));
}
