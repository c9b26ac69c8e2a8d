// The part of a flush that looks for work in folders that no hook and no `cairn save` captures. It uploads none of them,
// because nobody has asked for that.
import { join } from "node:path";
import { repositoryAround } from "../agents/core/conversation.js";
import { projectHooks } from "../agents/core/hook-scope.js";
import { knownConversations } from "../agents/core/known-conversations.js";
import { AGENTS } from "../agents/index.js";
import { Queue } from "../agents/queue/queue.js";
import { pathsOf, readSaves } from "../agents/queue/saves.js";
import { pathWithin, statIfPresent } from "../base/disk.js";
import { failureOf } from "../base/errors.js";
import { hasRepository, listFolder } from "../workspace/capture/listing.js";
import { workInDormantSubmodules } from "../workspace/git/dormant-submodules.js";
import { gitFoldersOf } from "../workspace/git/layout.js";
import { tryGit } from "../workspace/git/run.js";
import { capturedRepositories } from "../workspace/git/state.js";
import { workInCheckout, workInHistory } from "../workspace/git/unsaved.js";
import { type LastSaved, lastSavedOfPresentFolder, savedFolders } from "../workspace/local/last-saved.js";
import { LocalStore } from "../workspace/local/store.js";
import type { Flush } from "./flush-report.js";
import { findWorkSinceRestore, verifyRestored } from "./flush-restored.js";

/** Reports work in the current folder, in folders that were restored, and in the other worktrees of all of these. */
export async function checkOtherFolders(flush: Flush, here: string): Promise<void> {
  const { options, report } = flush;
  const projects = (await Promise.all(Queue.all().map(knownConversations))).flat().map(({ project }) => project);
  const saved = (await Promise.all(Queue.all().map(readSaves))).flat().flatMap(pathsOf);
  const isCaptured = (folder: string): boolean =>
    projects.includes(folder) || [...report.folders].some((outer) => pathWithin(outer, folder) !== undefined);

  const hooks = (await Promise.all(AGENTS.map((agent) => projectHooks(agent, here)))).flat();
  const worktrees = await worktreesOf([...report.repositories]);
  // A conversation that has moved to another worktree was started here.
  if (!isCaptured(here) && !worktrees.includes(here) && hooks.length > 0)
    report.lost.add(`${here} has Cairn's hooks, but none is known to have run there`);

  // If the user saves only some of the current repository, or only a conversation in it, the rest is their choice.
  const repository = repositoryAround(here);
  const isChosen = repository && [...projects, ...saved].some((path) => pathWithin(repository, path) !== undefined);
  const restored = options.thisToken ? [] : savedFolders().filter((folder) => !saved.includes(folder));
  const asRestored = new Map<string, LastSaved>();
  for (const folder of [here, ...restored, ...worktrees]) {
    const lastSaved = LocalStore.exists(folder) ? lastSavedOfPresentFolder(new LocalStore(folder)) : undefined;
    if (lastSaved && !isCaptured(folder) && statIfPresent(folder)) asRestored.set(folder, lastSaved);
  }
  const check = async (folder: string, finding: Promise<string | undefined>): Promise<void> => {
    const fault = await finding.catch((error) => `could not be checked: ${failureOf(error).message}`);
    if (fault) report.lost.add(`${folder} ${fault}. Run \`cairn save --workspace .\` there`);
  };
  for (const [folder, lastSaved] of asRestored) await check(folder, findWorkSinceRestore(flush, folder, lastSaved));

  const current = repository && !isChosen ? [repository] : [];
  const histories = new Set([...report.repositories, ...asRestored.keys()].map((one) => gitFoldersOf(one).common));
  const checked = [...asRestored.keys()];
  const isAccountedFor = (repository: string): boolean => isCaptured(repository) || asRestored.has(repository);
  for (const folder of [...current, ...worktrees, ...(await worktreesOf([...current, ...asRestored.keys()]))]) {
    if (isCaptured(folder) || !hasRepository(folder) || (await isPartOfAny(folder, checked))) continue;
    checked.push(folder);
    await check(folder, findWorkNeverSaved(flush, folder, histories, isAccountedFor));
  }
  if (report.lost.size + report.verified.size === 0) for (const folder of restored) await verifyRestored(flush, folder);
}

async function worktreesOf(folders: string[]): Promise<string[]> {
  const lists: (string | undefined)[] = [];
  for (const folder of folders.filter(hasRepository))
    lists.push(await tryGit(folder, ["worktree", "list", "--porcelain"]));
  return [...new Set(lists.flatMap((list) => list?.match(/(?<=^worktree ).+/gm) ?? []))];
}

/** The folders of the repositories that a capture of `folder` would hold, with itself first. */
async function repositoriesIn(folder: string): Promise<string[]> {
  const nested = capturedRepositories(folder, (await listFolder(folder)).repositories);
  return ["", ...nested].map((path) => join(folder, path));
}

/** Whether checking one of `folders` has covered the repository. One that merely lies in an ignored folder is not covered. */
async function isPartOfAny(repository: string, folders: string[]): Promise<boolean> {
  for (const outer of folders.filter((folder) => pathWithin(folder, repository) !== undefined))
    if ((await repositoriesIn(outer)).includes(repository)) return true;
  return false;
}

/**
 * Says what work a repository holds, with those in it that are not accounted for, in words that can follow its name.
 * Worktrees share their history, so `histories` has the git folders whose history has been seen to, and this adds to it.
 */
async function findWorkNeverSaved(
  { report }: Flush,
  folder: string,
  histories: Set<string>,
  isAccountedFor: (repository: string) => boolean,
): Promise<string | undefined> {
  const store = new LocalStore(folder);
  const repositories = (await repositoriesIn(folder)).filter((repository) => !isAccountedFor(repository));
  const found: string[] = [];
  for (const repository of repositories) {
    const phrases = await workInCheckout(repository);
    const { common } = gitFoldersOf(repository);
    if (!histories.has(common)) {
      histories.add(common);
      const { work, trusted } = await workInHistory(repository, store);
      phrases.push(...work);
      for (const clause of trusted) report.trusted.add(`${repository}: ${clause}`);
    }
    const where = repository === folder ? "" : ` (in ${pathWithin(folder, repository)})`;
    found.push(...phrases.map((phrase) => phrase + where));
  }
  const dormant = await workInDormantSubmodules(repositories, store);
  if (found.length > 0) return `was never saved, and has ${found.join("; ")}`;
  return dormant[0] && `is not safe: ${dormant[0].message}`;
}
