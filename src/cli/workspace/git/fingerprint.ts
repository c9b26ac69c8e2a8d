import { join } from "node:path";
import { hashOf } from "../../base/disk.js";
import { gitFoldersOf, readText } from "./layout.js";
import { operationFiles } from "./operation.js";
import { listRefs, listStash } from "./refs.js";
import { tryGit } from "./run.js";
import { carriedSettings, readPatternFiles, readSettings } from "./settings.js";
import { readHead } from "./state.js";

/**
 * A hash of all the git state that a checkpoint would carry, for the repositories at `paths` in a folder. It costs less
 * than a capture, because it packs nothing and searches nothing for secrets.
 */
export async function fingerprintOfGitState(folder: string, paths: string[]): Promise<string> {
  const hashes: string[] = [];
  for (const path of paths.toSorted()) {
    const repository = join(folder, path);
    const folders = gitFoldersOf(repository);
    const state = await Promise.all([
      readHead(repository),
      listRefs(repository),
      listStash(repository),
      tryGit(repository, ["ls-files", "-z", "-v", "--stage"]),
      readSettings(repository).then((settings) => carriedSettings(repository, settings)),
      readPatternFiles(folders),
      operationFiles(folders).map((name) => [name, readText(join(folders.own, name))]),
    ]);
    hashes.push(hashOf(JSON.stringify([path, state])));
  }
  return hashOf(hashes.join());
}
