import { git, tree } from "../files.js";

/** Runs git, and gives its failure as text. A merge that stops at a conflict fails, as does `log` with no commit. */
export function attempt(folder: string, ...args: string[]) {
  try {
    return git(folder, "-c", "core.editor=true", ...args);
  } catch (error) {
    return `failed: ${error.stderr}`;
  }
}

/** What a user sees of a repository. The long status also tells of an operation under way and of a sparse checkout. */
export const reportOf = (folder: string) => ({
  files: tree(folder),
  // Git words a detached HEAD by the reflog, which is not carried.
  status: attempt(folder, "status").replace(/^(HEAD detached|Not currently on any branch).*/, "detached"),
  index: attempt(folder, "ls-files", "-v", "--stage"),
  staged: attempt(folder, "diff", "--cached"),
  log: attempt(folder, "log", "--format=%H %P"),
  stash: attempt(folder, "stash", "list", "--format=%gd %H %gs"),
});

export const refsOf = (folder: string) =>
  git(
    folder,
    "for-each-ref",
    "--format=%(refname) %(objectname) %(upstream)",
    "refs/heads",
    "refs/tags",
    "refs/notes",
    "refs/bisect",
  );
