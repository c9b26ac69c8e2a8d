// What a restore could not put into a folder stays in that folder's later checkpoints. Without that, the next save would
// drop it from the head, and it would expire with the checkpoint that was restored.
import {
  type FileLine,
  fileLineOf,
  parseOwnWorkspaceIndex,
  sortedByPath,
} from "../../../formats/workspace/index-file.js";
import type { GitState } from "../../../formats/workspace/types.js";
import { foldersAbove } from "../../base/disk.js";
import { plural } from "../../base/text.js";
import { tryGit } from "../git/run.js";
import type { LocalStore } from "../local/store.js";

export interface Unplaced {
  /** The hash of the restored index. Naming it here keeps its files and git packs in the store. */
  index: string;
  paths: string[];
  /** Whether commits of that index are missing from the folder. */
  commits: boolean;
}

interface FolderContent {
  lines: FileLine[];
  git?: GitState;
}

const JSON_NAME = "unplaced";
/** An unplaced branch gets this prefix in a checkpoint, if the folder has another branch of its name. */
const BRANCH_PREFIX = "cairn-unrestored/";

export const readUnplaced = (store: LocalStore): Unplaced | undefined => store.readJson<Unplaced>(JSON_NAME);

/** Records what the folder's last restore could not place. The store must hold that content. */
export function setUnplaced(store: LocalStore, unplaced: Unplaced): void {
  if (unplaced.paths.length > 0 || unplaced.commits) store.writeJson(JSON_NAME, unplaced);
  else store.removeJson(JSON_NAME);
}

/**
 * Adds what is still unplaced to what a capture found. A file is resolved once a capture holds the user's own version of
 * its path, and commits are once a branch of the folder has them.
 */
export async function withUnplaced(
  folder: string,
  store: LocalStore,
  found: FolderContent,
): Promise<FolderContent & { warnings: string[] }> {
  const unplaced = readUnplaced(store);
  const bytes = unplaced && store.find(unplaced.index);
  if (!bytes) return { ...found, warnings: [] };
  const restored = parseOwnWorkspaceIndex(bytes);

  const captured = new Set(found.lines.map(({ path }) => path));
  const capturedFolders = new Set(found.lines.flatMap(({ path }) => foldersAbove(path)));
  const waiting = new Set(unplaced.paths.filter((path) => !captured.has(path) && !capturedFolders.has(path)));
  const files = restored.files.filter(
    ({ path }) => waiting.has(path) && !foldersAbove(path).some((above) => captured.has(above)),
  );
  const git = unplaced.commits && restored.git ? await withCommits(folder, found.git, restored.git) : undefined;
  setUnplaced(store, { index: unplaced.index, paths: files.map(({ path }) => path), commits: git !== undefined });

  const carried = [
    ...(files.length > 0 ? [`${plural(files.length, "file")}, such as ${files[0]?.path}`] : []),
    ...(git ? ["commits"] : []),
  ];
  return {
    lines: sortedByPath([...found.lines, ...files.map(fileLineOf)]),
    git: git ?? found.git,
    warnings: carried.map((what) => `it keeps what the last restore could not place here: ${what}`),
  };
}

/** The folder's git state together with the commits of `restored`, or undefined if it lacks none of those. */
async function withCommits(
  folder: string,
  own: GitState | undefined,
  restored: GitState,
): Promise<GitState | undefined> {
  if (!own) return restored;
  if (!restored.unpushed) return undefined;
  const tips = restored.unpushed.packs.flatMap((pack) => pack.tips);
  const args = ["rev-list", "--max-count=1", "--stdin", "--not", "--branches", "--remotes"];
  if ((await tryGit(folder, args, { input: `${tips.join("\n")}\n` })) === "") return undefined;

  const { branches = [], packs = [] } = own.unpushed ?? {};
  const taken = new Set([own.branch, ...branches.map(([name]) => name)]);
  const isDetached = restored.branch === undefined && restored.commit !== undefined;
  const added = [...restored.unpushed.branches, ...(isDetached ? [[`${BRANCH_PREFIX}HEAD`, restored.commit]] : [])]
    .filter(([name, commit]) => !branches.some((branch) => branch[0] === name && branch[1] === commit))
    .map(([name = "", commit = ""]): [string, string] => [taken.has(name) ? BRANCH_PREFIX + name : name, commit]);
  const newPacks = restored.unpushed.packs.filter(({ sha256 }) => !packs.some((pack) => pack.sha256 === sha256));
  return { ...own, unpushed: { branches: [...branches, ...added], packs: [...packs, ...newPacks] } };
}
