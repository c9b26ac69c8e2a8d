import { readdir } from "node:fs/promises";
import { join } from "node:path";
import { hashOf } from "../../base/disk.js";
import { undefinedOn } from "../../base/errors.js";
import { readJsonFile, replaceFile } from "../../base/files.js";
import { stateFolder } from "../../base/folders.js";
import type { RestoreTarget } from "./folder-restore.js";

const MOST_ENTRIES = 100;

/** What is needed to take back one restore. */
export interface JournalEntry {
  at: number;
  /** The checkpoint that was restored. */
  restored: string;
  /** The id of the safety checkpoint, which holds the folders as they were before. */
  safety?: string;
  targets: RestoreTarget[];
  /** The folders in which the restore replaced nothing. `undo` has no earlier state for these, and leaves them. */
  filled: string[];
  /** The id of the head before the restore, if the restore moved it. */
  head?: string;
  /** False while the restore is changing files. It stays false if the restore is killed. */
  finished: boolean;
}

export type Direction = "undo" | "redo";

/** The restores on this machine in one session that `undo` and `redo` can take back, oldest first. */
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
