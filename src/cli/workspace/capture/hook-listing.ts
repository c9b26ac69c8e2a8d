// Git walks the whole folder a second time to name the ignored paths, although they rarely change between two hooks. A
// checkpoint only mentions them, so an earlier answer is used again while the listing leaves out the same entries.
import { entriesOf } from "../../base/folder-entries.js";
import { holdsSomething } from "./ignored-paths.js";
import { type Listing, listFolder } from "./listing.js";

const earlierAnswers = new Map<string, { unlisted: string; ignored: Listing["ignored"] }>();

/** Like `listFolder` with the ignored paths. The files themselves are listed afresh each time. */
export async function listFolderForHook(folder: string): Promise<Listing> {
  const earlier = earlierAnswers.get(folder);
  if (earlier) {
    const listing = await listFolder(folder);
    if (unlistedEntries(folder, listing) === earlier.unlisted) return { ...listing, ignored: earlier.ignored };
  }
  const listing = await listFolder(folder, true);
  earlierAnswers.set(folder, { unlisted: unlistedEntries(folder, listing), ignored: listing.ignored });
  return listing;
}

/** The files and the non-empty folders that lie beside listed ones, and are not listed. */
function unlistedEntries(root: string, { paths, folders }: Listing): string {
  const unlisted: string[] = [];
  for (const folder of folders) {
    for (const { name } of entriesOf(`${root}/${folder}`.slice(0, -1))) {
      const path = folder + name;
      if (!paths.has(path) && !folders.has(`${path}/`) && holdsSomething(root, path)) unlisted.push(path);
    }
  }
  return unlisted.sort().join("\0");
}
