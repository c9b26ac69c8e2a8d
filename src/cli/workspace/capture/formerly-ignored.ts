import { foldersAbove } from "../../base/disk.js";
import type { LocalStore } from "../local/store.js";
import { type Listing, listFolder } from "./listing.js";

/**
 * Paths that were ignored until a restore changed the ignore rules. Restoring a checkpoint from before a rule was added
 * makes what the rule hid, such as `data/` or `node_modules/`, look like ordinary files. The next restore must neither
 * upload nor remove those, so they are remembered until the user saves the folder.
 */
interface FormerlyIgnored {
  ignored: string[];
  /** The files that restores have since written under those paths. A later restore may replace or remove these. */
  written: string[];
}

const JSON_NAME = "uncovered";

function matchesAnyOf(ignored: string[]): (path: string) => boolean {
  const set = new Set(ignored);
  return (path) => set.size > 0 && (set.has(path) || foldersAbove(path).some((folder) => set.has(`${folder}/`)));
}

/** The files that a restore may replace or remove, once a safety checkpoint holds them. */
export async function listReplaceable(folder: string, store: LocalStore): Promise<Listing> {
  const listing = await listFolder(folder, true);
  const remembered = store.readJson<FormerlyIgnored>(JSON_NAME);
  if (!remembered) return listing;
  const wasIgnored = matchesAnyOf(remembered.ignored);
  const written = new Set(remembered.written);
  for (const [path, tracked] of listing.paths) {
    if (!tracked && wasIgnored(path) && !written.has(path)) listing.paths.delete(path);
  }
  return listing;
}

/**
 * Remembers what is ignored now, if a restore is about to write or remove a `.gitignore`. Call it before the files
 * change.
 */
export function rememberFormerlyIgnored(
  store: LocalStore,
  listing: Listing,
  writing: string[],
  removing: string[],
): void {
  const remembered = store.readJson<FormerlyIgnored>(JSON_NAME);
  const changesRules = [...writing, ...removing].some(isIgnoreFile);
  if (!remembered && !changesRules) return;
  const ignored = [...new Set([...(remembered?.ignored ?? []), ...((changesRules && listing.ignored) || [])])];
  const written = [...new Set([...(remembered?.written ?? []), ...writing.filter(matchesAnyOf(ignored))])];
  store.writeJson(JSON_NAME, { ignored, written } satisfies FormerlyIgnored);
}

export function forgetFormerlyIgnored(store: LocalStore): void {
  store.removeJson(JSON_NAME);
}

export const isIgnoreFile = (path: string): boolean => `/${path}`.endsWith("/.gitignore");
