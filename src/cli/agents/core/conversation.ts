import { basename, dirname, resolve } from "node:path";
import { realPath } from "../../base/disk.js";
import { isHomeOrAbove, reachesHomeUnnamed } from "../../base/home.js";
import { DEFAULT_VOLUME, type VolumeFolder } from "../../workspace/capture/capture.js";
import { hasRepository } from "../../workspace/capture/listing.js";
import type { RuleOptions } from "../../workspace/capture/rules.js";
import { checkVolumeNames } from "../../workspace/capture/volume-names.js";
import type { Copy } from "../queue/copies.js";
import type { Agent } from "./agent.js";
import type { RedactedCopy } from "./redacted-copy.js";
import type { RunState } from "./status.js";
import type { TurnStart } from "./turn.js";

/** The flags of `cairn hook`. */
export interface HookOptions extends RuleOptions {
  /** False for `--no-redact`. */
  redact?: boolean;
  /** The folders to save, each as `[NAME=]DIR` relative to the project. False saves no files. */
  workspace?: string[] | false;
}

/**
 * What this machine knows of one conversation. It is stored as `state.json` in the conversation's folder of the queue.
 */
export interface Conversation extends RunState {
  id: string;
  /** The agent's `name`. Version 0.1.0 stored none. */
  agent?: string;
  transcript: string;
  /** The real path of the folder that the agent works in. See `projectOf`. */
  project: string;
  options: HookOptions;
  /** Whether its hooks were installed for all of the user's folders, and not for this one. */
  hooksAreUserWide?: boolean;
  activeAt: number;
  /**
   * The session that the conversation was resumed from. Checkpoints go there, and not to a session named after `id`.
   */
  resumedSession?: string;
  /** Where its last hook saved. `cairn flush` saves there too, whatever its own environment says. */
  route?: Route;
  last?: LastSnapshot;
}

export interface Route {
  /** The value of `CAIRN_SESSION`, if that was set. */
  session?: string;
  /** From `tokenHashOf`. */
  credential: string;
}

/**
 * What the conversation's last snapshot held. The next snapshot is compared with it, and is skipped if it is the same.
 */
export interface LastSnapshot {
  /** From `destinationOf`. When this changes, a snapshot is taken even if nothing else has. */
  destination: string;
  /** The id of the entry that it was queued as. */
  entry?: string;
  history?: RedactedCopy;
  /** Set if the entry holds only the start of `history`. The next snapshot is then saved, changed or not. */
  isPartlySaved?: boolean;
  /** Set if it was taken after a tool call, and so has no name. */
  isUnnamed?: boolean;
  companions?: { signature: string; copy: Copy };
  /** The digest of each workspace's capture, by the name of its volume. */
  digests: Record<string, string>;
  turn?: TurnStart;
  /** The paths that have changed so far in `turn`. */
  changed: string[];
  /** The messages about files left out of the workspaces. They are kept so that the user sees each only once. */
  leftOut?: string[];
}

type Place = Pick<Conversation, "project" | "options" | "hooksAreUserWide">;

/**
 * The folders that a conversation's hooks save: those of `--workspace`, else the project's repository. Outside a
 * repository, the project's folder is saved only if the hooks were installed for it. The home folder and those above it
 * are saved only if `--workspace` spells out their path.
 */
export function volumesOf({ project, options, hooksAreUserWide }: Place): VolumeFolder[] {
  if (options.workspace === false) return [];
  if (!options.workspace) {
    const repository = repositoryAround(project);
    if (!repository && (isHomeOrAbove(project) || hooksAreUserWide)) return [];
    return [{ name: DEFAULT_VOLUME, folder: repository ?? project }];
  }
  const lone = options.workspace.length === 1;
  const volumes = options.workspace.flatMap((text) => {
    const [, name, path = text] = /^([^/=]+)=(.+)$/s.exec(text) ?? [];
    const folder = realPath(resolve(project, path));
    return reachesHomeUnnamed(path, project)
      ? []
      : { name: name ?? (lone ? DEFAULT_VOLUME : basename(folder)), folder };
  });
  return checkVolumeNames(volumes);
}

/** Says why files that the hooks would otherwise save are not saved, if that is so. */
export function whyFilesAreNotSaved(agent: Agent, conversation: Place): string | undefined {
  const { project, options } = conversation;
  if (options.workspace === false || volumesOf(conversation).length >= (options.workspace?.length ?? 1))
    return undefined;
  return options.workspace || isHomeOrAbove(project)
    ? "the home folder, or one above it, is saved only if --workspace gives its full path"
    : `${project} is in no repository, so its files are saved only after \`cairn init ${agent.id}\` there`;
}

/**
 * The top of the git repository that contains the project. The search stops below the home folder and those above it,
 * because a repository there holds the user's dotfiles and not the project.
 */
export function repositoryAround(project: string): string | undefined {
  for (let folder = project; !isHomeOrAbove(folder); folder = dirname(folder)) {
    if (hasRepository(folder)) return folder;
  }
  return undefined;
}
