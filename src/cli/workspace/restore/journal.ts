import { readdir, readFile, rename } from "node:fs/promises";
import { join } from "node:path";
import { tryParseJson } from "../../../formats/text/json-values.js";
import { hashOf, statIfPresent } from "../../base/disk.js";
import { undefinedOn } from "../../base/errors.js";
import { isRecord, replaceFile } from "../../base/files.js";
import { stateFolder } from "../../base/folders.js";
import { LocalStore } from "../local/store.js";
import type { RestoreTarget } from "./target.js";

const MOST_ENTRIES = 100;

/** What is needed to take back one restore. */
export interface JournalEntry {
  at: number;
  /** The checkpoint that was restored. */
  restored: string;
  /** The id of the safety checkpoint, which holds the folders as they were before. */
  safety?: string;
  /** The folder that the command was run in. */
  ranIn?: string;
  /** The targets that put each folder back. */
  targets: RestoreTarget[];
  /** Only in entries of version 0.1.0: folders in which the restore replaced nothing, and which `undo` leaves. */
  filled?: string[];
  /** The id of the head before the restore, if the restore moved it. */
  head?: string;
  /** The id of the head that the restore left. */
  newHead?: string;
  namespace?: string;
  /** What this machine's hooks had recorded before the restore: a `HookState`. */
  hooks?: unknown;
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

const DAMAGED_SUFFIX = ".damaged";

/** A journal that a power cut or a full disk has damaged is set aside, and counts as absent. */
async function readOrSetAside(path: string): Promise<Journal | undefined> {
  const text = await undefinedOn(readFile(path, "utf8"), "ENOENT");
  if (text === undefined) return undefined;
  const journal = tryParseJson(text);
  if (isRecord(journal) && Array.isArray(journal.undo) && Array.isArray(journal.redo))
    return journal as object as Journal;
  await undefinedOn(rename(path, path + DAMAGED_SUFFIX), "ENOENT");
  return undefined;
}

/** Says what was lost, once, if the session's journal has been set aside. */
export async function takeJournalDamage(url: string, session: string): Promise<string[]> {
  const path = pathOf(url, session) + DAMAGED_SUFFIX;
  if (!statIfPresent(path)) return [];
  await rename(path, `${path}-reported`);
  return ["the record of earlier restores was damaged, so `undo` cannot reach them; see `cairn list --tag safety`"];
}

export async function readJournal(url: string, session: string): Promise<Journal> {
  return (await readOrSetAside(pathOf(url, session))) ?? { session, undo: [], redo: [] };
}

export async function readJournals(url: string): Promise<Journal[]> {
  const names = (await undefinedOn(readdir(folderOf(url)), "ENOENT")) ?? [];
  const journals = await Promise.all(
    names.filter((name) => name.endsWith(".json")).map((name) => readOrSetAside(join(folderOf(url), name))),
  );
  return journals.filter(Boolean) as Journal[];
}

export function writeJournal(url: string, journal: Journal): Promise<void> {
  for (const direction of ["undo", "redo"] as const)
    for (const entry of journal[direction].slice(0, -MOST_ENTRIES)) removeEntry(journal, direction, entry);
  return replaceFile(pathOf(url, journal.session), JSON.stringify(journal));
}

/** Takes an entry out of a journal, and lets the local store remove the copies that it kept. */
export function removeEntry(journal: Journal, direction: Direction, { at, targets }: JournalEntry): void {
  journal[direction] = journal[direction].filter((entry) => entry.at !== at);
  for (const { folder, copy } of targets) if (copy) new LocalStore(folder).removeJson(copy.hold);
}

export const foldersOf = ({ targets, filled = [] }: JournalEntry): string[] => [
  ...targets.map(({ folder }) => folder),
  ...filled,
];

/** Whether two entries changed the same folder, or were run in the same one. */
export const sharePlace = (a: JournalEntry, b: JournalEntry): boolean =>
  a.ranIn === b.ranIn || foldersOf(a).some((folder) => foldersOf(b).includes(folder));
