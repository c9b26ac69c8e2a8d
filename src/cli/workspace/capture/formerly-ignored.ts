import { foldersAbove } from "../../base/disk.js";
import type { LocalStore } from "../local/store.js";
import { type Listing, listFolder } from "./listing.js";

/**
 * Going back to before an ignore rule was added uncovers what it hid, such as `data/` or `node_modules/`. The next
 * restore must neither upload nor remove that, so it is remembered until the user saves the folder.
 */
interface FormerlyIgnored {
  ignored: string[];
  /** Files that restores have put there since, and so may replace or remove. */
  written: string[];
}

const RECORD = "uncovered";

function matchesAnyOf(ignored: string[]): (path: string) => boolean {
  const set = new Set(ignored);
  return (path) => set.size > 0 && (set.has(path) || foldersAbove(path).some((folder) => set.has(`${folder}/`)));
}

/** The files that a restore may replace or remove, once a safety checkpoint holds them. */
export async function listReplaceable(folder: string, store: LocalStore): Promise<Listing> {
  const listing = await listFolder(folder, true);
  const record = store.readRecord<FormerlyIgnored>(RECORD);
  if (!record) return listing;
  const wasIgnored = matchesAnyOf(record.ignored);
  const written = new Set(record.written);
  for (const [path, tracked] of listing.paths) {
    if (!tracked && wasIgnored(path) && !written.has(path)) listing.paths.delete(path);
  }
  return listing;
}

/** Call it before the files change. */
export function rememberFormerlyIgnored(
  store: LocalStore,
  listing: Listing,
  writing: string[],
  removing: string[],
): void {
  const record = store.readRecord<FormerlyIgnored>(RECORD);
  const changesRules = [...writing, ...removing].some(isIgnoreFile);
  if (!record && !changesRules) return;
  const ignored = [...new Set([...(record?.ignored ?? []), ...((changesRules && listing.ignored) || [])])];
  const written = [...new Set([...(record?.written ?? []), ...writing.filter(matchesAnyOf(ignored))])];
  store.writeRecord(RECORD, { ignored, written } satisfies FormerlyIgnored);
}

export function forgetFormerlyIgnored(store: LocalStore): void {
  store.removeRecord(RECORD);
}

export const isIgnoreFile = (path: string): boolean => `/${path}`.endsWith("/.gitignore");
