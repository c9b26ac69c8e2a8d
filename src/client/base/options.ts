// Checks of what a caller passes, for the mistakes that would otherwise make a call reach the wrong data.
import { localError } from "./errors.js";

/** The options that every call takes. */
export const CALL_OPTIONS = ["signal", "timeoutMs", "retries"];

/** Refuses an option that is not among `known`. A misspelt option would be ignored, and its default used. */
export function checkOptions(caller: string, options: object, known: readonly string[]): void {
  const hint = `Its options are ${known.join(", ")}.`;
  if (typeof options !== "object" || options === null || Array.isArray(options) || options instanceof URL) {
    throw localError("BAD_REQUEST", `${caller} takes an object of options`, { hint });
  }
  const unknown = Object.keys(options).find((option) => !known.includes(option));
  if (unknown !== undefined) {
    throw localError("BAD_REQUEST", `${caller} has no option ${JSON.stringify(unknown)}`, { hint });
  }
}

/**
 * Refuses any of the fields `names` that is present but undefined, null or empty. Such a name usually comes from a
 * look-up that failed. Treating it as left out would select the default session, or every session.
 */
export function checkNames<Fields extends object>(
  caller: string,
  fields: Fields,
  names: readonly (keyof Fields & string)[],
): void {
  for (const name of names.filter((candidate) => candidate in fields)) {
    // The empty string is the name of the default namespace.
    const isMissing = (value: unknown): boolean =>
      value === undefined || value === null || (value === "" && name !== "namespace");
    const values: unknown[] = [fields[name]].flat();
    if (!values.some(isMissing)) continue;
    throw localError("BAD_REQUEST", `${caller} was given ${JSON.stringify(values.find(isMissing))} as its ${name}`, {
      hint: `Give the ${name} a value, or leave it out.`,
    });
  }
}

/** A copy without the fields that are undefined or empty, for a caller whose filters really are optional. */
export function givenFields<Fields extends object>(fields: Fields): Fields {
  const isGiven = ([name, value]: [string, unknown]): boolean =>
    value !== undefined && (value !== "" || name === "namespace");
  return Object.fromEntries(Object.entries(fields).filter(isGiven)) as Fields;
}
