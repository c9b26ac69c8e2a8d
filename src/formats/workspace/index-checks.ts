// Checks the shape of each line of a workspace index. An index may come from anyone who can write to the session, and
// its values reach the file system and git's command line.
import { CARRIED_REFS, isCarriedSetting, OPERATION_NAMES, PATTERN_FILES } from "./git-names.js";
import { workspacePathFault } from "./paths.js";
import type { WorkspaceEntry, WorkspaceHeader } from "./types.js";

/** A parsed line that has not been checked yet. */
export type Fields = Record<string, unknown>;

export const fieldsOf = (value: unknown): Fields =>
  typeof value === "object" && value !== null ? (value as Fields) : {};
const isCount = (value: unknown): value is number => Number.isSafeInteger(value) && (value as number) >= 0;
const isText = (value: unknown): value is string => typeof value === "string" && value !== "" && !value.includes("\0");
const isHash = (value: unknown): boolean => typeof value === "string" && /^[0-9a-f]{64}$/.test(value);
const isCommit = (value: unknown): boolean => typeof value === "string" && /^([0-9a-f]{24})?[0-9a-f]{40}$/.test(value);
/** Whether the text is safe as an argument to git: with a leading "-", git would take it for an option. */
const isWord = (value: unknown): boolean => isText(value) && !value.startsWith("-");
const isListOf = (value: unknown, test: (item: unknown) => boolean): boolean =>
  Array.isArray(value) && value.every(test);
const absentOr = (value: unknown, test: (fields: unknown) => boolean): boolean => value === undefined || test(value);

export function isEntry(line: Fields): line is Fields & WorkspaceEntry {
  const { path, mode, size, sha256, target } = line;
  const content = target === undefined ? isCount(size) : isText(target) && size === 0;
  return typeof path === "string" && isCount(mode) && mode <= 0o777 && isHash(sha256) && content;
}

export function isHeader(header: Fields): header is Fields & WorkspaceHeader {
  const isSkipped = (item: unknown): boolean => isText(fieldsOf(item).path) && isText(fieldsOf(item).reason);
  return (
    isListOf(header.skipped, isSkipped) &&
    absentOr(header.ignored, (paths) => isListOf(paths, isText)) &&
    absentOr(header.git, isGitState) &&
    absentOr(header.nested, (all) =>
      isListOf(all, (one) => isText(fieldsOf(one).path) && isGitState(fieldsOf(one).git)),
    )
  );
}

function isGitState(value: unknown): boolean {
  const { branch, commit, remote, upstream, unpushed, withheld, shallow, local } = fieldsOf(value);
  return (
    (branch !== undefined || commit !== undefined) &&
    absentOr(branch, isWord) &&
    absentOr(commit, isCommit) &&
    absentOr(upstream, isWord) &&
    absentOr(remote, () => isWord(fieldsOf(remote).name) && isWord(fieldsOf(remote).url)) &&
    absentOr(unpushed, isUnpushed) &&
    absentOr(withheld, isWithheld) &&
    absentOr(shallow, (ids) => isListOf(ids, isCommit)) &&
    absentOr(local, isLocalState)
  );
}

function isWithheld(value: unknown): boolean {
  const { causes, count, branches, head } = fieldsOf(value);
  const isCause = (cause: unknown): boolean => {
    const { commit, reason, path } = fieldsOf(cause);
    return isCommit(commit) && isText(reason) && absentOr(path, isText);
  };
  return (
    isListOf(causes, isCause) && isCount(count) && isListOf(branches, isText) && absentOr(fieldsOf(head).base, isCommit)
  );
}

function isUnpushed(value: unknown): boolean {
  const isBranch = (pair: unknown): boolean => Array.isArray(pair) && isWord(pair[0]) && isCommit(pair[1]);
  const isPack = (pack: unknown): boolean => {
    const { sha256, size, tips, requires } = fieldsOf(pack);
    return isHash(sha256) && isCount(size) && isListOf(tips, isCommit) && isListOf(requires, isCommit);
  };
  return isListOf(fieldsOf(value).branches, isBranch) && isListOf(fieldsOf(value).packs, isPack);
}

const isPairs = (value: unknown, test: (name: string, text: string) => boolean): boolean =>
  isListOf(
    value,
    (pair) => Array.isArray(pair) && isText(pair[0]) && typeof pair[1] === "string" && test(pair[0], pair[1]),
  );
const isStoredBytes = (value: unknown): boolean =>
  isListOf(value, (one) => isHash(fieldsOf(one).sha256) && isCount(fieldsOf(one).size));

function isLocalState(value: unknown): boolean {
  const { refs, stash, settings, fetchedRemotes, patterns, tagPacks, operation, index, lfs } = fieldsOf(value);
  const isRef = (name: string): boolean =>
    CARRIED_REFS.some((prefix) => name.startsWith(prefix)) && !/[ \n]/.test(name);
  const isOperationFile = (name: string): boolean =>
    OPERATION_NAMES.includes(name.split("/")[0] ?? "") && !workspacePathFault(name) && !name.includes("\\");
  const { files, commits } = fieldsOf(operation);
  return (
    isPairs(refs, (name, object) => isRef(name) && isCommit(object)) &&
    isPairs(stash, (commit, message) => isCommit(commit) && !message.includes("\0")) &&
    isPairs(settings, isCarriedSetting) &&
    absentOr(fetchedRemotes, (all) => isPairs(all, (name, branch) => isWord(name) && isWord(`${name}/${branch}`))) &&
    isPairs(patterns, (name) => PATTERN_FILES.includes(name)) &&
    isStoredBytes(tagPacks) &&
    absentOr(operation, () => isPairs(files, isOperationFile) && isListOf(commits, isCommit)) &&
    absentOr(index, isGitIndex) &&
    absentOr(lfs, isStoredBytes)
  );
}

function isGitIndex(value: unknown): boolean {
  const { staged, leftOut, skipWorktree, assumeUnchanged, packs } = fieldsOf(value);
  const isStaged = (entry: unknown): boolean => {
    const { path, mode, object, stage } = fieldsOf(entry);
    const isMode = isText(mode) && /^(0|1[0-7]{5})$/.test(mode);
    return isText(path) && !workspacePathFault(path) && isMode && isCommit(object) && isCount(stage) && stage <= 3;
  };
  const arePaths = [leftOut, skipWorktree, assumeUnchanged].every((paths) => isListOf(paths, isText));
  return isListOf(staged, isStaged) && arePaths && isStoredBytes(packs);
}
