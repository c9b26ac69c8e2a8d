import { build } from "esbuild";
import { WORKER_BUILD } from "../../scripts/worker-build.mjs";

export const TEST_WORKER = ".wrangler/test/worker.js";

/** Vitest's global setup: bundles the wrapped Worker once for all test files. */
export default async function setup() {
  await build({ ...WORKER_BUILD, entryPoints: ["test/harness/worker.ts"], outfile: TEST_WORKER });
}
