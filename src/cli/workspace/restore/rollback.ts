import { cpSync, readFileSync, renameSync, rmSync, writeFileSync } from "node:fs";
import { dirname, join } from "node:path";
import { RESTORE_TEMP_NAME, statIfPresent } from "../../base/disk.js";

const EXACTLY = { recursive: true, preserveTimestamps: true, verbatimSymlinks: true };

/** Room for the small records that taking a restore back writes. */
const RESERVE_BYTES = 64 * 1024;

const remove = (path: string): void => rmSync(path, { recursive: true, force: true });

/**
 * The restore may have failed because the disk is full. So a file that it never changed is not written, and nothing is
 * removed before its copy is whole: without `HEAD`, a folder is no repository.
 */
function putBack(copy: string, path: string): void {
  const areFiles = [copy, path].every((one) => statIfPresent(one)?.isFile());
  if (areFiles && readFileSync(copy).equals(readFileSync(path))) return;
  const partial = join(dirname(path), RESTORE_TEMP_NAME);
  try {
    cpSync(copy, partial, EXACTLY);
    if (!areFiles) remove(path);
    renameSync(partial, path);
  } finally {
    remove(partial);
  }
}

/** Collects how to take back each change of a restore, so that one that fails midway leaves the folder as it was. */
export class Rollback {
  private readonly steps: (() => unknown)[] = [];
  private readonly scratch: string;
  /** A file that is removed before the steps run, so that they work if the restore has filled the disk. */
  private readonly reserve: string;

  constructor(scratch: string) {
    this.scratch = scratch;
    this.reserve = join(scratch, "reserve");
    writeFileSync(this.reserve, Buffer.alloc(RESERVE_BYTES));
  }

  /** Call it before the change. The step must also be right if the change is made in part, or not at all. */
  add(step: () => unknown): void {
    this.steps.push(step);
  }

  /** Copies a file or a folder of git's that is about to change, or notes that there is none. */
  protect(path: string): void {
    const copy = statIfPresent(path) && join(this.scratch, `before-${this.steps.length}`);
    if (copy) cpSync(path, copy, EXACTLY);
    this.add(() => (copy ? putBack(copy, path) : remove(path)));
  }

  /** Runs every step, newest first. Returns whether all of them worked. */
  async run(): Promise<boolean> {
    remove(this.reserve);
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
