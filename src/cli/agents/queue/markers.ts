// A hook may run with another HOME or XDG_STATE_HOME than `cairn flush`, which then sees none of its queue. So each
// hook leaves a marker, a small file that names its state folder, in places that depend on neither variable and are
// never saved or committed: the temporary folder, and the git folder of the project's repository.
import { readdirSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { dirname, join, resolve } from "node:path";
import { hashOf, pathWithin, realPath, statIfPresent } from "../../base/disk.js";
import { stateFolder } from "../../base/folders.js";

const PREFIX = "cairn-hooks-";

export interface Marker {
  path: string;
  project: string;
  stateFolder: string;
}

export function leaveMarkers(project: string): void {
  const text = JSON.stringify({ project, stateFolder: realPath(stateFolder()) });
  for (const folder of placesFor(project)) {
    const path = join(folder, PREFIX + hashOf(text).slice(0, 24));
    try {
      if (statIfPresent(path)?.size === Buffer.byteLength(text)) continue;
      // The temporary folder is shared between users, so the file is made anew and no symlink there is followed.
      rmSync(path, { force: true });
      writeFileSync(path, text, { flag: "wx", mode: 0o644 });
    } catch {
      // A place that cannot be written must not cost the checkpoint.
    }
  }
}

/** The markers of the projects in the repository of `folder`, above it, or below it. */
export function findMarkers(folder: string): Marker[] {
  return placesFor(folder)
    .flatMap((place) => (orNothing(() => readdirSync(place)) ?? []).map((name) => ({ place, name })))
    .filter(({ name }) => name.startsWith(PREFIX))
    .flatMap(({ place, name }) => {
      const marker = readMarker(join(place, name));
      if (!marker) return [];
      const isNear = (pathWithin(marker.project, folder) ?? pathWithin(folder, marker.project)) !== undefined;
      return isNear || place !== tmpdir() ? marker : [];
    });
}

export function removeMarker({ path }: Marker): void {
  orNothing(() => rmSync(path, { force: true }));
}

function readMarker(path: string): Marker | undefined {
  const { project, stateFolder } =
    orNothing(() => (statIfPresent(path)?.isFile() ? JSON.parse(readFileSync(path, "utf8")) : undefined)) ?? {};
  return typeof project === "string" && typeof stateFolder === "string" ? { path, project, stateFolder } : undefined;
}

function placesFor(folder: string): string[] {
  const git = orNothing(() => gitFolderAround(folder));
  return git ? [tmpdir(), git] : [tmpdir()];
}

/** In a linked worktree or a submodule, `.git` is a file that names the git folder. */
function gitFolderAround(folder: string): string | undefined {
  const path = join(folder, ".git");
  const stats = statIfPresent(path);
  if (!stats) return folder === dirname(folder) ? undefined : gitFolderAround(dirname(folder));
  return stats.isFile() ? resolve(folder, readFileSync(path, "utf8").replace("gitdir:", "").trim()) : path;
}

/** Markers may be another user's, or damaged. One that cannot be read or removed is passed over. */
function orNothing<Value>(work: () => Value): Value | undefined {
  try {
    return work();
  } catch {
    return undefined;
  }
}
