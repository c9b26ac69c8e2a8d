import { readdir } from "node:fs/promises";
import { join } from "node:path";
import { hashOf } from "../../base/disk.js";
import { undefinedOn } from "../../base/errors.js";
import { readJsonFile, replaceFile } from "../../base/files.js";
import { stateFolder } from "../../base/folders.js";
import type { RestoreTarget } from "./folder-restore.js";

const MOST_ENTRIES = 100;

/** How to take back one restore. */
export interface JournalEntry {
  at: number;
  /** The checkpoint that was restored. */
  restored: string;
  /** Holds the folders as they were. */
  safety?: string;
  targets: RestoreTarget[];
  /** Folders that the restore filled, and that held nothing to go back to. */
  filled: string[];
  /** Where the head was, if the restore moved it. */
  head?: string;
  /** False from just before the first change until the last. */
  finished: boolean;
}

export type Direction = "undo" | "redo";

/** The restores made on this machine in one session, oldest first. */
export interface Journal extends Record<Direction, JournalEntry[]> {
  session: string;
}

const folderOf = (url: string): string => join(stateFolder(), "restores", hashOf(url).slice(0, 16));
const pathOf = (url: string, session: string): string => join(folderOf(url), `${hashOf(session).slice(0, 32)}.json`);

export async function readJournal(url: string, session: string): Promise<Journal> {
  return ((await readJsonFile(pathOf(url, session))) as Journal | undefined) ?? { session, undo: [], redo: [] };
}

export async function readJournals(url: string): Promise<Journal[]> {
  const names = (await undefinedOn(readdir(folderOf(url)), "ENOENT")) ?? [];
  const journals = await Promise.all(
    names.filter((name) => name.endsWith(".json")).map((name) => readJsonFile(join(folderOf(url), name))),
  );
  return journals.filter(Boolean) as Journal[];
}

export function writeJournal(url: string, { session, undo, redo }: Journal): Promise<void> {
  const recent = { session, undo: undo.slice(-MOST_ENTRIES), redo: redo.slice(-MOST_ENTRIES) };
  return replaceFile(pathOf(url, session), JSON.stringify(recent));
}

export const foldersOf = ({ targets, filled }: JournalEntry): string[] => [
  ...targets.map(({ folder }) => folder),
  ...filled,
];
