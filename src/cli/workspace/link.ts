import { LocalStore } from "./store.js";

/** Which session and volume a folder was last saved to or restored from. */
export interface Link {
  session: string;
  volume: string;
  /** Naming that version's index keeps it in the store, as the base of the next delta. */
  index: string;
}

export function setLink(store: LocalStore, link: Link): void {
  store.setNote("link", link);
}

export function linkOf(store: LocalStore): Link | undefined {
  return store.note<Link>("link");
}

/** The volume that a folder is in this session, if this machine has saved or restored it there. */
export function linkedVolume(folder: string, session: string): string | undefined {
  const link = LocalStore.exists(folder) ? linkOf(new LocalStore(folder)) : undefined;
  return link?.session === session ? link.volume : undefined;
}
