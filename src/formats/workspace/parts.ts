// A workspace is stored as up to three parts: a sorted tar with fixed timestamps, an index of the files in it, and git
// packs if its repository has commits that the remote lacks. This file names those parts and finds them in a checkpoint.

import type { Checkpoint } from "../../protocol/checkpoints.js";
import type { GitState, StoredBytes, WorkspaceHeader } from "./types.js";

export const WORKSPACE_INDEX_TYPE = "application/vnd.cairn.workspace-index";
const INDEX_SUFFIX = ".tar.index";

/** The names of the parts that hold a volume. */
export function workspacePartNames(volume: string): { tar: string; index: string; packs: string } {
  return { tar: `${volume}.tar`, index: `${volume}${INDEX_SUFFIX}`, packs: `${volume}.packs` };
}

/** The volumes whose files a checkpoint holds. */
export function workspaceVolumes({ parts }: Pick<Checkpoint, "parts">): string[] {
  return Object.entries(parts)
    .filter(([name, part]) => name.endsWith(INDEX_SUFFIX) && part.contentType === WORKSPACE_INDEX_TYPE)
    .map(([name]) => name.slice(0, -INDEX_SUFFIX.length))
    .filter((volume) => Object.hasOwn(parts, workspacePartNames(volume).tar));
}

/** Whether a part of this checkpoint belongs to one of its volumes. */
export function isWorkspacePart(checkpoint: Pick<Checkpoint, "parts">, part: string): boolean {
  return workspaceVolumes(checkpoint).some((volume) => Object.values(workspacePartNames(volume)).includes(part));
}

/** The paths of the repositories whose state an index has. That of the folder's own is empty. */
export function repositoriesOf({ git, nested = [] }: Pick<WorkspaceHeader, "git" | "nested">): string[] {
  return [...(git ? [""] : []), ...nested.map(({ path }) => path)];
}

/** What a volume's packs part holds, in order. */
export function packsPartOf({ git, nested = [] }: Pick<WorkspaceHeader, "git" | "nested">): StoredBytes[] {
  const of = ({ unpushed, local }: GitState): StoredBytes[] =>
    [unpushed?.packs, local?.tagPacks, local?.index?.packs, local?.lfs].flatMap((some) => some ?? []);
  return [...(git ? of(git) : []), ...nested.flatMap(({ git }) => of(git))];
}
