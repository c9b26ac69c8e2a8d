import { homedir } from "node:os";
import { isAbsolute, join } from "node:path";

/** A program's folder under the one that an XDG variable names, or else under `fallback` in the home folder. */
export function xdgFolder(variable: string, fallback: string, program = "cairn"): string {
  const root = process.env[variable];
  return join(root && isAbsolute(root) ? root : join(homedir(), fallback), program);
}
