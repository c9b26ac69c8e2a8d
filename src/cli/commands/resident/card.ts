// How a hook finds its resident. The resident's socket has an abstract address, which Linux frees when the process ends,
// so no socket is left among the user's files. But anyone can reach or take such an address. The card guards against
// both: only this user can read its key, and a hook uses the address only while the process that took it lives.
//
// This file is part of the launcher, so what it imports adds to the time of every hook.
import { readFileSync, statSync } from "node:fs";
import { join } from "node:path";
import { stateFolder } from "../../base/folders.js";

/** A resident writes this as JSON, once it listens. */
export interface Card {
  address: string;
  key: string;
  pid: number;
  /** From `startTimeOf`. */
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
    return startTimeOf(card.pid) === card.startTime ? card : undefined;
  } catch {
    return undefined;
  }
}

/** Tells a process from a later one with the same id. It is empty for one that has ended, and throws if there is none. */
export function startTimeOf(pid: number): string {
  const stat = readFileSync(`/proc/${pid}/stat`, "utf8");
  // These are the fields from the third on. The second is the program's name, which may hold spaces.
  const fields = stat.slice(stat.lastIndexOf(")") + 2).split(" ");
  return fields[0] === "Z" ? "" : (fields[19] ?? "");
}
