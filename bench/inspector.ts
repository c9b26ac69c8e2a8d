import { setTimeout as sleep } from "node:timers/promises";
import { fetch } from "miniflare";
import type { TestServer } from "../test/harness/server.js";

/** Enough for the paused calls to go on, and for the work to reach its next ones. */
const SETTLE_MS = 300;
const STILL_GROWING_BYTES = 1e6;

export interface Inspector {
  /** The isolate's heap and backing stores, after a heap snapshot has forced a collection. */
  liveBytes(): Promise<number>;
  close(): void;
}

export async function openInspector(server: TestServer): Promise<Inspector> {
  const { host } = await server.runtime.miniflare.getInspectorURL();
  const targets = (await (await fetch(`http://${host}/json`)).json()) as { webSocketDebuggerUrl: string }[];
  const url = targets[0].webSocketDebuggerUrl.replace(/^ws/, "http");
  const { webSocket } = await fetch(url, { headers: { upgrade: "websocket" } });
  const waiting = new Map();
  let lastId = 0;
  webSocket.addEventListener("message", ({ data }) => {
    const { id, result, error } = JSON.parse(String(data));
    if (error) waiting.get(id)?.reject(new Error(`The inspector answers: ${error.message}`));
    else waiting.get(id)?.resolve(result);
  });
  webSocket.addEventListener("close", () => {
    for (const { reject } of waiting.values()) reject(new Error("The inspector closed"));
  });
  webSocket.accept();
  const call = (method: string): Promise<Record<string, number>> =>
    new Promise((resolve, reject) => {
      waiting.set(++lastId, { resolve, reject });
      webSocket.send(JSON.stringify({ id: lastId, method }));
    });
  return {
    async liveBytes() {
      await call("HeapProfiler.takeHeapSnapshot");
      const { usedSize, backingStorageSize } = await call("Runtime.getHeapUsage");
      if (backingStorageSize === undefined) throw new Error("This workerd does not report backing stores");
      return usedSize + backingStorageSize;
    },
    close: () => webSocket.close(),
  };
}

/** The most that is live in some work. It lets `every` R2 calls through, holds all later ones, samples, and repeats. */
export async function peakOf(
  server: TestServer,
  inspector: Inspector,
  every: number,
  work: () => Promise<unknown>,
): Promise<number> {
  const hold = () => server.inject({ mode: "pause", store: "r2", skip: every, times: Number.MAX_SAFE_INTEGER });
  await hold();
  const ended = work().then(() => false);
  // On a busy machine, workerd may give up on a new connection while this process is hashing.
  const paused = async (): Promise<boolean> => {
    await server.paused().catch(server.paused);
    return true;
  };
  let peak = 0;
  try {
    while (await Promise.race([ended, sleep(SETTLE_MS).then(paused)])) {
      // Other requests may still be filling their buffers.
      for (let before = -Infinity; peak > before + STILL_GROWING_BYTES; ) {
        before = peak;
        await sleep(SETTLE_MS);
        peak = Math.max(peak, await inspector.liveBytes());
      }
      await hold();
    }
  } finally {
    await server.inject();
  }
  if (peak === 0) throw new Error("The work ended before it was sampled");
  return peak;
}
