import { statusOf } from "../../harness/operations.js";
import { useServer } from "../../harness/server.js";
import { newMachine } from "../harness.js";

const server = useServer();

async function doctor(env) {
  const { code, stdout } = await newMachine({ CAIRN_URL: server.url, ...env }).run(["doctor", "--json"]);
  return { code, ...Object.fromEntries(JSON.parse(stdout).findings.map((finding) => [finding.check, finding])) };
}
const admin = { CAIRN_ADMIN_TOKEN: server.adminToken };
const whole = { state: "ok", message: expect.stringMatching(/saved in \d+ ms, read in \d+ ms, deleted in/) };

test("a new deployment passes with only its admin token, and nothing is left in it", async () => {
  const { stdout } = await newMachine({ CAIRN_URL: server.url, ...admin }).ok(["doctor"]);
  for (const line of [/ok +service +Cairn \d/, /round trip +\d+ ms/, /D1 +\d+ ms/, /ok +large/, /not run yet/, /works/])
    expect(stdout).toMatch(line);
  expect(await server.admin.list("/v1/admin/owners")).toEqual([]);
  expect(await server.objects()).not.toEqual([]);
  await server.sweep();
  expect([await server.objects(), (await statusOf(server)).pendingDeletions.owners]).toEqual([[], 0]);
});

test("an owner's token is enough, even a sandbox's that may not delete", async () => {
  const owner = await server.newOwner();
  expect(await doctor({ CAIRN_TOKEN: owner.token })).toMatchObject({
    code: 0,
    "small checkpoint": whole,
    "large checkpoint": whole,
    sweep: { state: "warning", fix: "Set CAIRN_ADMIN_TOKEN." },
  });
  expect(await owner.list("/v1/sessions")).toEqual([]);
  const { token } = await owner.ok("POST", "/v1/tokens", { session: "run", scopes: ["read", "write"] });
  const limited = await doctor({ CAIRN_TOKEN: token });
  expect(limited).toMatchObject({
    code: 0,
    "large checkpoint": { message: expect.stringContaining("left to expire") },
  });
  expect(await owner.list("/v1/checkpoints")).toMatchObject([{ ttlSeconds: 3600 }, { ttlSeconds: 3600 }]);
});

test("a far database, a cron that stopped and a bucket that takes no writes are each named", async () => {
  await server.cron();
  await server.advance(3600);
  await server.delay({ d1: 200, r2: 0 });
  await server.inject({ store: "r2", op: "put", times: 1000 });
  const report = await doctor(admin);
  await server.delay();
  expect(report).toMatchObject({
    code: 6,
    D1: { state: "warning", milliseconds: 200, fix: expect.stringContaining("region") },
    "small checkpoint": whole,
    "large checkpoint": { state: "failed", message: expect.stringContaining("object store") },
    sweep: { state: "failed", fix: expect.stringContaining("cron trigger") },
  });
});

test("no token fails, and says which to set", async () => {
  expect(await doctor({})).toMatchObject({ code: 4, token: { fix: "Set CAIRN_ADMIN_TOKEN or CAIRN_TOKEN." } });
});

test("a database that does not hold its bucket fails", async () => {
  await server.sweep();
  expect(await doctor(admin)).not.toHaveProperty("bucket");
  await server.sql("UPDATE store SET claim = 'another', last_claim = 'another'");
  expect((await doctor(admin)).bucket).toMatchObject({
    state: "failed",
    message: expect.stringMatching(/copy|rewound/),
  });
});
