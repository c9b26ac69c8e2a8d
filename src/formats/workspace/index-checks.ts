// Checks the shape of each line of a workspace index. An index may come from anyone who can write to the session, and
// its values reach the file system and git's command line.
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
    absentOr(header.git, isGitState)
  );
}

function isGitState(value: unknown): boolean {
  const { branch, commit, remote, upstream, unpushed, withheld } = fieldsOf(value);
  return (
    (branch !== undefined || commit !== undefined) &&
    absentOr(branch, isWord) &&
    absentOr(commit, isCommit) &&
    absentOr(upstream, isWord) &&
    absentOr(remote, () => isWord(fieldsOf(remote).name) && isWord(fieldsOf(remote).url)) &&
    absentOr(unpushed, isUnpushed) &&
    absentOr(withheld, isWithheld)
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
