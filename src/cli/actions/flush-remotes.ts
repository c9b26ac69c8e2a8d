// The part of a flush that asks the git remotes of a folder, just before the folder is captured.
import { join } from "node:path";
import { realPath, statIfPresent } from "../base/disk.js";
import { failureOf } from "../base/errors.js";
import { hasRepository, listFolder } from "../workspace/capture/listing.js";
import { gitFoldersOf } from "../workspace/git/layout.js";
import { correctPushed, type KnownRemote, knownRemote } from "../workspace/git/pushed.js";
import { listRefs } from "../workspace/git/refs.js";
import { chooseRemote, readSettings } from "../workspace/git/settings.js";
import { capturedRepositories, readHead } from "../workspace/git/state.js";
import { askRemote, type RemoteAnswer } from "../workspace/git/still-pushed.js";
import { LocalStore } from "../workspace/local/store.js";
import type { FlushReport } from "./flush-report.js";

/**
 * Has the folder's next capture carry the commits that count as pushed, and that their remote does not confirm. Returns
 * whether there are any.
 */
export async function checkRemotes(report: FlushReport, given: string): Promise<boolean> {
  const folder = realPath(given);
  if (report.folders.has(folder) || !statIfPresent(folder)?.isDirectory()) return false;
  const store = new LocalStore(folder);
  const nested = capturedRepositories(folder, (await listFolder(folder)).repositories);
  // Worktrees share their remotes, and one that does not answer is waited for once.
  const answers = new Map<string, RemoteAnswer>();
  for (const path of [...(hasRepository(folder) ? [""] : []), ...nested]) {
    const repository = join(folder, path);
    try {
      const remote = await remoteOf(repository);
      if (!remote?.presumed.length) continue;
      const key = JSON.stringify([gitFoldersOf(repository).common, remote.name]);
      const answer = answers.get(key) ?? (await askRemote(repository, remote, store));
      answers.set(key, answer);
      correctPushed(path ? store.forNested(path) : store, remote, answer.confirmed);
      if (answer.trusted) report.trusted.add(`${repository}: ${answer.trusted}`);
    } catch (error) {
      report.lost.add(`${repository} could not be compared with its remote: ${failureOf(error).message}`);
    }
  }
  return [...answers.values()].some(({ confirmed }) => confirmed);
}

/** The remote that a capture leaves commits to. */
async function remoteOf(repository: string): Promise<KnownRemote | undefined> {
  const [settings, { branch }] = await Promise.all([readSettings(repository), readHead(repository)]);
  const { remote } = chooseRemote(repository, settings, branch);
  return remote && knownRemote(repository, remote, await listRefs(repository, ["refs/remotes/"]), settings);
}
