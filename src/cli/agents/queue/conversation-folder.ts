import { rmSync } from "node:fs";
import { join } from "node:path";
import { readJsonFile, replaceFile } from "../../base/files.js";
import { Copies, type Copy } from "./copies.js";

/**
 * The copies of the parts that the server last acknowledged for a conversation. The next save sends deltas against
 * them.
 */
export interface SentParts {
  checkpoint: string;
  parts: Record<string, Copy>;
}

/**
 * The JSON files in a conversation's folder. All but `missed` are written under the conversation's lock.
 * - `state`: the `Conversation`.
 * - `sent`: the `SentParts`.
 * - `gap`: the reasons why the last snapshot is incomplete.
 * - `missed`: the reason why a later snapshot could not be taken at all.
 */
type StateFile = "state" | "sent" | "gap" | "missed";

/** The files kept for one conversation. */
export class ConversationFolder {
  readonly path: string;
  readonly copies: Copies;
  /** The folder of the lock that a process holds while it takes a snapshot of the conversation. */
  readonly lock: string;

  constructor(path: string) {
    this.path = path;
    this.copies = new Copies(join(path, "copies"));
    this.lock = join(path, "lock");
  }

  async read<Value>(name: StateFile): Promise<Value | undefined> {
    return (await readJsonFile(join(this.path, `${name}.json`))) as Value | undefined;
  }

  async write(name: StateFile, value: unknown): Promise<void> {
    const path = join(this.path, `${name}.json`);
    if (value === undefined) rmSync(path, { force: true });
    else await replaceFile(path, JSON.stringify(value));
  }
}
