// The part of a flush that compares a folder that was only restored with its checkpoint.
import { join } from "node:path";
import { parseOwnWorkspaceIndex } from "../../formats/workspace/index-file.js";
import { repositoriesOf } from "../../formats/workspace/parts.js";
import type { WorkspaceEntry, WorkspaceIndex } from "../../formats/workspace/types.js";
import { workNotSeenBy } from "../agents/core/left-behind.js";
import { readBack } from "../agents/core/read-back.js";
import { gitStateOf } from "../agents/core/withheld-work.js";
import { hasSecretName } from "../secrets/files.js";
import { captureWorkspace, indexOfCapture, releaseCapture } from "../workspace/capture/capture.js";
import { scanRulesOf } from "../workspace/capture/rules.js";
import { fingerprintOfGitState } from "../workspace/git/fingerprint.js";
import { type LastSaved, lastSavedAt } from "../workspace/local/last-saved.js";
import { readWorkspaceLook } from "../workspace/local/look.js";
import { LocalStore } from "../workspace/local/store.js";
import { checkRemotes } from "./flush-remotes.js";
import type { Flush } from "./flush-report.js";

/** On a machine that has only restored, the checkpoints that it restored are what the server must be able to give back. */
export async function verifyRestored({ cairn, report }: Flush, folder: string): Promise<void> {
  const lastSaved = lastSavedAt(folder);
  const checkpoint = lastSaved && readWorkspaceLook(folder, lastSaved.session)?.checkpoint;
  if (!lastSaved || !checkpoint) return;
  const fault = await readBack(cairn, { checkpoint, parts: {}, volumes: { [lastSaved.volume]: lastSaved.index } });
  if (fault) report.lost.add(`${folder} is not safe: ${fault}`);
  else report.verified.add(checkpoint);
}

/** Says why the folder is not safe, if it is not, in words that can follow its name. */
export async function findWorkSinceRestore(
  { options, report }: Flush,
  folder: string,
  lastSaved: LastSaved,
): Promise<string | undefined> {
  if (await checkRemotes(report, folder)) return "has commits that its remote does not confirm";
  const capture = await captureWorkspace({ name: lastSaved.volume, folder }, scanRulesOf(options));
  try {
    const lost = capture.notCarried?.find(({ lost }) => lost)?.message ?? (await workNotSeenBy(capture))[0];
    if (lost) return `is not safe: ${lost}`;
    if (capture.digest === lastSaved.index) return undefined;
    const now = indexOfCapture(capture);
    const restored = parseOwnWorkspaceIndex(new LocalStore(folder).read(lastSaved.index));
    const isNew =
      (await hasNewGitState(folder, now, restored, lastSaved)) || (await hasNewFiles(folder, now, restored));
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
 * A restore does not leave exactly the checkpoint's git state: it fetches newer tags, and keeps what an existing repository
 * had. So the state is compared with what the restore left, and must hold no work that the checkpoint lacks.
 */
async function hasNewGitState(
  folder: string,
  now: WorkspaceIndex,
  restored: WorkspaceIndex,
  { gitAsRestored }: LastSaved,
): Promise<boolean> {
  const stateOf = ({ git, nested }: WorkspaceIndex): string => JSON.stringify([git, nested]);
  if (stateOf(now) === stateOf(restored)) return false;
  // A branch that was pushed when it was saved counts as unpushed here, if the remote has deleted it since.
  const refs = [restored, ...(restored.nested ?? [])].flatMap(({ git }) => git?.local?.refs ?? []);
  const known = new Set([...gitWorkOf(restored), ...refs.map(([, object]) => object)]);
  if (gitWorkOf(now).some((id) => !known.has(id))) return true;
  return (await fingerprintOfGitState(folder, repositoriesOf(now))) !== gitAsRestored;
}

/** The files differ without any work in between if one that the checkpoint left out came back as it was committed. */
async function hasNewFiles(folder: string, now: WorkspaceIndex, restored: WorkspaceIndex): Promise<boolean> {
  const keyOf = ({ path, mode, sha256 }: WorkspaceEntry): string => `${path}\0${mode}\0${sha256}`;
  const files = new Set(restored.files.map(keyOf));
  const others = [...now.files.filter((file) => !files.has(keyOf(file))), ...now.skipped];
  for (const { path } of others.filter(({ path }) => !hasSecretName(path)))
    if ((await gitStateOf(join(folder, path))) !== "pushed") return true;
  const paths = new Set([...now.files, ...now.skipped].map(({ path }) => path));
  return restored.files.some(({ path }) => !paths.has(path));
}
