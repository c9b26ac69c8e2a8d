import { isFields, showValue } from "../text/json-values.js";
import { oneLine } from "../text/one-line.js";
import { shellWord } from "../text/shell.js";

const TELLING_ARGUMENTS = ["command", "cmd", "file_path", "pattern", "path", "query", "url", "description", "prompt"];

/** A command that is given as a list of words, as it would be typed. Any other value as it is. */
export function asTyped(value: unknown): unknown {
  if (!Array.isArray(value) || !value.every((word) => typeof word === "string")) return value;
  const isShellScript = value.length === 3 && /^-l?c$/.test(value[1] ?? "");
  return isShellScript ? value[2] : value.map(shellWord).join(" ");
}

/** What a call did, in a line: its command, its file, or else its arguments. */
export function summarise(input: unknown): string {
  if (!isFields(input)) return oneLine(showValue(input, 0));
  const telling = TELLING_ARGUMENTS.map((name) => input[name]).find(Boolean);
  // The end of a long path says more than its start.
  if (telling) return oneLine(showValue(asTyped(telling), 0)).replace(/^(?:\/[^/ ]+){2,}((?:\/[^/ ]+){3})$/, "…$1");
  const pairs = Object.entries(input).slice(0, 8);
  return oneLine(pairs.map(([name, value]) => `${name}: ${oneLine(showValue(value, 0))}`).join(", "));
}
