import { homedir } from "node:os";
import { basename, dirname, resolve } from "node:path";
import type { SessionStatus } from "../../../client/index.js";
import { realPath } from "../../base/disk.js";
import { DEFAULT_VOLUME, type VolumeFolder } from "../../workspace/capture/capture.js";
import { hasRepository } from "../../workspace/capture/listing.js";
import type { RuleOptions } from "../../workspace/capture/rules.js";
import { checkVolumeNames } from "../../workspace/capture/volume-names.js";
import type { Copy } from "../queue/copies.js";
import type { TurnStart } from "./turn.js";

/** The flags of `cairn hook claude`. */
export interface HookOptions extends RuleOptions {
  redact?: boolean;
  /** `[NAME=]DIR`, relative to the project. False saves no files. */
  workspace?: string[] | false;
}

/** What this machine knows of one Claude Code conversation. */
export interface Conversation {
  id: string;
  transcript: string;
  /** The real path of the folder that Claude Code was started in. */
  project: string;
  options: HookOptions;
  activeAt: number;
  /** The session that it was resumed from. It takes the place of Claude's own id. */
  resumedSession?: string;
  /** The status that was last queued. */
  status?: SessionStatus;
  last?: LastSnapshot;
}

/** What the last checkpoint held, to tell what has changed since. */
export interface LastSnapshot {
  /** Changes with the session that checkpoints go to. */
  destination: string;
  history?: Copy;
  companions?: { signature: string; copy: Copy };
  /** By volume name. */
  digests: Record<string, string>;
  turn?: TurnStart;
  /** The files changed in that turn so far. */
  changed: string[];
  /** What the user has been told that the workspaces leave out. */
  leftOut?: string[];
}

export function volumesOf({ project, options }: Pick<Conversation, "project" | "options">): VolumeFolder[] {
  if (options.workspace === false) return [];
  if (!options.workspace) return [{ name: DEFAULT_VOLUME, folder: repositoryAround(project) ?? project }];
  const lone = options.workspace.length === 1;
  const volumes = options.workspace.map((text) => {
    const [, name, path = text] = /^([^/=]+)=(.+)$/s.exec(text) ?? [];
    const folder = realPath(resolve(project, path));
    return { name: name ?? (lone ? DEFAULT_VOLUME : basename(folder)), folder };
  });
  return checkVolumeNames(volumes);
}

/** A repository at the home folder or above it holds dotfiles, not the project. */
function repositoryAround(project: string): string | undefined {
  const home = realPath(homedir());
  for (let folder = project; folder !== home && folder !== dirname(folder); folder = dirname(folder)) {
    if (hasRepository(folder)) return folder;
  }
  return undefined;
}
