// Names the parts of a repository that no checkpoint holds, so that a save can say so.
import { join } from "node:path";
import { namesIn, pathWithin } from "../../base/disk.js";
import { plural } from "../../base/text.js";
import { filesUnder, type GitFolders, linkedWorktrees, readText } from "./layout.js";
import type { NotCarried } from "./not-carried.js";
import { isCarriedRef, type Ref } from "./refs.js";

/** Refs that hold no work of their own: a fetch makes them, or the stash or a safety checkpoint has their commits. */
const HELD_ELSEWHERE = /^refs\/((remotes|prefetch|cairn)\/|stash$)/;

const onPurpose = (message: string): NotCarried => ({ message, lost: false });

/** The repository's own hooks, filters and merge drivers. They are commands, which a restore must never run. */
export function commandsNotCarried({ common }: GitFolders, settings: Map<string, string>): NotCarried[] {
  // Those of Git LFS are not named, because a restore has Git LFS set them up again.
  const hooks = namesIn(join(common, "hooks")).filter(
    (name) => !name.endsWith(".sample") && !readText(join(common, "hooks", name))?.includes("git lfs "),
  );
  const filters = [...settings.keys()].flatMap(
    (key) => /^filter\.(?!lfs\.)(.+)\.(clean|process)$/.exec(key)?.[1] ?? [],
  );
  const names = [
    ...hooks.map((name) => `the hook ${name}`),
    ...(settings.has("core.hookspath") ? ["the hooks of core.hooksPath"] : []),
    ...[...new Set(filters)].map((name) => `the filter ${name}`),
    ...[...settings.keys()]
      .flatMap((key) => /^merge\.(.+)\.driver$/.exec(key)?.[1] ?? [])
      .map((name) => `the merge driver ${name}`),
  ];
  if (names.length === 0) return [];
  return [onPurpose(`git's commands are never saved, so set these up again after a restore: ${names.join(", ")}`)];
}

/** Refs such as those of `git replace` and `git filter-branch`, branches that only name another, and grafts. */
export function refsNotCarried({ common }: GitFolders, refs: Ref[]): NotCarried[] {
  const others = [
    ...refs.map(({ name }) => name).filter((name) => !isCarriedRef(name) && !HELD_ELSEWHERE.test(name)),
    ...filesUnder(common, "refs/heads").filter((name) => readText(join(common, name))?.startsWith("ref:")),
    ...filesUnder(common, "info/grafts"),
  ];
  if (others.length === 0) return [];
  return [onPurpose(`no checkpoint holds ${plural(others.length, "unusual ref")}, such as ${others[0]}`)];
}

/** What `git rerere` has recorded. */
export function resolutionsNotCarried({ common }: GitFolders): NotCarried[] {
  if (namesIn(join(common, "rr-cache")).length === 0) return [];
  return [onPurpose("the conflict resolutions that git rerere has recorded are not saved")];
}

/** The linked worktrees outside `folder`. It is `cairn flush` that looks for work in them. */
export function worktreesNotCarried(folder: string, folders: GitFolders): NotCarried[] {
  return linkedWorktrees(folders)
    .filter((top) => pathWithin(folder, top) === undefined)
    .map((top) => onPurpose(`its worktree ${top} lies outside it, and is saved only as a workspace of its own`));
}
