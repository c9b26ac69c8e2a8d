import { InvalidArgumentError, Option } from "commander";
import { isRecord } from "./files.js";

export const sessionOption = (): Option =>
  new Option("-s, --session <session>", "the session (default: CAIRN_SESSION, else the token's)");

export const dryRunOption = (): Option => new Option("--dry-run", "say what would happen, and change nothing");

export const REF_HELP = "an id or its unique start; in a session also a name, a sequence number or `latest`";

/** For an option that can be given several times. */
export function repeatable(value: string, earlier: string[] = []): string[] {
  return [...earlier, value];
}

export function parseCount(text: string): number {
  if (!/^\d{1,15}$/.test(text)) throw new InvalidArgumentError("It must be a whole number.");
  return Number(text);
}

function parseAmount(text: string, units: Map<string, number>, example: string): number {
  const [, amount, unit = ""] = /^(\d+(?:\.\d+)?) ?([a-z]*)$/.exec(text.trim().toLowerCase()) ?? [];
  const size = units.get(unit);
  if (amount === undefined || size === undefined) throw new InvalidArgumentError(`Write it like ${example}.`);
  return Math.round(Number(amount) * size);
}

const SECONDS = new Map(Object.entries({ "": 1, s: 1, m: 60, h: 3600, d: 86_400, w: 604_800 }));

/** `90`, `15m`, `12h`, `30d` or `2w`, in seconds. */
export const parseDuration = (text: string): number => parseAmount(text, SECONDS, "90s, 15m, 12h, 30d or 2w");

const BYTES = new Map<string, number>([
  ["", 1],
  ["b", 1],
  ...[..."kmgt"].flatMap((letter, index): [string, number][] => [
    [letter, 1000 ** (index + 1)],
    [`${letter}b`, 1000 ** (index + 1)],
    [`${letter}ib`, 1024 ** (index + 1)],
  ]),
]);

/** `500`, `20MB` or `1GiB`, in bytes. */
export const parseSize = (text: string): number => parseAmount(text, BYTES, "500KB, 20MB or 1GiB");

export function parseJsonObject(text: string): Record<string, unknown> {
  try {
    const value: unknown = JSON.parse(text);
    if (isRecord(value)) return value;
  } catch {
    // The message below covers text that is not JSON too.
  }
  throw new InvalidArgumentError(`It must be a JSON object, such as '{"phase":"review"}'.`);
}

/** For a repeatable `NAME=VALUE` option. The value may hold `=`. */
export function repeatablePair(text: string, earlier: [string, string][] = []): [string, string][] {
  const at = text.indexOf("=");
  if (at < 1) throw new InvalidArgumentError("It needs a name, then =, then a value.");
  const name = text.slice(0, at);
  if (earlier.some(([other]) => other === name)) throw new InvalidArgumentError(`"${name}" is given twice.`);
  return [...earlier, [name, text.slice(at + 1)]];
}

/** Lets a setting be cleared with `none`. It stays that word until `orNull`, because commander turns null into "". */
export function clearable(parse: (text: string) => number): (text: string) => number | "none" {
  return (text) => (text === "none" ? text : parse(text));
}

export const orNull = (value: number | "none" | undefined): number | null | undefined =>
  value === "none" ? null : value;
