// The part of a flush that looks for work in folders that no hook and no `cairn save` captures. It uploads none of them,
// because nobody has asked for that.
import { join } from "node:path";
import { parseOwnWorkspaceIndex } from "../../formats/workspace/index-file.js";
import type { WorkspaceEntry, WorkspaceIndex } from "../../formats/workspace/types.js";
import { repositoryAround } from "../agents/core/conversation.js";
import { projectHooks } from "../agents/core/hook-scope.js";
import { knownConversations } from "../agents/core/known-conversations.js";
import { readBack } from "../agents/core/read-back.js";
import { gitStateOf } from "../agents/core/withheld-work.js";
import { AGENTS } from "../agents/index.js";
import { Queue } from "../agents/queue/queue.js";
import { pathsOf, readSaves } from "../agents/queue/saves.js";
import { pathWithin, statIfPresent } from "../base/disk.js";
import { failureOf } from "../base/errors.js";
import { hasSecretName } from "../secrets/files.js";
import { captureWorkspace, indexOfCapture, releaseCapture } from "../workspace/capture/capture.js";
import { hasRepository } from "../workspace/capture/listing.js";
import { scanRulesOf } from "../workspace/capture/rules.js";
import { git, tryGit } from "../workspace/git/run.js";
import { lastSavedAt, lastSavedOfPresentFolder, savedFolders } from "../workspace/local/last-saved.js";
import { readWorkspaceLook } from "../workspace/local/look.js";
import { LocalStore } from "../workspace/local/store.js";
import type { Flush } from "./flush-report.js";

/** Reports work in the current folder, in folders that were restored, and in the worktrees of captured repositories. */
export async function checkOtherFolders(flush: Flush, here: string): Promise<void> {
  const { options, report } = flush;
  const projects = (await Promise.all(Queue.all().map(knownConversations))).flat().map(({ project }) => project);
  const saved = (await Promise.all(Queue.all().map(readSaves))).flat().flatMap(pathsOf);
  const isCaptured = (folder: string): boolean =>
    projects.includes(folder) || [...report.folders].some((outer) => pathWithin(outer, folder) !== undefined);

  const hooks = (await Promise.all(AGENTS.map((agent) => projectHooks(agent, here)))).flat();
  const worktrees = (await Promise.all([...report.folders].filter(hasRepository).map(worktreesOf))).flat();
  // A conversation that has moved to another worktree was started here.
  if (!isCaptured(here) && !worktrees.includes(here) && hooks.length > 0)
    report.lost.add(`${here} has Cairn's hooks, but none is known to have run there`);

  // If the user saves only some of the current repository, or only a conversation in it, the rest is their choice.
  const repository = repositoryAround(here);
  const isChosen = repository && [...projects, ...saved].some((path) => pathWithin(repository, path) !== undefined);
  const restored = options.thisToken ? [] : savedFolders().filter((folder) => !saved.includes(folder));
  for (const folder of new Set([here, ...restored, ...worktrees, ...(repository && !isChosen ? [repository] : [])])) {
    if (isCaptured(folder) || !statIfPresent(folder)) continue;
    const mayHoldWork = worktrees.includes(folder) || (folder === repository && !isChosen);
    const fault = await findUnsavedWork(flush, folder, mayHoldWork).catch(
      (error) => `could not be checked: ${failureOf(error).message}`,
    );
    if (fault) report.lost.add(`${folder} ${fault}. Run \`cairn save --workspace .\` there`);
  }
  if (report.lost.size + report.verified.size === 0) for (const folder of restored) await verifyRestored(flush, folder);
}

/** On a machine that has only restored, the checkpoints that it restored are what the server must be able to give back. */
async function verifyRestored({ cairn, report }: Flush, folder: string): Promise<void> {
  const lastSaved = lastSavedAt(folder);
  const checkpoint = lastSaved && readWorkspaceLook(folder, lastSaved.session)?.checkpoint;
  if (!lastSaved || !checkpoint) return;
  const fault = await readBack(cairn, { checkpoint, parts: {}, volumes: { [lastSaved.volume]: lastSaved.index } });
  if (fault) report.lost.add(`${folder} is not safe: ${fault}`);
  else report.verified.add(checkpoint);
}

async function worktreesOf(repository: string): Promise<string[]> {
  return (await tryGit(repository, ["worktree", "list", "--porcelain"]))?.match(/(?<=^worktree ).+/gm) ?? [];
}

/** A folder that was restored is compared with its checkpoint. Of another, git is asked if `asksGit` is set. */
async function findUnsavedWork({ options }: Flush, folder: string, asksGit: boolean): Promise<string | undefined> {
  const store = LocalStore.exists(folder) ? new LocalStore(folder) : undefined;
  const lastSaved = store && lastSavedOfPresentFolder(store);
  if (!lastSaved)
    return asksGit &&
      hasRepository(folder) &&
      (await git(folder, ["status", "--porcelain", "--untracked-files=normal"]))
      ? "has changes, and was never saved"
      : undefined;

  const capture = await captureWorkspace({ name: lastSaved.volume, folder }, scanRulesOf(options));
  try {
    const lost = capture.notCarried?.find(({ lost }) => lost);
    if (lost) return `is not safe: ${lost.message}`;
    if (capture.digest === lastSaved.index) return undefined;
    const restored = parseOwnWorkspaceIndex(store.read(lastSaved.index));
    const isNew = await hasNewWork(folder, indexOfCapture(capture), restored);
    return isNew ? `differs from its last checkpoint in ${lastSaved.session}` : undefined;
  } finally {
    releaseCapture(capture);
  }
}

/** The ids of what the folder's repositories hold besides its files: commits, notes, the stash and staged versions. */
function gitWorkOf(index: WorkspaceIndex): string[] {
  return [index, ...(index.nested ?? [])]
    .map((one) => one.git)
    .flatMap((state) => [
      state?.commit,
      state?.withheld?.head?.base,
      state?.unpushed?.branches.map(([, tip]) => tip),
      state?.local?.refs.flatMap(([name, object]) => (name.startsWith("refs/notes/") ? object : [])),
      state?.local?.stash.map(([commit]) => commit),
      state?.local?.index?.staged.map(({ object }) => object),
    ])
    .flatMap((ids) => ids ?? []);
}

/**
 * Two indexes differ without any work in between if only the ignored paths do, as after `npm install`, or if a file that
 * the checkpoint left out came back as it was committed.
 */
async function hasNewWork(folder: string, now: WorkspaceIndex, restored: WorkspaceIndex): Promise<boolean> {
  const known = new Set(gitWorkOf(restored));
  if (gitWorkOf(now).some((id) => !known.has(id))) return true;

  const keyOf = ({ path, sha256 }: WorkspaceEntry): string => `${path}\0${sha256}`;
  const files = new Set(restored.files.map(keyOf));
  const others = [...now.files.filter((file) => !files.has(keyOf(file))), ...now.skipped];
  for (const { path } of others.filter(({ path }) => !hasSecretName(path)))
    if ((await gitStateOf(join(folder, path))) !== "pushed") return true;
  const paths = new Set([...now.files, ...now.skipped].map(({ path }) => path));
  return restored.files.some(({ path }) => !paths.has(path));
}
