import { execFile } from "node:child_process";
import { promisify } from "node:util";
import { Cairn } from "../../../src/client/index.js";
import { routeOf } from "../../../src/client/transport/observe.js";
import { flaky, tap, useOwners } from "../../adapters/helpers.js";

const { server, connect } = useOwners();

test("each attempt is reported once, with its bytes and its request id", async () => {
  const [events, wire] = [[], flaky()];
  const cairn = new Cairn({ ...(await connect()), fetch: wire.fetch, onRequest: (event) => events.push(event) });
  await server.logLines();
  await cairn.checkpoints.save({ session: "a/b", parts: { note: { text: "größer" } } });
  const missing = await cairn.sessions.latest("parts").catch((error) => error);

  const save = { method: "POST", route: "/v1/checkpoints", sentBytes: wire.requests[0].body.length };
  expect(events).toMatchObject([
    { ...save, attempt: 1, status: 503, requestId: undefined, error: { code: "UNAVAILABLE" } },
    { ...save, attempt: 2, status: 0, receivedBytes: 0, error: { code: "NETWORK_ERROR" } },
    { ...save, attempt: 3, status: 201, receivedBytes: wire.requests[2].received, error: undefined },
    { route: "/v1/sessions/{session}/latest", attempt: 1, status: 404, requestId: missing.requestId, error: missing },
  ]);
  expect(JSON.stringify(await server.logLines())).toContain(events[2].requestId);
  expect(events[2].startedAt).toBeGreaterThan(events[0].startedAt);
});

test("a download that breaks reports the bytes of each attempt", async () => {
  const owner = await connect();
  const { id } = await new Cairn(owner).session("s").save({ data: "0123456789" });
  const breaks = async function* () {
    yield Buffer.from("0123");
    throw new Error("reset");
  };
  const wire = tap();
  const events = [];
  const fetch = async (url, init) => {
    const response = await wire.fetch(url, init);
    return wire.requests.length > 1 ? response : new Response(ReadableStream.from(breaks()), response);
  };
  await new Cairn({ ...owner, fetch, onRequest: (event) => events.push(event) }).checkpoints.readPart(id, "data");
  expect(events).toMatchObject([
    { attempt: 1, status: 200, receivedBytes: 4, error: { code: "NETWORK_ERROR" } },
    { attempt: 2, status: 206, receivedBytes: 6, error: undefined },
  ]);
});

test("a callback that fails is logged, and the call succeeds", async () => {
  const logged = vi.spyOn(console, "error").mockImplementation(() => {});
  const owner = await connect();
  for (const onRequest of [() => JSON.parse("{"), () => Promise.reject(new Error("down"))])
    await new Cairn({ ...owner, onRequest }).me();
  await expect.poll(() => logged.mock.calls.length).toBe(2);
});

test("every route of the API is named as its reference names it, whatever the names in its path", async () => {
  const routes = Object.keys((await server.client().ok("GET", "/openapi.json")).paths);
  for (const name of ["x", "parts", "sessions"])
    expect(routes.map((route) => routeOf(route.replace(/\{\w+\}/g, name)))).toEqual(routes);
});

test("the OpenTelemetry example exports a span for each request", async () => {
  const { url, token } = await connect();
  const env = { CAIRN_URL: url, CAIRN_TOKEN: token };
  const { stdout } = await promisify(execFile)(process.execPath, ["examples/opentelemetry.mjs"], { env });
  expect(stdout.match(/(?<=name: ')[A-Z]+ [^']+/g)).toEqual([
    "GET /v1/sessions/{session}/latest",
    "POST /v1/checkpoints",
    "DELETE /v1/sessions/{session}",
  ]);
  expect(stdout.match(/'cairn.request_id': 'req_/g)).toHaveLength(3);
});
