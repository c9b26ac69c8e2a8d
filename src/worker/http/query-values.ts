import { ApiError, quote } from "../../protocol/errors.js";
import { parseJsonText } from "../platform/json.js";

/** Turns all the texts that a URL gives for one parameter into the value that the route's schema checks. */
export type ParameterReader = (texts: string[], name: string) => unknown;

export function singleText(texts: string[], name: string): string {
  if (texts.length > 1) throw new ApiError("BAD_REQUEST", `The parameter ${quote(name)} is given twice`);
  return texts[0] ?? "";
}

const commaList: ParameterReader = (texts) =>
  texts.flatMap((text) => text.split(",").map((item) => item.trim())).filter(Boolean);
const json: ParameterReader = (texts, name) => parseJsonText(singleText(texts, name), `The parameter ${quote(name)}`);

/** The parameters that have a syntax of their own, which is the same on every route. */
export const PARAMETER_READERS = new Map<string, ParameterReader>([
  ["include", commaList],
  ["status", commaList],
  ["metadata", json],
  ["labels", json],
  // `?dryRun` with no value means true. If it were taken for false, the request would delete.
  ["dryRun", (texts, name) => singleText(texts, name) || "true"],
]);
