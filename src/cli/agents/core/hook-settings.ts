// Most agents keep their hooks in a JSON file of one shape: { hooks: { EVENT: [{ matcher, hooks: [{ command }] }] } }.
import { CliError } from "../../base/errors.js";
import { isRecord, readJsonFile } from "../../base/files.js";
import type { AgentHooks } from "./agent.js";
import { type FileChange, formatJsonLike, readTextIfPresent } from "./install.js";

const WORD = String.raw`(?:[\w@%+=:,./-]|'[^']*'|\\')+`;

/**
 * Matches a command that `init` wrote: the program and its flags, and nothing else. A command that also sets a variable
 * or runs another program was written by the user, and is left alone.
 */
const ourCommand = (agent: string): RegExp =>
  new RegExp(String.raw`^(?!\w+=)(?:${WORD} )?${WORD}(?<=(?:^|[ /])(?:cairn|cli\.js)'?) hook ${agent}(?: ${WORD})*$`);

interface WantedHooks {
  agent: string;
  /** The events to add a hook for. The value is the hook's matcher, such as the tools that it runs for. */
  matchers: Record<string, string | undefined>;
  /** What each hook has besides its type and command, such as a timeout. */
  fields: Record<string, unknown>;
}

export function hooksInSettings(
  agent: string,
  matchers: WantedHooks["matchers"],
  fields: WantedHooks["fields"],
): Pick<AgentHooks, "installedCommands" | "plan"> {
  return {
    installedCommands: (path) => installedCommands(agent, path),
    plan: async (path, command) => [await planSettings({ agent, matchers, fields }, path, command)],
  };
}

const hooksOf = (group: unknown): unknown[] => (isRecord(group) && Array.isArray(group.hooks) ? group.hooks : []);

/** The commands that run Cairn's hook, also those that the user has extended. */
async function installedCommands(agent: string, path: string): Promise<string[]> {
  const settings = await readJsonFile(path).catch(() => undefined);
  const groups = isRecord(settings) && isRecord(settings.hooks) ? Object.values(settings.hooks).flat() : [];
  const commands = groups.flatMap(hooksOf).map((hook) => (isRecord(hook) ? String(hook.command) : ""));
  return commands.filter((command) => new RegExp(String.raw`\bhook\W+${agent}\b`).test(command));
}

/**
 * The change that makes a settings file's Cairn hooks run `command`, or that removes them if `command` is undefined.
 * Every other setting keeps its value and its position. Returns undefined if the file is already right.
 */
async function planSettings(
  { agent, matchers, fields }: WantedHooks,
  path: string,
  command: string | undefined,
): Promise<FileChange | undefined> {
  const isOurs = (hook: unknown): boolean => isRecord(hook) && ourCommand(agent).test(String(hook.command));
  const settings = (await readJsonFile(path)) ?? {};
  const refuse = (what: string): CliError =>
    new CliError("FAILED", `In ${path}, ${what}`, "Mend the file. Nothing was changed.");
  if (!isRecord(settings)) throw refuse("the settings are not a JSON object");
  if (!isRecord(settings.hooks ?? {})) throw refuse('"hooks" is not a JSON object');
  const before = JSON.stringify(settings);
  const events = new Map(Object.entries(settings.hooks ?? {}));
  const hadEvents = events.size > 0;

  for (const event of new Set([...events.keys(), ...Object.keys(matchers)])) {
    const groups: unknown = events.get(event) ?? [];
    const wanted = command !== undefined && Object.hasOwn(matchers, event);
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
    const ours = { matcher: matchers[event], hooks: [{ type: "command", command, ...fields }] };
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
