// Git keeps no record of whether a tag, or a commit on no remote branch, was made here. These are the traces that a
// clone and the last fetch leave.
import { join } from "node:path";
import { statIfPresent } from "../../base/disk.js";
import { type GitFolders, readText } from "./layout.js";

/** The ids of tags, and of commits that were asked for by their id or by a ref that is no branch, that came from a remote. */
export function fetchedObjects({ own, common }: GitFolders): string[] {
  const ofFetch = readText(join(own, "FETCH_HEAD"))?.match(/^\w+(?=\t.*\t(?:tag )?'.*' of (?!\.$))/gm) ?? [];
  // A clone packs the tags before it begins HEAD's reflog. If they were packed again later, local ones are among them.
  const [packed, reflog] = ["packed-refs", "logs/HEAD"].map((name) => statIfPresent(join(common, name)));
  const isAsCloned = packed && reflog && packed.mtimeMs <= reflog.birthtimeMs;
  const ofClone = isAsCloned ? readText(join(common, "packed-refs"))?.match(/^\w+(?= refs\/tags\/)/gm) : [];
  return [...ofFetch, ...(ofClone ?? [])];
}
