import { cpSync, rmSync } from "node:fs";
import { join } from "node:path";
import { statIfPresent } from "../../base/disk.js";

/** Collects how to take back each change of a restore, so that one that fails midway leaves the folder as it was. */
export class Rollback {
  private readonly steps: (() => unknown)[] = [];
  private readonly scratch: string;

  constructor(scratch: string) {
    this.scratch = scratch;
  }

  /** Call it before the change. The step must also be right if the change is made in part, or not at all. */
  add(step: () => unknown): void {
    this.steps.push(step);
  }

  /** Copies a file or a folder of git's that is about to change, or notes that there is none. */
  protect(path: string): void {
    const options = { recursive: true, preserveTimestamps: true, verbatimSymlinks: true };
    const copy = statIfPresent(path) && join(this.scratch, `before-${this.steps.length}`);
    if (copy) cpSync(path, copy, options);
    this.add(() => {
      rmSync(path, { recursive: true, force: true });
      if (copy) cpSync(copy, path, options);
    });
  }

  /** Runs every step, newest first. Returns whether all of them worked. */
  async run(): Promise<boolean> {
    let isWhole = true;
    for (const step of this.steps.splice(0).reverse()) {
      try {
        await step();
      } catch {
        isWhole = false;
      }
    }
    return isWhole;
  }
}
