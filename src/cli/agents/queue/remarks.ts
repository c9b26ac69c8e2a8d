import { readFileSync, rmSync } from "node:fs";
import { join } from "node:path";
import { hashOf, namesIn } from "../../base/disk.js";
import { replaceFile } from "../../base/files.js";

const FAILURE = "failure";

/**
 * What sending has to tell the user of one conversation. A background process has no way to show that, so it is kept
 * until the next hook does. Each remark is a file, so that no lock is needed.
 */
export class Remarks {
  private readonly folder: string;

  constructor(folder: string) {
    this.folder = folder;
  }

  /** A remark that is added again is shown once. */
  add(text: string): Promise<void> {
    return replaceFile(join(this.folder, hashOf(text)), text);
  }

  /** Records why the last attempt to send failed, or with undefined that it did not. */
  async setFailure(why: string | undefined): Promise<void> {
    if (why === undefined) rmSync(join(this.folder, FAILURE), { force: true });
    else await replaceFile(join(this.folder, FAILURE), why);
  }

  /** Gives what has not been shown yet, and forgets it. */
  take(): { notices: string[]; failure?: string } {
    const taken: ReturnType<Remarks["take"]> = { notices: [] };
    for (const name of namesIn(this.folder)) {
      const text = readAndRemove(join(this.folder, name));
      if (text && name === FAILURE) taken.failure = text;
      else if (text) taken.notices.push(text);
    }
    return taken;
  }
}

/** Empty if another process has removed the file, or a power cut has left it as zeros. */
function readAndRemove(path: string): string {
  try {
    return readFileSync(path, "utf8").replaceAll("\0", "");
  } catch {
    return "";
  } finally {
    rmSync(path, { force: true });
  }
}
