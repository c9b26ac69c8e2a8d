import { rm, writeFile } from "node:fs/promises";
import { build } from "esbuild";
import { WORKER_BUILD } from "../../scripts/worker-build.mjs";
import { startRuntime } from "../../src/cli/server/runtime.js";
import { OPENAPI_FILE } from "./contract.js";

export const TEST_WORKER = ".wrangler/test/worker.js";
/** A migrated data folder with nothing in it, for each server to start from. */
export const EMPTY_STORE = ".wrangler/test/empty";
export const DATABASES_IN_EMPTY_STORE = 3;

/** Vitest's global setup, once for all test files: the wrapped Worker, its OpenAPI document and an empty store. */
export default async function setup() {
  await build({ ...WORKER_BUILD, entryPoints: ["test/harness/worker.ts"], outfile: TEST_WORKER });
  await rm(EMPTY_STORE, { recursive: true, force: true });
  const options = { root: ".", script: TEST_WORKER, host: "127.0.0.1", port: 0, settings: {}, log: console.error };
  const { url, miniflare } = await startRuntime({ ...options, data: EMPTY_STORE, databases: DATABASES_IN_EMPTY_STORE });
  try {
    const response = await fetch(`${url}/openapi.json`);
    if (!response.ok) throw new Error(`GET /openapi.json answers ${response.status}: ${await response.text()}`);
    await writeFile(OPENAPI_FILE, await response.text());
  } finally {
    await miniflare.dispose();
  }
}
