// Git walks the whole folder a second time to name the ignored paths, although they rarely change between two hooks.
// They are nearly always the entries that its listing leaves out. So once git has confirmed that, it is asked again only
// when those entries change.
import { isDeepStrictEqual } from "node:util";
import { entriesOf } from "../../base/folder-entries.js";
import { holdsSomething, ignoredEntries } from "./ignored-paths.js";
import { type Listing, listFolder } from "./listing.js";

/** For each folder, the unlisted entries that git has confirmed to be ignored. */
const confirmed = new Map<string, string[]>();

/** Like `listFolder` with the ignored paths, of which it gives only what `ignoredPathsForIndex` needs. */
export async function listFolderForHook(folder: string): Promise<Listing> {
  const known = confirmed.get(folder);
  if (known) {
    const listing = await listFolder(folder);
    if (isDeepStrictEqual(unlistedEntries(folder, listing), known)) return { ...listing, ignored: known };
    confirmed.delete(folder);
  }
  const listing = await listFolder(folder, true);
  const unlisted = listing.index && unlistedEntries(folder, listing);
  const ignored = ignoredEntries(listing);
  // An entry is unlisted without being ignored if it was made meanwhile, or is a pipe or a socket.
  if (unlisted?.every((path) => ignored.has(path))) confirmed.set(folder, unlisted);
  return listing;
}

/**
 * The files and the non-empty folders that lie beside listed ones, and are not listed. A folder's path ends in `/`.
 * Undefined if one has no file in it, because such a folder is not listed whether it is ignored or not.
 */
function unlistedEntries(root: string, { paths, folders }: Listing): string[] | undefined {
  const unlisted: string[] = [];
  for (const folder of folders) {
    for (const entry of entriesOf(`${root}/${folder}`.slice(0, -1))) {
      const path = folder + entry.name;
      if (entry.name === ".git" || (entry.isDirectory() ? folders.has(`${path}/`) : paths.has(path))) continue;
      if (!entry.isDirectory()) unlisted.push(path);
      else if (holdsFile(`${root}/${path}`)) unlisted.push(`${path}/`);
      else if (holdsSomething(root, path)) return undefined;
    }
  }
  return unlisted.sort();
}

function holdsFile(folder: string): boolean {
  const entries = entriesOf(folder);
  return entries.some((entry) => !entry.isDirectory()) || entries.some(({ name }) => holdsFile(`${folder}/${name}`));
}
