import { mkdirSync, readdirSync, rmSync } from "node:fs";
import { join } from "node:path";
import { startInBackground } from "../base/background.js";
import { statIfPresent } from "../base/disk.js";
import { socketsFolder } from "./exchange.js";

/** The limit for one state folder. The hooks of further conversations do their work themselves. */
export const MOST_RESIDENTS = 8;
const DEFAULT_IDLE_SECONDS = 120;

/** How long a resident stays after a hook. With 0, none is started. */
export function idleLimitMs(): number {
  const seconds = Number.parseFloat(process.env.CAIRN_RESIDENT_SECONDS ?? "");
  return (seconds >= 0 ? seconds : DEFAULT_IDLE_SECONDS) * 1000;
}

/** Starts a resident for the hooks that run as `cairn ARGS`, if there is room for one. */
export function startResident(socketName: string, args: string[]): void {
  if (idleLimitMs() === 0) return;
  try {
    mkdirSync(socketsFolder(), { recursive: true, mode: 0o700 });
    removeIdleSockets();
    const others = readdirSync(socketsFolder()).filter((name) => name !== socketName);
    if (others.length < MOST_RESIDENTS) startInBackground([...args, "--resident", socketName]);
  } catch {
    // The next hook is only slower.
  }
}

/** A resident touches its socket after each hook, and leaves it behind if it is killed. */
function removeIdleSockets(): void {
  for (const name of readdirSync(socketsFolder())) {
    const path = join(socketsFolder(), name);
    if ((statIfPresent(path)?.mtimeMs ?? 0) < Date.now() - idleLimitMs()) rmSync(path, { force: true });
  }
}
