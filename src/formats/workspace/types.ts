// What a workspace index holds: the files of a folder, what was left out, and the state of its git repository.

export interface WorkspaceEntry {
  /** Relative, with `/` between its segments. */
  path: string;
  /** Permission bits. */
  mode: number;
  /** 0 for a symlink. */
  size: number;
  /** The hash of the file's content, or of a symlink's target. */
  sha256: string;
  /** Set for a symlink: where it points. */
  target?: string;
}

export interface WorkspaceFile extends WorkspaceEntry {
  /** Where its tar header starts. */
  start: number;
  /** Where its content starts: it is the `size` bytes of the tar from here. */
  offset: number;
}

export interface SkippedFile {
  path: string;
  /** `secret`, `too-large`, `unreadable` or `unsupported`. */
  reason: string;
}

export interface GitState {
  /** Absent when HEAD is detached. */
  branch?: string;
  /** Absent before the branch's first commit. */
  commit?: string;
  /** The URL holds no credentials. */
  remote?: { name: string; url: string };
  /** The remote's branch that `branch` tracks. */
  upstream?: string;
  unpushed?: Unpushed;
  withheld?: Withheld;
  /** The oldest commits of a shallow clone. */
  shallow?: string[];
  /** Absent in checkpoints of version 0.1.0, and in those that only name a commit. */
  local?: LocalGitState;
}

/** Bytes in the packs part. `packsPartOf` gives their order. */
export interface StoredBytes {
  sha256: string;
  size: number;
}

/** What a repository holds besides HEAD and its commits. `git-names.ts` lists the names that may appear. */
export interface LocalGitState {
  /** Branches, tags and notes, by their full names. */
  refs: [name: string, object: string][];
  /** Newest first. */
  stash: [commit: string, message: string][];
  settings: [key: string, value: string][];
  /** The remotes that have been fetched, each with the branch that its HEAD names. That is empty if it has no HEAD. */
  fetchedRemotes?: [name: string, branch: string][];
  /** The files of sparse, exclude and attribute patterns, by their paths in the git folder. */
  patterns: [name: string, text: string][];
  /** Git packs with the annotated tags. */
  tagPacks: StoredBytes[];
  operation?: Operation;
  /** Absent if git could not read its index. */
  index?: GitIndex;
  /** The LFS objects of unpushed commits and staged files. Absent if the repository does not use Git LFS. */
  lfs?: StoredBytes[];
}

/** A merge, rebase, cherry-pick, revert, `git am` or bisect that is under way. */
export interface Operation {
  /** Its files, by their paths in the git folder. Each character of a text stands for one byte. */
  files: [name: string, text: string][];
  /** The commits that those files name. */
  commits: string[];
}

/** Git's index, as its difference from HEAD. */
export interface GitIndex {
  staged: StagedEntry[];
  /** The paths whose staged versions the rules kept out. */
  leftOut: string[];
  /** The paths with this mark. A folder stands for all that is in it. */
  skipWorktree: string[];
  assumeUnchanged: string[];
  /** Git packs with the staged content. */
  packs: StoredBytes[];
}

export interface StagedEntry {
  path: string;
  /** Git's mode, in octal. It is `0` for a staged removal. */
  mode: string;
  object: string;
  /** 0, or in a conflict 1 for the base, 2 for ours and 3 for theirs. */
  stage: number;
  intentToAdd?: boolean;
}

/** A submodule, a nested repository or a linked worktree inside the folder. */
export interface NestedRepository {
  path: string;
  git: GitState;
  /** Set for a linked worktree of the folder's own repository, whose state has the branches, tags and stash of both. */
  linked?: boolean;
}

/**
 * The unpushed commits that the packs leave out: those that hold what the rules keep out of the files, and all that
 * build on them.
 */
export interface Withheld {
  /** The commits that hold such a thing, oldest first. At most 100 are listed, with at least one for each reason. */
  causes: WithheldCommit[];
  /** How many commits are left out in all. */
  count: number;
  /** The local branches that end in one of them. `Unpushed.branches` has each at its newest commit that is carried. */
  branches: string[];
  /** Set if HEAD's commit is left out. `base` is its newest ancestor that is carried or pushed, if it has one. */
  head?: { base?: string };
}

export interface WithheldCommit {
  commit: string;
  /** `secret` or `too-large`. */
  reason: string;
  /** The file that is the cause. Absent if the cause is the commit's message. */
  path?: string;
}

/** The commits that the remote lacks. */
export interface Unpushed {
  /** The local branches that have such commits. */
  branches: [name: string, commit: string][];
  /** The git packs with those commits, in their order in the packs part. Each may build on those before it. */
  packs: CommitPack[];
}

/** A thin git pack. */
export interface CommitPack extends StoredBytes {
  /** Its newest commits. */
  tips: string[];
  /** The remote's commits that it builds on. */
  requires: string[];
}

export interface WorkspaceHeader {
  git?: GitState;
  /** Sorted by path. */
  nested?: NestedRepository[];
  /** What was left out, apart from what ignore rules cover. */
  skipped: SkippedFile[];
  /** The outermost paths that ignore rules covered, up to 200. A folder's ends in `/`. */
  ignored?: string[];
}

export interface WorkspaceIndex extends WorkspaceHeader {
  files: WorkspaceFile[];
  tarSize: number;
}
