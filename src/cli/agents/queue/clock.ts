// Tells whether the server saved a checkpoint before or after this machine queued an entry. The two clocks may differ
// by any amount, so each is asked only how long ago its own event was.
import { readFile } from "node:fs/promises";
import { uptime } from "node:os";
import type { Cairn, Checkpoint } from "../../../client/index.js";

/** A moment on the clock that counts from the machine's start, and that nobody can set. */
export interface Uptime {
  boot: string;
  seconds: number;
}

/** Undefined on a system that does not give each start an id. */
export async function readUptime(): Promise<Uptime | undefined> {
  const boot = await readFile("/proc/sys/kernel/random/boot_id", "utf8").catch(() => undefined);
  return boot === undefined ? undefined : { boot: boot.trim(), seconds: uptime() };
}

type Queued = { queuedAt: string; uptime?: Uptime };

const MOST_ASKS = 3;

/**
 * The server reads its clock at some moment during the request, so the entry's age at that moment lies between its ages
 * before and after. If that leaves the order open, as when this machine stalled, the server is asked again.
 */
export async function wasSavedAfter(cairn: Cairn, checkpoint: Checkpoint, queued: Queued): Promise<boolean> {
  for (let asks = 1; ; asks++) {
    const youngest = await ageOf(queued);
    const checkpointAge = (await serverTime(cairn)) - Date.parse(checkpoint.createdAt);
    const oldest = await ageOf(queued);
    if (checkpointAge < youngest || checkpointAge >= oldest || asks === MOST_ASKS)
      return checkpointAge < (youngest + oldest) / 2;
  }
}

/** In milliseconds. By the uptime, it is exact to 10. */
async function ageOf(queued: Queued): Promise<number> {
  const now = await readUptime();
  return now && now.boot === queued.uptime?.boot
    ? (now.seconds - queued.uptime.seconds) * 1000
    : Date.now() - Date.parse(queued.queuedAt);
}

/** An older server does not tell its time, and is then taken to agree with this machine. */
async function serverTime(cairn: Cairn): Promise<number> {
  const time = await cairn.http.send({ method: "GET", path: "/v1/me" }, {}, async (answer) => {
    for await (const _ of answer.body);
    return answer.headers.get("x-server-time");
  });
  return Number(time) || Date.now();
}
