// The refs, files and settings of a repository that a checkpoint may hold. A save reads only these, and an index that
// names any other is refused, because much else in a git folder makes git run a command.

/** The refs that each worktree has for itself, during a bisect or a rebase. */
export const WORKTREE_REFS = ["refs/bisect/", "refs/rewritten/"];
export const CARRIED_REFS = ["refs/heads/", "refs/tags/", "refs/notes/", ...WORKTREE_REFS];

/** The files and folders in which git keeps an operation that is under way. */
export const OPERATION_NAMES = [
  ...["HEAD", "MSG", "MODE", "AUTOSTASH"].map((name) => `MERGE_${name}`),
  ...["CHERRY_PICK", "REVERT", "REBASE", "ORIG", "BISECT"].map((name) => `${name}_HEAD`),
  ...["START", "LOG", "TERMS", "NAMES", "EXPECTED_REV", "ANCESTORS_OK", "FIRST_PARENT"].map((name) => `BISECT_${name}`),
  "SQUASH_MSG",
  "rebase-merge",
  "rebase-apply",
  "sequencer",
];

export const PATTERN_FILES = ["info/sparse-checkout", "info/exclude", "info/attributes"];
export const SPARSE_SETTINGS = ["core.sparsecheckout", "core.sparsecheckoutcone", "index.sparse"];
/** The settings that say how a file on disk differs from its committed form. They belong with the files. */
export const CONVERSION_SETTINGS = ["core.autocrlf", "core.eol", "core.symlinks"];

const OTHER_SETTINGS =
  /^(core\.(autocrlf|eol|filemode|symlinks|bare)|user\.(name|email)|pull\.(rebase|ff)|push\.default|branch\..+\.(remote|pushremote|merge)|remote\.(pushdefault|.+\.(url|pushurl))|submodule\..+\.(url|active))$/;

/** An address such as `ext::COMMAND` names a program, and one that begins with `-` could be taken for an option. */
export const isCarriedSetting = (key: string, value: string): boolean =>
  (SPARSE_SETTINGS.includes(key) || OTHER_SETTINGS.test(key)) && !/^(-|[\w+.-]+::)|\0/.test(value);
