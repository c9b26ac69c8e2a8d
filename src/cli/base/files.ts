import { randomUUID } from "node:crypto";
import { mkdir, open, readFile, rename, rm, writeFile } from "node:fs/promises";
import { dirname, join } from "node:path";
import { CliError, undefinedOn } from "./errors.js";

export type Content = string | Uint8Array | AsyncIterable<Uint8Array> | Iterable<Uint8Array>;

/** Replaces a file atomically, by writing a temporary file and renaming it. By default only its owner can read it. */
export async function replaceFile(path: string, content: Content, mode = 0o600): Promise<void> {
  await mkdir(dirname(path), { recursive: true, mode: mode === 0o600 ? 0o700 : 0o777 });
  const temporary = join(dirname(path), `.cairn-${randomUUID()}.tmp`);
  try {
    const file = await open(temporary, "wx", mode);
    try {
      await writeFile(file, content);
      await file.datasync();
    } finally {
      await file.close();
    }
    await rename(temporary, path);
  } catch (error) {
    await rm(temporary, { force: true });
    throw error;
  }
}

/** A JSON file's value, or undefined if there is no such file or it is blank. */
export async function readJsonFile(path: string): Promise<unknown> {
  const text = new TextDecoder().decode(await undefinedOn(readFile(path), "ENOENT"));
  if (text.trim() === "") return undefined;
  try {
    return JSON.parse(text);
  } catch (error) {
    // The parser's own message is not shown, because it quotes the file, which may hold a token.
    throw new CliError("FAILED", `${path} is not valid JSON`, "Mend the file, or move it away.", error);
  }
}

export function isRecord(value: unknown): value is Record<string, unknown> {
  return typeof value === "object" && value !== null && !Array.isArray(value);
}
