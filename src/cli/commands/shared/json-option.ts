import { readFileSync } from "node:fs";
import { InvalidArgumentError } from "commander";
import { printParseErrorCode, visit } from "jsonc-parser";
import { parseExact } from "../../../formats/text/exact-numbers.js";
import { isObject } from "../../../formats/text/json-values.js";
import { repeatablePair } from "./options.js";

/** Parses an option that is JSON, or `@FILE`. Every number keeps its digits. */
function parseJson(given: string): unknown {
  const file = given.startsWith("@") ? given.slice(1) : undefined;
  const text = file === undefined ? given.replace(/^\ufeff/, "") : readText(file);
  try {
    return parseExact(text);
  } catch (error) {
    const fault = error instanceof SyntaxError ? describeFault(text) : "it is nested too deeply";
    throw new InvalidArgumentError(`${file ?? "It"} is not JSON: ${fault}.`);
  }
}

export function parseJsonObject(given: string): Record<string, unknown> {
  const value = parseJson(given);
  if (isObject(value)) return value;
  throw new InvalidArgumentError(`It must be a JSON object, such as '{"phase":"review"}'.`);
}

/** For a repeatable `NAME=JSON` or `NAME=@FILE` option. */
export function repeatableJsonPair(given: string, earlier: [string, unknown][] = []): [string, unknown][] {
  const [name, json] = repeatablePair(given, earlier as [string, string][]).at(-1) as [string, string];
  return [...earlier, [name, parseJson(json)]];
}

/** A file's text without its byte-order mark. Windows PowerShell writes UTF-16, which the mark shows. */
function readText(file: string): string {
  try {
    const bytes = readFileSync(file === "-" ? 0 : file);
    const encoding = { fffe: "utf-16le", feff: "utf-16be" }[bytes.toString("hex", 0, 2)] ?? "utf-8";
    return new TextDecoder(encoding, { fatal: true }).decode(bytes);
  } catch (error) {
    throw new InvalidArgumentError(`${file || "The file after @"} cannot be read: ${(error as Error).message}.`);
  }
}

/** The first fault and its place. `JSON.parse` often gives no place, and quotes the text, which may hold a secret. */
function describeFault(text: string): string {
  const faults: string[] = [];
  const onError = (code: number, _offset: number, _length: number, line: number, column: number): void => {
    const cause = printParseErrorCode(code).replace(/\B[A-Z]/g, " $&");
    faults.push(`${cause.toLowerCase()} at line ${line + 1}, column ${column + 1}`);
  };
  visit(text, { onError }, { disallowComments: true });
  return faults[0] ?? "it has a character that JSON does not allow";
}
