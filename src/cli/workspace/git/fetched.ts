// Git keeps no record of whether a tag, or a commit on no remote branch, was made here. These are the traces that a
// clone and the last fetch leave.
import { join } from "node:path";
import { statIfPresent } from "../../base/disk.js";
import { filesUnder, type GitFolders, readText } from "./layout.js";

/** The ids of tags, and of commits that were asked for by their id or by a ref that is no branch, that came from a remote. */
export function fetchedObjects({ own, common }: GitFolders): string[] {
  const ofFetch = readText(join(own, "FETCH_HEAD"))?.match(/^\w+(?=\t.*\t(?:tag )?'.*' of (?!\.$))/gm) ?? [];
  return [...ofFetch, ...clonedTags(common)];
}

/**
 * A clone writes its tags before it makes the folder of reflogs: into `packed-refs`, or as files if it takes a single
 * branch. If the refs were packed again later, local tags are among them.
 */
function clonedTags(common: string): string[] {
  const clonedAt = statIfPresent(join(common, "logs"))?.birthtimeMs ?? 0;
  return ["packed-refs", ...filesUnder(common, "refs/tags")]
    .map((name) => join(common, name))
    .filter((path) => (statIfPresent(path)?.mtimeMs ?? Number.POSITIVE_INFINITY) <= clonedAt)
    .flatMap((path) => readText(path)?.match(/^\w+(?= refs\/tags\/|$)/gm) ?? []);
}
