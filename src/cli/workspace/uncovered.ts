import { foldersAbove } from "./disk.js";
import { type Listing, listFolder } from "./listing.js";
import type { LocalStore } from "./store.js";

/**
 * Going back to before an ignore rule was added uncovers what it hid, such as `data/` or `node_modules/`. The next
 * restore must neither upload nor remove that, so it is remembered until the user saves the folder.
 */
interface Uncovered {
  ignored: string[];
  /** Files that restores have put there since, and so may replace or remove. */
  written: string[];
}

const NOTE = "uncovered";

function coveredBy(ignored: string[]): (path: string) => boolean {
  const set = new Set(ignored);
  return (path) => set.size > 0 && (set.has(path) || foldersAbove(path).some((folder) => set.has(`${folder}/`)));
}

/** The files that a restore may replace or remove, once a safety checkpoint holds them. */
export async function listReplaceable(folder: string, store: LocalStore): Promise<Listing> {
  const listing = await listFolder(folder, true);
  const note = store.note<Uncovered>(NOTE);
  if (!note) return listing;
  const wasIgnored = coveredBy(note.ignored);
  const written = new Set(note.written);
  for (const [path, tracked] of listing.paths) {
    if (!tracked && wasIgnored(path) && !written.has(path)) listing.paths.delete(path);
  }
  return listing;
}

/** Call it before the files change. */
export function rememberUncovered(store: LocalStore, listing: Listing, writing: string[], removing: string[]): void {
  const note = store.note<Uncovered>(NOTE);
  const changesRules = [...writing, ...removing].some(isIgnoreFile);
  if (!note && !changesRules) return;
  const ignored = [...new Set([...(note?.ignored ?? []), ...((changesRules && listing.ignored) || [])])];
  const written = [...new Set([...(note?.written ?? []), ...writing.filter(coveredBy(ignored))])];
  store.setNote(NOTE, { ignored, written } satisfies Uncovered);
}

export function forgetUncovered(store: LocalStore): void {
  store.dropNote(NOTE);
}

export const isIgnoreFile = (path: string): boolean => `/${path}`.endsWith("/.gitignore");
