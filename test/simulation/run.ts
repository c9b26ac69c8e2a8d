import { existsSync } from "node:fs";
import { mkdtemp, rm } from "node:fs/promises";
import { request } from "node:http";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { text } from "node:stream/consumers";
import { build } from "esbuild";
import { WORKER_BUILD } from "../../scripts/worker-build.mjs";
import { startRuntime } from "../../src/cli/server/runtime.js";

/** Starts a workerd for simulations. After a failure its store is in an unknown state: stop it. */
export async function startSimulator() {
  // Nothing here has to survive a power cut, and a memory file system spares every commit its sync.
  const data = await mkdtemp(join(existsSync("/dev/shm") ? "/dev/shm" : tmpdir(), "cairn-simulation-"));
  const script = join(data, "worker.js");
  await build({ ...WORKER_BUILD, entryPoints: ["test/simulation/worker.ts"], outfile: script });
  const runtime = await startRuntime({
    root: ".",
    script,
    host: "127.0.0.1",
    port: 0,
    data,
    settings: {},
    log: console.error,
    databases: 3,
    // A request to itself would not come under the scheduler.
    bindsSelf: false,
  });
  let firstSeed: number | undefined;
  return {
    /** A failure says how to replay it, which is right if this store has run consecutive seeds. */
    async run(seed: number, rounds: number) {
      firstSeed ??= seed;
      // Not fetch, which gives up on a slow machine after five minutes.
      const response = await new Promise((resolve, reject) =>
        request(runtime.url, { method: "POST", agent: false }, resolve)
          .on("error", reject)
          .end(JSON.stringify({ seed, rounds })),
      );
      const body = await text(response);
      if (response.statusCode === 200) return JSON.parse(body);
      const flags = `--from ${firstSeed} --seeds ${seed - firstSeed + 1} --rounds ${rounds}`;
      throw new Error(`Seed ${seed} failed. Replay it: npm run soak -- ${flags}\n${body}`);
    },
    async stop() {
      await runtime.miniflare.dispose();
      await rm(data, { recursive: true, force: true });
    },
  };
}
