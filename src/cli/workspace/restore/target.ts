import type { GitState, SkippedFile } from "../../../formats/workspace/types.js";
import type { VolumeFolder } from "../capture/capture.js";
import type { LastSaved } from "../local/last-saved.js";
import type { Look } from "../local/look.js";
import type { ChangedRef } from "./git-refs.js";
import type { LocalCopy } from "./local-copy.js";
import type { MissingPath } from "./missing.js";
import type { KeptFile } from "./plan.js";

/** A folder to restore a volume into. */
export interface RestoreTarget extends VolumeFolder, GitChanges {
  /** Used in place of the remote that the checkpoint records, if it records one. */
  remote?: string;
  /** Restores only these paths, and does not touch git. */
  only?: string[];
  /** Restores parts instead of a volume, and maps each part's name to its path in the folder. */
  parts?: ReadonlyMap<string, string>;
  /** Whether the user spelled out the folder's own name. Only then may it be the home folder, or lie above that. */
  namedOutright?: boolean;
  /** Restores even if the folder has nothing to do with the checkpoint. */
  force?: boolean;
  /** Set if the restore leaves the head alone because the folder is not the session's own. */
  look?: Look;
  /** For `undo`: the files come from this copy, and not from the checkpoint. */
  copy?: LocalCopy;
  /** For `undo`: the folder was empty, or did not exist, and is to be so again. */
  was?: "empty" | "absent";
  /** For `undo`: what this machine had recorded of the folder. Null if it had recorded nothing. */
  lastSaved?: LastSaved | null;
}

/** What a restore did to a repository besides moving HEAD. In a target, it is what `undo` is to take back. */
export interface GitChanges {
  changedRefs?: ChangedRef[];
  /** The changes to the repositories inside the folder, by their paths. */
  nested?: [path: string, changes: GitChanges][];
  /** Only in journals of version 0.1.0: a branch that was moved in order to check it out, and those that were created. */
  moveBack?: { name: string; from: string; to: string };
  addedBranches?: [name: string, commit: string][];
  /** If the repository itself was created, its `fingerprintOf`. */
  addedRepository?: string;
}

/** A commit of the checkpoint that the folder lacks. */
export interface MissingCommit {
  commit: string;
  /** The branch that ends in it, or `HEAD`. */
  branch?: string;
}

export const describeCommit = ({ commit, branch }: MissingCommit): string =>
  `the commit ${commit.slice(0, 12)}${branch === undefined ? "" : ` of ${branch}`}`;

export interface RestoreReport extends VolumeFolder {
  written: string[];
  removed: string[];
  /** Paths where the folder still differs from the checkpoint. */
  kept: KeptFile[];
  /** What the checkpoint had left out. */
  skipped: SkippedFile[];
  missing: MissingPath[];
  missingCommits: MissingCommit[];
  /** The replaced or removed files whose old content is kept on this machine alone. */
  keptLocally: string[];
  /** The repository's branch and commit after the restore. Absent if only files were restored. */
  git?: Pick<GitState, "branch" | "commit">;
  warnings: string[];
}

/** The paths that a target is limited to. Undefined if it is a whole workspace. */
export const pathsOfTarget = ({ parts, only }: RestoreTarget): string[] | undefined =>
  parts ? [...parts.values()] : only;

/** Names each thing that should be back after a restore, and is not. */
export function whatIsNotBack({ kept, missing, missingCommits }: RestoreReport): string[] {
  return [
    ...missingCommits.map(describeCommit),
    ...kept.filter(({ reason }) => reason !== "not-covered").map(({ path }) => path),
    ...missing.filter(({ lost }) => lost).map(({ path }) => path),
  ];
}
