import { statIfPresent } from "../../base/disk.js";
import { LocalStore } from "./store.js";

/** Which session and volume a folder was last saved to or restored from. */
export interface LastSaved {
  session: string;
  volume: string;
  /** The hash of that version's index. Naming it here keeps the version in the store, as the base of the next delta. */
  index: string;
  /** The folder itself, which its store's name does not tell. */
  folder?: string;
  /** The sessions that it was saved to or restored from before that one, newest first. */
  earlierSessions?: string[];
  /** The folder whose work was restored into this one. Absent if the work began here. */
  origin?: string;
  /** After a restore, the fingerprint of the git state that it left. */
  gitAsRestored?: string;
  /** When the folder was created. It tells this folder from a later one at the same path. */
  createdAt?: number;
}

const JSON_NAME = "link";
const MOST_SESSIONS = 200;

export function setLastSaved(store: LocalStore, lastSaved: LastSaved): void {
  const known = lastSavedOfPresentFolder(store);
  const earlierSessions = sessionsOf(known)
    .filter((session) => session !== lastSaved.session)
    .slice(0, MOST_SESSIONS);
  const createdAt = statIfPresent(store.folder)?.birthtimeMs;
  store.writeJson(JSON_NAME, {
    earlierSessions,
    origin: known?.origin,
    ...lastSaved,
    folder: store.folder,
    createdAt,
  } satisfies LastSaved);
}

/** For `undo`: makes the record what it was before a restore. */
export function putBackLastSaved(store: LocalStore, lastSaved: LastSaved | undefined): void {
  store.removeJson(JSON_NAME);
  if (lastSaved) setLastSaved(store, lastSaved);
}

export function readLastSaved(store: LocalStore): LastSaved | undefined {
  return store.readJson<LastSaved>(JSON_NAME);
}

/** Like `readLastSaved`, but undefined if the folder has since been deleted, or replaced by another. */
export function lastSavedOfPresentFolder(store: LocalStore): LastSaved | undefined {
  const lastSaved = readLastSaved(store);
  const isSame = !lastSaved?.createdAt || lastSaved.createdAt === statIfPresent(store.folder)?.birthtimeMs;
  return isSame ? lastSaved : undefined;
}

/** Like `readLastSaved`, without making a store for a folder that has none. */
export function lastSavedAt(folder: string): LastSaved | undefined {
  return LocalStore.exists(folder) ? readLastSaved(new LocalStore(folder)) : undefined;
}

/** The folders that this machine has saved or restored. Some may since have been deleted. */
export const savedFolders = (): string[] =>
  LocalStore.readJsonOfAll<LastSaved>(JSON_NAME).flatMap(({ folder }) => folder ?? []);

export const sessionsOf = (lastSaved: LastSaved | undefined): string[] =>
  lastSaved ? [lastSaved.session, ...(lastSaved.earlierSessions ?? [])] : [];

/** The folder in which this folder's work began, as far as this machine knows. */
export const originOf = (folder: string): string => lastSavedAt(folder)?.origin ?? folder;

/** The name of the volume that a folder was last saved as or restored from, if that was in this session. */
export function lastSavedVolume(folder: string, session: string): string | undefined {
  const lastSaved = lastSavedAt(folder);
  return lastSaved?.session === session ? lastSaved.volume : undefined;
}
