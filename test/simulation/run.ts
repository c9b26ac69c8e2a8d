import { mkdtemp, readdir, readFile, rm } from "node:fs/promises";
import { request } from "node:http";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { text } from "node:stream/consumers";
import { build } from "esbuild";
import { Miniflare } from "miniflare";
import { WORKER_BUILD } from "../../scripts/worker-build.mjs";
import { COMPATIBILITY, startRuntime } from "../../src/cli/server/runtime.js";

/** A workerd whose simulations use the stores of `direct-stores.ts`. */
async function startDirect(script: string, data: string) {
  const names = (await readdir("migrations")).sort();
  const miniflare = new Miniflare({
    ...COMPATIBILITY,
    modules: [{ type: "ESModule", path: "worker.js", contents: await readFile(script, "utf8") }],
    host: "127.0.0.1",
    cf: false,
    bindings: { MIGRATIONS: await Promise.all(names.map((name) => readFile(join("migrations", name), "utf8"))) },
    durableObjects: { DIRECT: { className: "DirectSimulation", useSQLite: true } },
    durableObjectsPersist: data,
  });
  return { url: (await miniflare.ready).origin, miniflare };
}

/** Starts a workerd for simulations. After a failure its store is in an unknown state: stop it. */
export async function startSimulator({ direct = false } = {}) {
  const data = await mkdtemp(join(tmpdir(), "cairn-simulation-"));
  const script = join(data, "worker.js");
  await build({ ...WORKER_BUILD, entryPoints: ["test/simulation/worker.ts"], outfile: script });
  const runtime = await (direct
    ? startDirect(script, data)
    : startRuntime({ root: ".", script, host: "127.0.0.1", port: 0, data, settings: {}, log: console.error }));
  return {
    async run(seed: number, rounds: number) {
      // Not fetch, which gives up on a slow machine after five minutes.
      const response = await new Promise((resolve, reject) =>
        request(runtime.url, { method: "POST", agent: false }, resolve)
          .on("error", reject)
          .end(JSON.stringify({ seed, rounds })),
      );
      const body = await text(response);
      if (response.statusCode === 200) return JSON.parse(body);
      throw new Error(
        `Seed ${seed} failed. Replay it: npm run soak -- --from ${seed} --seeds 1 --rounds ${rounds}\n${body}`,
      );
    },
    async stop() {
      await runtime.miniflare.dispose();
      await rm(data, { recursive: true, force: true });
    },
  };
}
