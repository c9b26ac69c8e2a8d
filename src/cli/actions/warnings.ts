import type { Reporter } from "../base/reporter.js";
import type { RestoreResult } from "./restore-with-undo.js";

/** Reports the warnings of captures or of restores, each with the name of its volume. */
export function warnByVolume(reporter: Reporter, volumes: { name: string; warnings: string[] }[]): void {
  for (const { name, warnings } of volumes) for (const warning of warnings) reporter.warn(`${name}: ${warning}`);
}

export function warnOfRestore(reporter: Reporter, { volumes, warnings }: RestoreResult): void {
  warnByVolume(reporter, volumes);
  for (const warning of warnings) reporter.warn(warning);
}
