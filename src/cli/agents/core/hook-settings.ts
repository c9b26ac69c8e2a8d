// Most agents keep their hooks in a JSON file of one shape: { hooks: { EVENT: [{ matcher, hooks: [{ command }] }] } }.
import { CliError } from "../../base/errors.js";
import { isRecord } from "../../base/files.js";
import type { AgentHooks } from "./agent.js";
import { withMcpServer } from "./mcp-settings.js";
import { readSettings } from "./settings-file.js";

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
  /** What an event's hook has besides its type and command, such as a timeout. */
  fields(event: string): Record<string, unknown>;
}

interface SettingsOptions {
  allowsComments?: boolean;
  /** Set if the same file lists the MCP servers, under `mcpServers`: what Cairn's has besides its command. */
  mcpFields?: object;
}

export function hooksInSettings(
  agent: string,
  matchers: WantedHooks["matchers"],
  fields: WantedHooks["fields"],
  { allowsComments, mcpFields }: SettingsOptions = {},
): Pick<AgentHooks, "installedCommands" | "plan"> {
  return {
    async installedCommands(path) {
      const file = await readSettings(path, allowsComments).catch(() => undefined);
      return commandsIn(file?.value, agent);
    },
    async plan(path, command, mcp) {
      const { value, textWith } = await readSettings(path, allowsComments);
      const hooked = withHooks(value, { agent, matchers, fields }, command, path);
      const changed = mcpFields ? withMcpServer(hooked, ["mcpServers"], mcp, path, mcpFields) : hooked;
      return JSON.stringify(changed) === JSON.stringify(value) ? [] : [{ path, content: textWith(changed) }];
    },
  };
}

const hooksOf = (group: unknown): unknown[] => (isRecord(group) && Array.isArray(group.hooks) ? group.hooks : []);

/** The commands that run Cairn's hook, also those that the user has extended. */
function commandsIn(settings: unknown, agent: string): string[] {
  const groups = isRecord(settings) && isRecord(settings.hooks) ? Object.values(settings.hooks).flat() : [];
  const commands = groups.flatMap(hooksOf).map((hook) => (isRecord(hook) ? String(hook.command) : ""));
  return commands.filter((command) => new RegExp(String.raw`\bhook\W+${agent}\b`).test(command));
}

/**
 * A copy of `settings` in which Cairn's hooks run `command`, or without them if `command` is undefined. Every other
 * setting keeps its value and its position.
 */
function withHooks(
  settings: unknown,
  { agent, matchers, fields }: WantedHooks,
  command: string | undefined,
  path: string,
): unknown {
  const isOurs = (hook: unknown): boolean => isRecord(hook) && ourCommand(agent).test(String(hook.command));
  const refuse = (what: string): CliError =>
    new CliError("FAILED", `In ${path}, ${what}`, "Mend the file. Nothing was changed.");
  if (!isRecord(settings)) throw refuse("the settings are not a JSON object");
  if (!isRecord(settings.hooks ?? {})) throw refuse('"hooks" is not a JSON object');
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
    const ours = { matcher: matchers[event], hooks: [{ type: "command", command, ...fields(event) }] };
    if (wanted) others.splice(position < 0 ? others.length : position, 0, ours);
    if (others.length > 0) events.set(event, others);
    else events.delete(event);
  }
  if (events.size > 0) return { ...settings, hooks: Object.fromEntries(events) };
  const { hooks: _, ...withoutHooks } = settings;
  return hadEvents ? withoutHooks : settings;
}
