import { resolve } from "node:path";
import { build } from "esbuild";
import { WORKER_BUILD } from "../scripts/worker-build.mjs";
import { TEST_WORKER } from "../test/harness/build.js";
import { TestServer } from "../test/harness/server.js";

const BASELINE_WORKER = ".wrangler/test/baseline.js";

/** Puts the baseline in the wrapper that the tests put around Cairn, so that both are counted and slowed alike. */
export async function buildBaseline(): Promise<void> {
  const path = resolve("bench/baseline-worker.ts");
  await build({
    ...WORKER_BUILD,
    entryPoints: ["test/harness/worker.ts"],
    outfile: BASELINE_WORKER,
    plugins: [{ name: "baseline", setup: (on) => on.onResolve({ filter: /worker\/app\.js$/ }, () => ({ path })) }],
  });
}

export interface ServerOptions {
  /** Opens the inspector. */
  inspect?: boolean;
  databases?: number;
}

/** Gives work an empty store of its own, and fails if the Worker did what production would refuse. */
async function withServer<Result>(
  script: string,
  { inspect, databases }: ServerOptions,
  work: (server: TestServer) => Promise<Result>,
): Promise<Result> {
  const server = new TestServer({}, { databases });
  try {
    await server.start({ script, inspectorPort: inspect ? 0 : undefined });
    const result = await work(server);
    const violations = await server.violations();
    if (violations.length > 0) throw new Error(`Production would refuse this: ${violations.join("; ")}`);
    return result;
  } finally {
    await server.stop();
  }
}

export function withCairn<Result>(
  work: (server: TestServer) => Promise<Result>,
  options: ServerOptions = {},
): Promise<Result> {
  return withServer(TEST_WORKER, options, work);
}

export function withBaseline<Result>(
  work: (server: TestServer) => Promise<Result>,
  options: ServerOptions = {},
): Promise<Result> {
  return withServer(BASELINE_WORKER, options, async (server) => {
    await server.sql("CREATE TABLE copies (id TEXT NOT NULL, session TEXT NOT NULL, created_at INTEGER NOT NULL)");
    await server.sql("CREATE INDEX copies_by_session ON copies (session)");
    return work(server);
  });
}

/** The body of a request that must succeed, without the compression that miniflare would add. */
export async function plainRequest(url: string, init: RequestInit = {}): Promise<Buffer> {
  const send = () => fetch(url, { ...init, headers: { "accept-encoding": "identity", ...init.headers } });
  // On a busy machine, workerd may close a kept connection as idle just as a request is sent on it.
  const response = await send().catch(send);
  const body = Buffer.from(await response.arrayBuffer());
  if (!response.ok) throw new Error(`${url} answers ${response.status}: ${body.subarray(0, 300)}`);
  return body;
}
