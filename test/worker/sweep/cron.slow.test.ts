import { farCronMinute } from "../../../bench/rows/cron.js";
import { TestServer, useServer } from "../../harness/server.js";

describe("far from the database", () => {
  const server = useServer();

  test("the cron packs many owners' logs together, each in its owner's folder and at its owner's charge", async () => {
    const { owners, report } = await farCronMinute(server, 40, 40);
    expect(report).toMatchObject({ checkpointsExpired: 40, logsPacked: 40, more: false, failures: 0 });
    // One by one, packing alone would take 120.
    expect(report.queries).toBeLessThan(110);
    const charged = await server.sql(`SELECT o.id, o.stored_bytes, p.size, p.key
      FROM owners o JOIN logs l ON l.owner = o.id JOIN packs p ON p.log = l.id`);
    expect(charged).toHaveLength(40);
    for (const { id, stored_bytes, size, key } of charged)
      expect([stored_bytes, key.split("/")[1]]).toEqual([size, id.toString(36)]);
    const head = await owners[39].ok("GET", "/v1/sessions/new-39/latest?include=parts");
    expect(head.parts.history.text).toBe("new 39\n");
  });
});

describe("with a binding to its own Worker", () => {
  const server = new TestServer();
  beforeAll(() => server.start({ bindsSelf: true }).then(() => undefined));
  afterAll(() => server.stop());
  const cronLines = async () => {
    await server.logLines();
    await server.cron();
    return server.logLines();
  };

  test("the cron sweeps in a request, which Cloudflare places, and still waits for logs to go idle", async () => {
    const owner = await server.newOwner();
    await owner.ok("POST", "/v1/checkpoints", { session: "busy", parts: { history: { text: "a" } } });
    const lines = await cronLines();
    expect(lines).toMatchObject([
      { event: "sweep", logsPacked: 0 },
      { event: "request", route: "/v1/admin/sweep", status: 200, requestId: lines[0].requestId },
    ]);
  });

  test("the cron sweeps where it is if that request fails, or if there is no admin token", async () => {
    await server.inject({ name: "record-sweep", times: 3 });
    expect((await cronLines()).slice(-2)).toMatchObject([{ event: "failure", job: "cron" }, { event: "sweep" }]);
    await server.configure({ CAIRN_ADMIN_TOKEN: "" });
    expect(await cronLines()).toMatchObject([{ event: "sweep" }]);
  });
});

test("each database is swept in an invocation of its own, in turns if they are many, and broken ones stop no other", async () => {
  // Only the first three have tables.
  const server = await new TestServer({}, { databases: 33 }).start({ migrated: true });
  onTestFinished(() => server.stop());
  await server.delay({ d1: 0, r2: 0 });
  const requests = [];
  for (const _ of ["a minute", "the next"]) {
    await server.cron();
    const lines = await server.logLines();
    requests.push(lines.filter(({ event }) => event === "request").map(({ status }) => status));
    await server.advance(60);
  }
  expect(requests.map(({ length }) => length).sort()).toEqual([16, 17]);
  expect(requests.flat().filter((status) => status === 200)).toHaveLength(3);
  expect((await server.admin.send("POST", "/v1/admin/sweep")).status).toBe(400);
  expect(await server.violations()).toEqual([]);
});
