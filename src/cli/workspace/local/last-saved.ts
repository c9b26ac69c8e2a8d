import { LocalStore } from "./store.js";

/** Which session and volume a folder was last saved to or restored from. */
export interface LastSaved {
  session: string;
  volume: string;
  /** The hash of that version's index. Naming it here keeps the version in the store, as the base of the next delta. */
  index: string;
}

const JSON_NAME = "link";

export function setLastSaved(store: LocalStore, lastSaved: LastSaved): void {
  store.writeJson(JSON_NAME, lastSaved);
}

export function readLastSaved(store: LocalStore): LastSaved | undefined {
  return store.readJson<LastSaved>(JSON_NAME);
}

/** The name of the volume that a folder was last saved as or restored from, if that was in this session. */
export function lastSavedVolume(folder: string, session: string): string | undefined {
  const lastSaved = LocalStore.exists(folder) ? readLastSaved(new LocalStore(folder)) : undefined;
  return lastSaved?.session === session ? lastSaved.volume : undefined;
}
