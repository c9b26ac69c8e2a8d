// Reads git's index as its difference from HEAD, so that a checkpoint grows with what is staged and not with the project.
import { join } from "node:path";
import { workspacePathFault } from "../../../formats/workspace/paths.js";
import type { GitIndex, StagedEntry } from "../../../formats/workspace/types.js";
import { foldersAbove, isOldEnoughToCache, statIfPresent } from "../../base/disk.js";
import type { LocalStore } from "../local/store.js";
import { gitFoldersOf } from "./layout.js";
import { leftOutByRule, type NotCarried } from "./not-carried.js";
import { packObjects } from "./objects.js";
import { git } from "./run.js";
import type { UploadRules } from "./withhold.js";

/** Finds the id of an empty file, with SHA-1 and with SHA-256. */
const EMPTY_FILE =
  /e69de29bb2d1d6434b8b29ae775ad8c2e48c5391|473a0f4c3be8a93681a267e3b1e9a7dcda1185436fe141f7749120a303721813/;

export interface IndexEntry extends StagedEntry {
  /** From `git ls-files -v`: `S` for skip-worktree, and in lower case for assume-unchanged. */
  mark: string;
}

/** Whether the entry names an object of this repository. A removal names none, and a submodule a commit of its own. */
export const hasContent = ({ mode }: StagedEntry): boolean => mode.startsWith("10") || mode.startsWith("12");

export async function listIndex(folder: string, settings?: string[]): Promise<IndexEntry[]> {
  return (await listIndexLines(folder, settings)).map(parseEntry);
}

/** Each line is "mark mode object stage<tab>path". The mark of an ordinary entry is `H`. */
async function listIndexLines(folder: string, settings?: string[]): Promise<string[]> {
  return (await git(folder, ["ls-files", "-z", "-v", "--stage"], { settings })).split("\0").slice(0, -1);
}

const pathIn = (line: string): string => line.slice(line.indexOf("\t") + 1);

function parseEntry(line: string): IndexEntry {
  const [mark = "", mode = "", object = "", stage] = line.slice(0, line.indexOf("\t")).split(" ");
  return { path: pathIn(line), mode, object, stage: Number(stage), mark };
}

/** The lines of `listIndexLines`, which a listing of the folder's files gets too, and a time before git read them. */
export interface ListedIndex {
  lines: string[];
  startedAt: number;
}

/** Reads the index, and packs the staged content that the rules allow into the store. */
export async function readIndex(
  folder: string,
  head: string | undefined,
  store: LocalStore,
  rules: UploadRules,
  listed?: Promise<ListedIndex | undefined>,
): Promise<{ index: GitIndex; notCarried: NotCarried[] }> {
  const base = head ?? (await git(folder, ["hash-object", "-t", "tree", "--stdin"]));
  const [lines, changes] = await Promise.all([presentLines(folder, listed), listChanges(folder, base, "visible")]);
  // Without marks or conflicts only the changed and the empty files matter, and parsing thousands of others takes long.
  const allMatter = lines.some((line) => !line.startsWith("H"));
  const matters = (line: string): boolean => allMatter || changes.has(pathIn(line)) || EMPTY_FILE.test(line);
  const entries = lines.filter(matters).map(parseEntry);
  // A file that was added with `git add -N` looks like an empty one, except that git can be told to disregard it.
  const empty = entries.filter(({ object, stage }) => stage === 0 && EMPTY_FILE.test(object));
  const real = empty.length > 0 ? await listChanges(folder, base, "invisible") : changes;
  const intended = new Set(empty.map(({ path }) => path).filter((path) => real.get(path) !== changes.get(path)));

  const removed = [...changes].filter(([, status]) => status === "D");
  const all: StagedEntry[] = [
    ...removed.map(([path]) => ({ path, mode: "0", object: "0".repeat(base.length), stage: 0 })),
    ...entries
      .filter(({ path, stage }) => stage > 0 || changes.has(path) || intended.has(path))
      .map(({ mark: _, ...entry }) => (intended.has(entry.path) ? { ...entry, intentToAdd: true } : entry)),
  ];
  const isSupported = ({ path }: StagedEntry): boolean => !path.includes("\ufffd") && !workspacePathFault(path);
  const contents = all.filter((entry) => isSupported(entry) && hasContent(entry) && !entry.intentToAdd);
  const { packs, leftOut } = await packObjects(folder, store, "git-staged", contents, rules);
  const reasons = new Map(leftOut.map(({ path, reason }) => [path, reason]));
  for (const entry of all) if (!isSupported(entry)) reasons.set(entry.path, "unsupported");
  return {
    index: {
      staged: all.filter(({ path }) => !reasons.has(path)),
      leftOut: [...reasons.keys()],
      skipWorktree: markedPaths(entries, /s/i),
      assumeUnchanged: markedPaths(entries, /[hs]/),
      packs,
    },
    notCarried: [...reasons].map(([path, reason]) => leftOutByRule(`the staged version of ${path}`, reason)),
  };
}

/** The listed lines, unless the index may have changed since. */
async function presentLines(folder: string, listed?: Promise<ListedIndex | undefined>): Promise<string[]> {
  const known = await listed;
  const stats = statIfPresent(join(gitFoldersOf(folder).own, "index"));
  return known && stats && isOldEnoughToCache(stats, known.startedAt) ? known.lines : listIndexLines(folder);
}

/** The status letter of each path at which the index differs from `base`. */
async function listChanges(folder: string, base: string, intentToAdd: string): Promise<Map<string, string>> {
  const options = ["--cached", "-z", "--name-status", "--no-renames", "--ignore-submodules=none"];
  const text = await git(folder, ["diff-index", ...options, `--ita-${intentToAdd}-in-index`, base, "--"]);
  return new Map([...text.matchAll(/(\w)\0([^\0]+)\0/g)].map(([, status = "", path = ""]) => [path, status]));
}

/** The paths with a mark. A folder whose entries all have it stands for them, as most do in a sparse checkout. */
function markedPaths(entries: IndexEntry[], pattern: RegExp): string[] {
  const marked = entries.filter(({ mark }) => pattern.test(mark));
  if (marked.length === 0) return [];
  const mixed = new Set(entries.flatMap(({ mark, path }) => (pattern.test(mark) ? [] : foldersAbove(path))));
  return [...new Set(marked.map(({ path }) => foldersAbove(path).find((above) => !mixed.has(above)) ?? path))];
}
