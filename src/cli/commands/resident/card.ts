// How a hook finds its resident. The resident's socket has an abstract address, which Linux frees when the process ends,
// so no socket is left among the user's files. But anyone can reach or take such an address. The card guards against
// both: only this user can read its key, and a hook uses the address only while the process that took it lives.
//
// This file is part of the launcher, so what it imports adds to the time of every hook.
import { readFileSync, statSync } from "node:fs";
import { join } from "node:path";
import { stateFolder } from "../../base/folders.js";
import { statusOfProcess } from "../../base/process-status.js";

/** A resident writes this as JSON, once it listens. */
export interface Card {
  address: string;
  key: string;
  pid: number;
  /** From `statusOfProcess`. */
  startTime: string;
}

/** It is not in the temporary or the cache folder, where a sandboxed command could put a card of its own. */
export const cardsFolder = (): string => join(stateFolder(), "residents");

export const cardNameOf = (agent: string, conversation: string): string => `${agent}.${conversation}`;

/** Undefined unless the card is whole, is this user's, and names a process that is running. */
export function readCard(name: string): Card | undefined {
  try {
    const path = join(cardsFolder(), name);
    // A request holds the environment, so it never goes to another user, as it would under `sudo` with that user's home.
    if (statSync(path).uid !== process.geteuid?.()) return undefined;
    const card: Card = JSON.parse(readFileSync(path, "utf8"));
    const status = statusOfProcess(card.pid);
    return status && !status.hasEnded && status.startTime === card.startTime ? card : undefined;
  } catch {
    return undefined;
  }
}
