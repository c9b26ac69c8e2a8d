import { rmSync } from "node:fs";
import { join } from "node:path";
import { readJsonFile, replaceFile } from "../../base/files.js";
import type { Copy } from "./copies.js";
import { Copies } from "./copies.js";

/** The parts that the server last acknowledged for a conversation: the bases of its next deltas. */
export interface SentParts {
  checkpoint: string;
  parts: Record<string, Copy>;
}

/**
 * `state` is the agent's own. `gap` says why the last checkpoint was not captured whole, and `missed` why a later one
 * was not captured at all. Only `missed` is written without the lock.
 */
type StateFile = "state" | "sent" | "gap" | "missed";

/** The files kept for one conversation. */
export class ConversationFolder {
  readonly path: string;
  readonly copies: Copies;
  /** Taken while a checkpoint is captured. */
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
