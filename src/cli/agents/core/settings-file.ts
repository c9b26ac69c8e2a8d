// Reads and writes an agent's JSON settings, so that a diff of the file shows only what was changed.
import { isRecord, readJsonFile } from "../../base/files.js";
import { formatJsonLike, readTextIfPresent } from "./install.js";

export interface SettingsFile {
  /** An empty object if there is no file. */
  value: unknown;
  /** The file's content with another value, or undefined if it would be left with nothing. */
  textWith(changed: unknown): string | undefined;
}

export async function readSettings(path: string, allowsComments = false): Promise<SettingsFile> {
  const text = readTextIfPresent(path);
  try {
    const value = (await readJsonFile(path)) ?? {};
    const isEmpty = (changed: unknown): boolean => Object.keys(changed ?? {}).length === 0;
    return { value, textWith: (changed) => (isEmpty(changed) ? undefined : formatJsonLike(text, changed)) };
  } catch (error) {
    const commented = allowsComments && text !== undefined && (await readCommented(text));
    if (!commented) throw error;
    return commented;
  }
}

/** Gives undefined if the text is not JSON even without its comments. */
async function readCommented(text: string): Promise<SettingsFile | undefined> {
  const { applyEdits, modify, parse } = await import("jsonc-parser");
  const errors: Parameters<typeof parse>[1] = [];
  const value: unknown = parse(text, errors);
  if (errors.length > 0) return undefined;
  const indent = /^[ \t]+(?=")/m.exec(text)?.[0] ?? "  ";
  const formattingOptions = { insertSpaces: indent.startsWith(" "), tabSize: indent.length };

  /** Replaces only the innermost values that differ, so that the comments around them stay. */
  function edit(edited: string, keys: string[], before: unknown, after: unknown): string {
    if (JSON.stringify(before) === JSON.stringify(after)) return edited;
    if (!isRecord(before) || !isRecord(after))
      return applyEdits(edited, modify(edited, keys, after, { formattingOptions }));
    const names = Object.keys({ ...before, ...after });
    return names.reduce((result, name) => edit(result, [...keys, name], before[name], after[name]), edited);
  }
  return { value, textWith: (changed) => edit(text, [], value, changed ?? {}) };
}
