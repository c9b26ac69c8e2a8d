import { readFile, writeFile } from "node:fs/promises";
import { join } from "node:path";
import { gunzipSync } from "node:zlib";
import { withContract } from "../harness/contract.js";
import type { TestServer } from "../harness/server.js";
import { FIXTURES } from "./stored.js";

/**
 * Rolls a server back to the first release's Worker for as long as `work` runs, and leaves the schema as it is. The
 * fixture is that release's `dist/worker.js`. It has none of the test Worker's controls, so `work` can use only the API
 * and the cron.
 */
export async function withOldWorker<Result>(
  server: TestServer,
  work: () => Promise<Result>,
  settings = {},
): Promise<Result> {
  const script = join(server.data, "old-worker.js");
  await writeFile(script, gunzipSync(await readFile(join(FIXTURES, "worker-0.1.0.js.gz"))));
  await server.runtime.miniflare.dispose();
  await server.start({ script, settings: { ...server.settings, ...settings } });
  try {
    return await withContract(await (await fetch(`${server.url}/openapi.json`)).text(), work);
  } finally {
    await server.restart();
  }
}
