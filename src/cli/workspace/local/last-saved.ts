import { LocalStore } from "./store.js";

/** Which session and volume a folder was last saved to or restored from. */
export interface LastSaved {
  session: string;
  volume: string;
  /** Naming that version's index keeps it in the store, as the base of the next delta. */
  index: string;
}

const RECORD = "link";

export function setLastSaved(store: LocalStore, lastSaved: LastSaved): void {
  store.writeRecord(RECORD, lastSaved);
}

export function readLastSaved(store: LocalStore): LastSaved | undefined {
  return store.readRecord<LastSaved>(RECORD);
}

/** The volume that a folder is in this session, if this machine has saved or restored it there. */
export function lastSavedVolume(folder: string, session: string): string | undefined {
  const lastSaved = LocalStore.exists(folder) ? readLastSaved(new LocalStore(folder)) : undefined;
  return lastSaved?.session === session ? lastSaved.volume : undefined;
}
