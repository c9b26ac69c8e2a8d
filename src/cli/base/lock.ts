import { randomUUID } from "node:crypto";
import { mkdirSync, readdirSync, rmSync, statSync, utimesSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import { hasCode } from "./errors.js";
import { statusOfProcess } from "./process-status.js";

const HEARTBEAT_MS = 5000;
/**
 * A claim that has had no heartbeat for this long is stale even if its process id is in use, because after a restart
 * that id may belong to another process.
 */
const STALE_AFTER_MS = 120_000;

/**
 * Takes the lock in `folder`, or returns undefined after `waitMs`. Each process writes a claim file of its own, and has
 * the lock if it then sees no other live claim. Otherwise it removes its claim and tries again. A killed holder's claim
 * is not live, so it blocks nobody. Two processes cannot both get the lock, because the later to write sees the other's
 * claim.
 */
export async function takeLock(folder: string, waitMs: number): Promise<{ release(): void } | undefined> {
  const name = `${process.pid}-${randomUUID()}`;
  const claim = join(folder, name);
  const deadline = Date.now() + waitMs;
  mkdirSync(folder, { recursive: true, mode: 0o700 });
  for (;;) {
    writeFileSync(claim, "");
    if (!readdirSync(folder).some((other) => other !== name && isLiveClaim(folder, other))) break;
    rmSync(claim, { force: true });
    if (Date.now() >= deadline) return undefined;
    await sleep(10 + 40 * Math.random());
  }
  const heartbeat = setInterval(() => {
    if (statSync(claim, { throwIfNoEntry: false })) utimesSync(claim, new Date(), new Date());
  }, HEARTBEAT_MS).unref();
  return {
    release: () => {
      clearInterval(heartbeat);
      rmSync(claim, { force: true });
    },
  };
}

function isLiveClaim(folder: string, name: string): boolean {
  const touched = statSync(join(folder, name), { throwIfNoEntry: false })?.mtimeMs;
  if (touched === undefined) return false;
  if (touched > Date.now() - STALE_AFTER_MS && isRunning(Number.parseInt(name, 10))) return true;
  rmSync(join(folder, name), { force: true });
  return false;
}

export function isRunning(pid: number): boolean {
  try {
    return pid > 0 && process.kill(pid, 0) && !statusOfProcess(pid)?.hasEnded;
  } catch (error) {
    return hasCode(error, "EPERM");
  }
}
