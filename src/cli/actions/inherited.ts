// `cairn save` keeps the parts of its parent that it does not name. This file stops that from making a checkpoint claim
// files or a conversation that are not the saved folders' present ones.
import type { Checkpoint } from "../../client/index.js";
import { workspacePartNames, workspaceVolumes } from "../../formats/workspace/parts.js";
import { conversationsOfFolder, knownConversations, volumesIfValid } from "../agents/core/known-conversations.js";
import { PARTS } from "../agents/core/parts.js";
import type { Queue } from "../agents/queue/queue.js";
import { readSaves } from "../agents/queue/saves.js";
import { pathWithin, realPath, statIfPresent } from "../base/disk.js";
import type { VolumeFolder } from "../workspace/capture/capture.js";
import type { RuleOptions } from "../workspace/capture/rules.js";
import { lastSavedVolume, readLastSaved } from "../workspace/local/last-saved.js";
import { LocalStore } from "../workspace/local/store.js";

export interface UnnamedVolume extends VolumeFolder {
  /** The rules that the folder was last saved by. */
  rules: RuleOptions;
}

/**
 * The parent's volumes that a save does not name. `here` has those whose folder is on this machine and went on from the
 * parent, which are captured again. `elsewhere` has the names of the others, and of all if the user chose the parent to branch from.
 */
export async function unnamedVolumes(
  queue: Queue,
  parent: Checkpoint,
  named: VolumeFolder[],
  isBranch: boolean,
): Promise<{ here: UnnamedVolume[]; elsewhere: string[] }> {
  const names = workspaceVolumes(parent).filter((name) => !named.some((volume) => volume.name === name));
  if (names.length === 0 || isBranch) return { here: [], elsewhere: names };
  const [saves, conversations] = await Promise.all([readSaves(queue), knownConversations(queue)]);
  const here = names.flatMap((name) => {
    const folder = [realPath("."), parent.volumes.find((volume) => volume.name === name)?.mountPath].find(
      (folder) => folder && statIfPresent(folder) && continuesFrom(folder, parent, name),
    );
    if (folder === undefined) return [];
    const has = (volumes: VolumeFolder[]): boolean => volumes.some((volume) => volume.folder === folder);
    const last = saves.find(({ volumes }) => has(volumes)) ?? conversations.find((one) => has(volumesIfValid(one)));
    const own = saves.flatMap(({ volumes }) => volumes).find((volume) => volume.folder === folder)?.rules;
    return { name, folder, rules: own ?? last?.options ?? {} };
  });
  return { here, elsewhere: names.filter((name) => !here.some((volume) => volume.name === name)) };
}

/** Whether a folder was last saved as, or restored from, this very version of the volume. Otherwise it may be older. */
function continuesFrom(folder: string, parent: Checkpoint, volume: string): boolean {
  if (lastSavedVolume(folder, parent.session) !== volume) return false;
  return readLastSaved(new LocalStore(folder))?.index === parent.parts[workspacePartNames(volume).index]?.sha256;
}

/**
 * The parts of a hook's checkpoint that a save must not keep. They belong to its transcript, so they go if that is
 * replaced by another, or if the saved folders are another project's.
 */
export async function foreignConversationParts(
  queue: Queue,
  parent: Checkpoint,
  folders: VolumeFolder[],
  replacesTranscript: boolean,
): Promise<string[]> {
  const { agentSessionId } = parent.metadata;
  if (typeof agentSessionId !== "string") return [];
  const known = await knownConversations(queue);
  const project = known.find(({ id }) => id === agentSessionId)?.project;
  const isOwn = ({ folder }: VolumeFolder): boolean =>
    (project !== undefined && pathWithin(folder, project) !== undefined) ||
    conversationsOfFolder(known, folder).some(({ id }) => id === agentSessionId) ||
    (project === undefined && lastSavedVolume(folder, parent.session) !== undefined);
  const replacesFiles = folders.some(({ name }) => workspaceVolumes(parent).includes(name));
  const isForeign = replacesTranscript || (replacesFiles && !folders.some(isOwn));
  return isForeign ? Object.values(PARTS).filter((name) => Object.hasOwn(parent.parts, name)) : [];
}
