// A filter is a command in git's settings, which `.gitattributes` applies to files by its name.
import { git, tryGit } from "./run.js";

/** The commands that Git LFS and git-crypt set up. They name an installed program, and no file of the project. */
const INSTALLED_PROGRAM = /^"?(\/\S*\/)?git-(lfs|crypt)"? [\w %-]+$/;

async function readFilterCommands(folder: string): Promise<{ name: string; kind: string; command: string }[]> {
  const text = await tryGit(folder, ["config", "-z", "--get-regexp", String.raw`^filter\..*\.(clean|smudge|process)$`]);
  const settings = [...(text ?? "").matchAll(/filter\.([^\n]*)\.(\w+)\n([^\0]*)\0/g)];
  // If a key is set twice, git uses the last value.
  const last = new Map(
    settings.map(([, name = "", kind = "", command = ""]) => [name + kind, { name, kind, command }]),
  );
  return [...last.values()];
}

/** Those of the named filters that have no command here with which git could clean a file. */
export async function filtersNotSetUp(folder: string, names: string[]): Promise<string[]> {
  if (names.length === 0) return [];
  const commands = (await readFilterCommands(folder)).filter(({ kind, command }) => kind !== "smudge" && command);
  return names.filter((name) => !commands.some((command) => command.name === name));
}

/** The names of the filters that the attributes give to any of `paths`. */
export async function filtersOf(
  folder: string,
  paths: string[],
  { env, cached = false }: { env?: Record<string, string>; cached?: boolean } = {},
): Promise<string[]> {
  const args = ["check-attr", ...(cached ? ["--cached"] : []), "-z", "--stdin", "filter"];
  const fields = (await git(folder, args, { env, input: paths.map((path) => `${path}\0`).join("") })).split("\0");
  return [...new Set(fields.filter((value, at) => at % 3 === 2 && !/^(unspecified|unset|set)$/.test(value)))];
}

/**
 * Variables that turn off every filter but those of Git LFS and git-crypt. A filter such as `sh tools/clean.sh` would
 * otherwise run a file that has just come from a checkpoint.
 */
export async function withoutProjectFilters(folder: string): Promise<Record<string, string>> {
  const unsafe = (await readFilterCommands(folder)).filter(({ command }) => !INSTALLED_PROGRAM.test(command));
  return settingsAsVariables(
    unsafe.flatMap(({ name, kind }): [string, string][] => [
      [`filter.${name}.${kind}`, ""],
      [`filter.${name}.required`, "false"],
    ]),
  );
}

/** Variables that give git these settings, after any that the user gives it in the same way. */
export function settingsAsVariables(settings: [key: string, value: string][]): Record<string, string> {
  const first = Number(process.env.GIT_CONFIG_COUNT) || 0;
  const variables = settings.flatMap(([key, value], at) => [
    [`GIT_CONFIG_KEY_${first + at}`, key],
    [`GIT_CONFIG_VALUE_${first + at}`, value],
  ]);
  return { ...Object.fromEntries(variables), GIT_CONFIG_COUNT: String(first + settings.length) };
}
