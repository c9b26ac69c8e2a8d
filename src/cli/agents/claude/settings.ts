import { existsSync, readFileSync, realpathSync, rmdirSync, rmSync, statSync } from "node:fs";
import { delimiter, dirname, join } from "node:path";
import { shellWord } from "../../../formats/text/shell.js";
import { CliError, hasCode } from "../../frame/errors.js";
import { isRecord, readJsonFile, replaceFile } from "../../frame/files.js";
import { realFolder } from "../../workspace/disk.js";
import { HOOKED_EVENTS } from "./events.js";

/** The most that Claude Code allows at its exit. A hook gives up on the server long before. */
const TIMEOUT_SECONDS = 60;
const WORD = String.raw`(?:[\w@%+=:,./-]|'[^']*'|\\')+`;
/** Only the program and its flags. A line that also sets a variable, or runs something else, is the user's own. */
const OUR_COMMAND = new RegExp(
  String.raw`^(?!\w+=)(?:${WORD} )?${WORD}(?<=(?:^|[ /])(?:cairn|cli\.js)'?) hook claude(?: ${WORD})*$`,
);
const SKILL_MARK = "<!-- Written by `cairn init claude`, which also replaces and removes it. -->";

/** A file as it should be. Without content, it should not exist. */
export interface Change {
  path: string;
  content: string | undefined;
}

/** How a shell starts this very program: by name if PATH leads to it, which also works on the next machine. */
export function programCommand(): string {
  const program = realpathSync(process.argv[1] ?? "");
  const folders = (process.env.PATH ?? "").split(delimiter);
  // npx and npm scripts put folders on PATH that a hook will not have.
  const found = folders
    .map((folder) => join(folder, "cairn"))
    .find((path) => !path.includes("node_modules") && existsSync(path));
  return found && realpathSync(found) === program ? "cairn" : [process.execPath, program].map(shellWord).join(" ");
}

const isOurs = (hook: unknown): boolean => isRecord(hook) && OUR_COMMAND.test(String(hook.command));
const hooksOf = (group: unknown): unknown[] => (isRecord(group) && Array.isArray(group.hooks) ? group.hooks : []);

/** Cairn's hook commands in a settings file. */
export async function installedCommands(path: string): Promise<string[]> {
  const settings = await readJsonFile(path).catch(() => undefined);
  const groups = isRecord(settings) && isRecord(settings.hooks) ? Object.values(settings.hooks).flat() : [];
  return groups.flatMap(hooksOf).flatMap((hook) => (isRecord(hook) && isOurs(hook) ? [String(hook.command)] : []));
}

/** The settings with Cairn's hooks running `command`, or without them. All else keeps its value and its place. */
export async function planSettings(path: string, command: string | undefined): Promise<Change | undefined> {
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
    const place = groups.findIndex((group) => hooksOf(group).some(isOurs));
    if (place < 0 && !wanted) continue;
    const others = groups.flatMap((group) => {
      const hooks = hooksOf(group).filter((hook) => !isOurs(hook));
      return hooks.length === hooksOf(group).length ? [group] : hooks.length > 0 ? [{ ...group, hooks }] : [];
    });
    const ours = { matcher: HOOKED_EVENTS[event], hooks: [{ type: "command", command, timeout: TIMEOUT_SECONDS }] };
    if (wanted) others.splice(place < 0 ? others.length : place, 0, ours);
    if (others.length > 0) events.set(event, others);
    else events.delete(event);
  }
  if (events.size > 0) settings.hooks = Object.fromEntries(events);
  else if (hadEvents) delete settings.hooks;

  if (JSON.stringify(settings) === before) return undefined;
  return { path, content: Object.keys(settings).length > 0 ? inStyleOf(readIfThere(path), settings) : undefined };
}

/** Keeps the file's indentation, line ends and byte-order mark, so that its diff shows only the hooks. */
function inStyleOf(text: string | undefined, value: unknown): string {
  const indent = /^[ \t]+(?=")/m.exec(text ?? "")?.[0] ?? "  ";
  const end = text?.trim() && !text.endsWith("\n") ? "" : "\n";
  const json = `${text?.startsWith("\ufeff") ? "\ufeff" : ""}${JSON.stringify(value, null, indent)}${end}`;
  return text?.includes("\r\n") ? json.replaceAll("\n", "\r\n") : json;
}

/** The `/checkpoint` command, or its removal. "taken" if the user has one of their own. */
export function planSkill(claudeFolder: string, program: string | undefined): Change | "taken" | undefined {
  const path = join(claudeFolder, "skills", "checkpoint", "SKILL.md");
  const present = readIfThere(path);
  if (present !== undefined && !present.includes(SKILL_MARK)) return program === undefined ? undefined : "taken";
  const content = program === undefined ? undefined : skill(program);
  return content === present ? undefined : { path, content };
}

const skill = (program: string): string => `---
name: checkpoint
description: Create, list or restore Cairn checkpoints of this conversation and its files.
argument-hint: "[create [NAME] | list | restore REF]"
disable-model-invocation: true
allowed-tools: ${JSON.stringify(`Bash(${program} checkpoint:*)`)}
---
${SKILL_MARK}

The user asked for: $ARGUMENTS

Run the one command that fits, quoting NAME and REF for the shell, and report what it prints.
If nothing was asked for, create a checkpoint.

- create: \`${program} checkpoint create --claude-session "\${CLAUDE_SESSION_ID}" [NAME]\`
- list: \`${program} checkpoint list --claude-session "\${CLAUDE_SESSION_ID}"\`
- restore: \`${program} checkpoint restore --claude-session "\${CLAUDE_SESSION_ID}" REF\`

A restore changes the files on disk and not this conversation, so read a file again before you edit it.
`;

/** Writes through a symlink, and keeps the file's permissions. */
export async function applyChange({ path, content }: Change, claudeFolder: string): Promise<void> {
  const real = realFolder(path);
  if (content !== undefined || real !== join(realFolder(dirname(path)), path.slice(dirname(path).length))) {
    const mode = statSync(real, { throwIfNoEntry: false })?.mode ?? 0o644;
    return replaceFile(real, content ?? "{}\n", mode & 0o777);
  }
  rmSync(path);
  try {
    for (let folder = dirname(path); folder.startsWith(claudeFolder); folder = dirname(folder)) rmdirSync(folder);
  } catch (error) {
    if (!hasCode(error, "ENOTEMPTY", "EEXIST", "ENOTDIR", "EBUSY")) throw error;
  }
}

const readIfThere = (path: string): string | undefined => (existsSync(path) ? readFileSync(path, "utf8") : undefined);
