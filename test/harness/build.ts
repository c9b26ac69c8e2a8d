import { readFile, writeFile } from "node:fs/promises";
import { build } from "esbuild";
import { Miniflare } from "miniflare";
import { WORKER_BUILD } from "../../scripts/worker-build.mjs";
import { COMPATIBILITY } from "../../src/cli/server/runtime.js";
import { OPENAPI_FILE } from "./contract.js";

export const TEST_WORKER = ".wrangler/test/worker.js";

/** Vitest's global setup: bundles the wrapped Worker, and asks it for its OpenAPI document, once for all test files. */
export default async function setup() {
  await build({ ...WORKER_BUILD, entryPoints: ["test/harness/worker.ts"], outfile: TEST_WORKER });
  const contents = await readFile(TEST_WORKER, "utf8");
  const miniflare = new Miniflare({
    ...COMPATIBILITY,
    modules: [{ type: "ESModule", path: "worker.js", contents }],
    cf: false,
  });
  try {
    const response = await miniflare.dispatchFetch("http://localhost/openapi.json");
    if (!response.ok) throw new Error(`GET /openapi.json answers ${response.status}: ${await response.text()}`);
    await writeFile(OPENAPI_FILE, await response.text());
  } finally {
    await miniflare.dispose();
  }
}
