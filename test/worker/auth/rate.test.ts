import { mkdtemp, rm } from "node:fs/promises";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { startRuntime } from "../../../src/cli/server/runtime.js";
import { TEST_WORKER } from "../../harness/build.js";
import { httpClient } from "../../harness/client.js";
import { expectError } from "../../harness/errors.js";

const LIMIT = 4;
let data: string;
let runtime: Awaited<ReturnType<typeof startRuntime>>;
const client = (token?: string) => httpClient(() => runtime.url, token);
const newToken = async () => (await client("admin").ok("POST", "/v1/admin/owners", { name: "o" })).token;

beforeAll(async () => {
  data = await mkdtemp(join(tmpdir(), "cairn-test-"));
  const place = { root: ".", script: TEST_WORKER, host: "127.0.0.1", port: 0, data };
  runtime = await startRuntime({ ...place, settings: { CAIRN_ADMIN_TOKEN: "admin" }, log() {}, rateLimit: LIMIT });
});
afterAll(async () => {
  await runtime.miniflare.dispose();
  await rm(data, { recursive: true });
});

/** Enough to pass the limit even if a new period begins meanwhile. */
const burst = (token: string, method: string, path: string, body?: unknown) =>
  Promise.all(Array.from({ length: 3 * LIMIT }, () => client(token).send(method, path, body)));

test("past its limit a token gets 429 with Retry-After and stores nothing, while its sibling goes on", async () => {
  const first = await newToken();
  const { token } = await client(first).ok("POST", "/v1/tokens", { scopes: ["write"] });
  const answers = await burst(token, "POST", "/v1/checkpoints", { session: "s" });
  const refused = answers.filter(({ status }) => status !== 201);
  expect(refused.length).toBeGreaterThanOrEqual(LIMIT);
  expect(refused.length).toBeLessThanOrEqual(2 * LIMIT);
  for (const answer of refused) {
    expectError(answer, 429, "RATE_LIMITED");
    expect(answer.headers.get("retry-after")).toBe("10");
  }
  expect(await client(first).list("/v1/checkpoints")).toHaveLength(answers.length - refused.length);
});

test("a wrong token that names an owner uses up only its own limit", async () => {
  const token = await newToken();
  const wrong = token.replace(/.$/, (last) => (last === "a" ? "b" : "a"));
  const statuses = (await burst(wrong, "GET", "/v1/me")).map(({ status }) => status);
  expect(new Set(statuses)).toEqual(new Set([401, 429]));
  expect((await client(token).send("GET", "/v1/me")).status).toBe(200);
});
