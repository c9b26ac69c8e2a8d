// A look is a restore into a folder that is not the session's own. It leaves the head alone, so the folder itself
// remembers which checkpoint it holds, until the user goes on from it.
import { lastSavedAt, sessionsOf } from "./last-saved.js";
import { LocalStore } from "./store.js";

export interface Look {
  /** The checkpoint that the folder holds. */
  checkpoint: string;
  /** Whether that was the head when it was restored. */
  wasHead?: boolean;
  /** Whether hooks in the folder save to a side branch, even if that checkpoint is the head. */
  aside?: boolean;
  /** Whether only parts were written, by `--out`. The look then says nothing about the folder as a workspace. */
  partsOnly?: boolean;
}

const JSON_NAME = "looks";

const looksOf = (folder: string): Map<string, Look> =>
  new Map(LocalStore.exists(folder) ? new LocalStore(folder).readJson<[string, Look][]>(JSON_NAME) : []);

export const readLook = (folder: string, session: string): Look | undefined => looksOf(folder).get(session);

export function readWorkspaceLook(folder: string, session: string): Look | undefined {
  const look = readLook(folder, session);
  return look?.partsOnly ? undefined : look;
}

/** The look of the first of these folders that has one. */
export const firstLook = (folders: string[], session: string): Look | undefined =>
  folders.map((folder) => readLook(folder, session)).find(Boolean);

/** Records a look, or with undefined ends it. */
export function setLook(folder: string, session: string, look: Look | undefined): void {
  const looks = looksOf(folder);
  if (look) looks.set(session, look);
  else if (!looks.delete(session)) return;
  new LocalStore(folder).writeJson(JSON_NAME, [...looks]);
}

/** Whether the session's work is done in this folder: it was saved to the session or resumed from it. */
export function isOwnFolder(folder: string, session: string): boolean {
  return sessionsOf(lastSavedAt(folder)).includes(session) && !readWorkspaceLook(folder, session);
}
