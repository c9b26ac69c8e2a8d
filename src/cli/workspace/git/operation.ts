// A merge, rebase, cherry-pick, revert, `git am` or bisect that is under way is a handful of files in the git folder.
import { readFileSync } from "node:fs";
import { join } from "node:path";
import { OPERATION_NAMES } from "../../../formats/workspace/git-names.js";
import type { Operation } from "../../../formats/workspace/types.js";
import { MIB } from "../../../protocol/limits.js";
import { namesIn, statIfPresent } from "../../base/disk.js";
import { hasSecretContent } from "../../secrets/files.js";
import { filesUnder, type GitFolders, gitFoldersOf, readText } from "./layout.js";
import { leftOutByRule, type NotCarried } from "./not-carried.js";
import { git } from "./run.js";
import type { UploadRules } from "./withhold.js";

const MAX_BYTES = 2 * MIB;
/** Files of free text. What looks like a commit's id in one of them is not needed to go on. */
const PROSE = /(MSG|message[\w-]*|msg|patch|final-commit|\.backup|BISECT_RUN|\/\d+)$/;

/** The files of the operation under way. Git leaves `ORIG_HEAD` and `REBASE_HEAD` behind, so they alone are none. */
export function operationFiles({ own }: GitFolders): string[] {
  const files = OPERATION_NAMES.flatMap((name) => filesUnder(own, name));
  return files.some((name) => !/^(ORIG|REBASE)_HEAD$/.test(name)) ? files : [];
}

export async function readOperation(
  folder: string,
  folders: GitFolders,
  { finder }: UploadRules,
): Promise<{ operation?: Operation; notCarried: NotCarried[] }> {
  const names = operationFiles(folders);
  if (names.length === 0) return { notCarried: [] };
  const leaveOut = (reason: string): { notCarried: NotCarried[] } => ({
    notCarried: [leftOutByRule("the merge, rebase or other operation under way", reason)],
  });
  const size = names.reduce((sum, name) => sum + (statIfPresent(join(folders.own, name))?.size ?? 0), 0);
  if (size > MAX_BYTES) return leaveOut("too-large");
  const contents = names.map((name) => ({ name, bytes: readFileSync(join(folders.own, name)) }));
  if (contents.some(({ name, bytes }) => hasSecretContent(name, bytes, finder))) return leaveOut("secret");

  const files = contents.map(({ name, bytes }): [string, string] => [name, bytes.toString("latin1")]);
  return { operation: { files, commits: await commitsNamedIn(folder, files) }, notCarried: [] };
}

/** The commits that the operations under way need, in all of a repository's worktrees. */
export function commitsOfOperations(folder: string): Promise<string[]> {
  const { common } = gitFoldersOf(folder);
  const linked = namesIn(join(common, "worktrees")).map((name) => join(common, "worktrees", name));
  const files = [common, ...linked].flatMap((own) =>
    operationFiles({ own, common }).map((name): [string, string] => [name, readText(join(own, name)) ?? ""]),
  );
  return commitsNamedIn(folder, files);
}

async function commitsNamedIn(folder: string, files: Operation["files"]): Promise<string[]> {
  const words = files.flatMap(([name, text]) => (PROSE.test(name) ? [] : (text.match(/\b[0-9a-f]{7,64}\b/g) ?? [])));
  const input = [...new Set(words)].map((word) => `${word}\n`).join("");
  const found = await git(folder, ["cat-file", "--batch-check=%(objectname) %(objecttype)"], { input });
  return [...new Set(found.match(/^\w+(?= commit$)/gm))];
}

/**
 * Turns the lines that would make `git rebase --continue` or its like run a program into comments: `exec` steps, and a
 * merge strategy that is not one of git's own.
 */
export function withoutCommands(name: string, text: string): string {
  const isBuiltIn = (strategy: string): boolean =>
    /^(ort|recursive|resolve|octopus|ours|subtree)$/.test(strategy.trim());
  if (/\/strategy$/i.test(name)) return isBuiltIn(text) ? text : "ort\n";
  if (/\/opts$/i.test(name))
    return text.replace(/\bstrategy\s*=(.*)/gi, (line, strategy) => (isBuiltIn(strategy) ? line : `# ${line}`));
  return /todo$/i.test(name) ? text.replace(/^[ \t\r]*(exec|x)\b/gm, "# $&") : text;
}
