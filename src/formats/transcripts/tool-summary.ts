import { isObject, valueToText } from "../text/json-values.js";
import { oneLine } from "../text/one-line.js";
import { shellWord } from "../text/shell.js";

/** The arguments that best describe a tool call, in order of preference. */
const MAIN_ARGUMENT_NAMES = ["command", "cmd", "file_path", "pattern", "path", "query", "url", "description", "prompt"];

/**
 * Turns a command that is given as a list of words into the line that a person would type. For `["bash", "-lc",
 * SCRIPT]` that is the script alone. Any value other than a list of strings is returned unchanged.
 */
export function asCommandLine(value: unknown): unknown {
  if (!Array.isArray(value) || !value.every((word) => typeof word === "string")) return value;
  const isShellScript = value.length === 3 && /^-l?c$/.test(value[1] ?? "");
  return isShellScript ? value[2] : value.map(shellWord).join(" ");
}

/** Describes a tool call in one line: by its main argument, such as its command or file, or else by its first eight. */
export function summariseToolInput(input: unknown): string {
  if (!isObject(input)) return oneLine(valueToText(input, 0));
  const mainArgument = MAIN_ARGUMENT_NAMES.map((name) => input[name]).find(Boolean);
  // A long absolute path is cut to its last three names, because those are what tell one file from another.
  if (mainArgument)
    return oneLine(valueToText(asCommandLine(mainArgument), 0)).replace(/^(?:\/[^/ ]+){2,}((?:\/[^/ ]+){3})$/, "…$1");
  const pairs = Object.entries(input).slice(0, 8);
  return oneLine(pairs.map(([name, value]) => `${name}: ${oneLine(valueToText(value, 0))}`).join(", "));
}
