import { rmSync } from "node:fs";
import { join } from "node:path";
import { startInBackground } from "../../base/background.js";
import { namesIn } from "../../base/disk.js";
import { cardsFolder, readCard } from "./card.js";

/** The limit for one state folder. The hooks of further conversations do their work themselves. */
export const MOST_RESIDENTS = 8;
const DEFAULT_IDLE_SECONDS = 120;

/** How long a resident stays after a hook. With 0, none is started. */
export function idleLimitMs(): number {
  const seconds = Number.parseFloat(process.env.CAIRN_RESIDENT_SECONDS ?? "");
  return (seconds >= 0 ? seconds : DEFAULT_IDLE_SECONDS) * 1000;
}

export function hasRoomFor(cardName: string): boolean {
  return namesIn(cardsFolder()).filter((name) => name !== cardName).length < MOST_RESIDENTS;
}

/** Starts a resident for the hooks that run as `cairn ARGS`, if there is room for one. */
export function startResident(cardName: string, args: string[]): void {
  if (process.platform !== "linux" || idleLimitMs() === 0) return;
  try {
    // A resident that is killed leaves its card behind.
    for (const name of namesIn(cardsFolder())) if (!readCard(name)) rmSync(join(cardsFolder(), name), { force: true });
    if (hasRoomFor(cardName)) startInBackground([...args, "--resident", cardName]);
  } catch {
    // The next hook is only slower.
  }
}
