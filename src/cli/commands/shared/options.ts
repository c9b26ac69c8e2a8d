import { InvalidArgumentError, Option } from "commander";
import { LIMITS } from "../../../protocol/limits.js";
import { bytesOf, SIZE_EXAMPLE, secondsOf } from "../../base/amounts.js";

export const sessionOption = (): Option =>
  new Option("-s, --session <session>", "the session (default: CAIRN_SESSION, else the token's)");

export const dryRunOption = (): Option => new Option("--dry-run", "say what would happen, and change nothing");

export const REF_HELP = "an id or its unique start in the session; also a name, a sequence number or `latest`";

/** For an option that can be given several times. */
export function repeatable(value: string, earlier: string[] = []): string[] {
  return [...earlier, value];
}

export function parseCount(text: string): number {
  if (!/^\d{1,15}$/.test(text)) throw new InvalidArgumentError("It must be a whole number.");
  return Number(text);
}

/** Parses the number of a database, or a count of them. */
export function parseDatabase(text: string): number {
  const number = parseCount(text);
  if (number < 1 || number > LIMITS.databases)
    throw new InvalidArgumentError(`It must be from 1 to ${LIMITS.databases}.`);
  return number;
}

export const databaseOption = (description: string): Option =>
  new Option("--database <number>", description).argParser(parseDatabase);

function requireAmount(amount: number | undefined, example: string): number {
  if (amount === undefined) throw new InvalidArgumentError(`Write it like ${example}.`);
  return amount;
}

export const parseDuration = (text: string): number => requireAmount(secondsOf(text), "90s, 15m, 12h, 30d or 2w");
export const parseSize = (text: string): number => requireAmount(bytesOf(text), SIZE_EXAMPLE);

/** For a repeatable `NAME=VALUE` option. The value may hold `=`. */
export function repeatablePair(text: string, earlier: [string, string][] = []): [string, string][] {
  const at = text.indexOf("=");
  if (at < 1) throw new InvalidArgumentError("It needs a name, then =, then a value.");
  const name = text.slice(0, at);
  if (earlier.some(([other]) => other === name)) throw new InvalidArgumentError(`"${name}" is given twice.`);
  return [...earlier, [name, text.slice(at + 1)]];
}

/**
 * Wraps a parser so that `none` clears a setting. The value stays "none" until `orNull` converts it, because commander
 * turns a parser's null into "".
 */
export function clearable(parse: (text: string) => number): (text: string) => number | "none" {
  return (text) => (text === "none" ? text : parse(text));
}

export const orNull = (value: number | "none" | undefined): number | null | undefined =>
  value === "none" ? null : value;
