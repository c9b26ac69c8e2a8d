import { homedir } from "node:os";
import { isAbsolute, resolve } from "node:path";
import { pathWithin, realPath } from "./disk.js";

/** Whether a folder, given as a real path, is the home folder or holds it. */
export function isHomeOrAbove(folder: string): boolean {
  return [homedir(), realPath(homedir())].some((home) => pathWithin(folder, home) !== undefined);
}

/**
 * Whether a path, as the user wrote it, leads to the home folder or above without spelling that out, as `.`, `..` or a
 * symlink can. Such a folder holds every project and credential, so it is used only when the user clearly means it.
 */
export function reachesHomeUnnamed(given: string, from = "."): boolean {
  const isSpelledOut = isAbsolute(given) && !given.split("/").includes("..") && isHomeOrAbove(resolve(given));
  return !isSpelledOut && isHomeOrAbove(realPath(resolve(from, given)));
}
