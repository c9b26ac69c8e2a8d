import { rmSync } from "node:fs";
import { join } from "node:path";
import { replaceFile } from "../../base/files.js";
import { Copies, type Copy } from "./copies.js";
import type { DamagedFiles } from "./damage.js";
import { Remarks } from "./remarks.js";

/**
 * The checkpoint that holds a conversation's last acknowledged snapshot, and the copies of its parts. The next save
 * sends deltas against them.
 */
export interface SentParts {
  checkpoint: string;
  /** The id of the entry that the checkpoint was saved from. */
  entry?: string;
  parts: Record<string, Copy>;
}

/**
 * The JSON files in a conversation's folder.
 * - `state`: the `Conversation`.
 * - `identity`: its fields that rarely change. It is read in place of a `state` that is absent or damaged.
 * - `sent`: the `SentParts`.
 */
type StateFile = "state" | "identity" | "sent";

/** The files kept for one conversation. */
export class ConversationFolder {
  readonly path: string;
  readonly copies: Copies;
  readonly remarks: Remarks;
  /** The folder of the lock that a process holds while it takes a snapshot of the conversation. */
  readonly lock: string;
  private readonly damaged: DamagedFiles;

  constructor(path: string, damaged: DamagedFiles) {
    this.path = path;
    this.copies = new Copies(join(path, "copies"));
    this.remarks = new Remarks(join(path, "remarks"));
    this.lock = join(path, "lock");
    this.damaged = damaged;
  }

  async read<Value>(name: StateFile): Promise<Value | undefined> {
    const path = join(this.path, `${name}.json`);
    const value = await this.damaged.readOrSetAside<Value>(path, name === "sent" ? "sent" : "state");
    return value ?? (name === "state" ? this.read<Value>("identity") : undefined);
  }

  async write(name: StateFile, value: object | undefined): Promise<void> {
    if (name === "state") await this.writeIdentity(value);
    const path = join(this.path, `${name}.json`);
    if (value === undefined) rmSync(path, { force: true });
    else await replaceFile(path, JSON.stringify(value));
  }

  /** Stores the fields of `state` that rarely change, if they have changed. */
  async writeIdentity(state: object | undefined): Promise<void> {
    const identity = state && { ...state, status: undefined, isInTurn: undefined, last: undefined };
    const textOf = (value: object | undefined): string => JSON.stringify({ ...value, activeAt: 0 });
    if (textOf(await this.read("identity")) !== textOf(identity)) await this.write("identity", identity);
  }

  remove(): void {
    rmSync(this.path, { recursive: true, force: true });
  }
}
