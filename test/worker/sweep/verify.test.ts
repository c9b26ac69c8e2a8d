import { base64, noise } from "../../harness/data.js";
import { expectError } from "../../harness/errors.js";
import { emptyStore } from "../../harness/leftovers.js";
import { flipped, keyEntry, newestPack, statusOf } from "../../harness/operations.js";
import { isPack } from "../../harness/production.js";
import { useServer } from "../../harness/server.js";

const DAY = 86_400;
const server = useServer();
let owner = server.client();
beforeEach(async () => {
  await server.configure({ CAIRN_ENCRYPTION_KEYS: "" });
  await emptyStore(server);
  owner = await server.newOwner();
});

const append = (text) => owner.send("POST", "/v1/checkpoints", { session: "s", parts: { h: { text, append: true } } });
const damagedLogs = async () => (await statusOf(server)).damage.logs;
const cronAfter = (seconds) => server.advance(seconds).then(server.cron);

/** A log with one pack, and then one tail. Returns the pack's key. */
async function packAndTail() {
  const { id } = await owner.save({ session: "s", parts: { h: { base64: base64(noise(1, 70_000)) } } });
  await append("a tail");
  return newestPack(server, id, "h");
}

test.each([
  ["a flipped bit in a pack", async (key) => server.setObject(key, flipped(await server.getObject(key)))],
  ["a pack that is cut short", async (key) => server.setObject(key, (await server.getObject(key)).subarray(0, -1))],
  ["a missing pack", (key) => server.setObject(key, null)],
  ["a changed tail", () => server.sql("UPDATE tails SET data = substr(data, 1, 20) || 'AAAA' || substr(data, 25)")],
  ["a missing tail", () => server.sql("DELETE FROM tails")],
])("the cron finds %s within four minutes in a log that is being written", async (_, spoil) => {
  const key = await packAndTail();
  await server.cron();
  await spoil(key);
  await cronAfter(240);
  expect((await statusOf(server)).damage).toEqual({ logs: 1, owners: [owner.id] });
  expectError(await append("more"), 409, "BASE_GONE");
});

test("the cron finds damage in an idle log within a day, and between rounds reads nothing from R2", async () => {
  await packAndTail();
  await server.sweep();
  const [{ key }] = await server.objects();
  await server.setObject(key, flipped(await server.getObject(key)));
  await server.calls();
  await cronAfter(3600);
  expect((await server.calls()).filter((call) => call.store === "r2" && isPack(call))).toEqual([]);
  await cronAfter(DAY);
  expect(await damagedLogs()).toBe(1);
});

test("a round goes on over several runs, shows its progress, and never makes `more` true", async () => {
  const parts = Object.fromEntries(Array.from({ length: 255 }, (_, n) => [`p${n}`, { text: `part ${n}` }]));
  for (const session of ["a", "b", "c"]) await owner.save({ session, parts });
  await server.sql("UPDATE logs SET pack_at = NULL");
  await server.sql("UPDATE tails SET data = '' WHERE log = (SELECT max(id) FROM logs)");
  expect(await server.admin.ok("POST", "/v1/admin/sweep")).toMatchObject({ more: false });
  const { verification, damage } = await statusOf(server);
  expect(verification.all.progress).toBeCloseTo(500 / 765, 0);
  expect([verification.all.progress < 1, damage.logs]).toEqual([true, 0]);
  await server.cron();
  const [{ bytes }] = await server.sql("SELECT sum(size) AS bytes FROM tails");
  expect(await statusOf(server)).toMatchObject({ verification: { all: { progress: 1, bytes } }, damage: { logs: 1 } });
});

test("a stretch that ends inside a log goes on from there", async () => {
  await packAndTail();
  // A hundred copies of the tail's row, each said to be large, pass the limit on one stretch's tails.
  await server.sql(`WITH RECURSIVE n (i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n WHERE i < 100)
    INSERT INTO tails SELECT log, start + i * length, length, id, 30000, key_id, iif(i = 100, '', data), seal, lane FROM tails, n`);
  await cronAfter(240);
  expect(await damagedLogs()).toBe(0);
  await server.cron();
  expect(await damagedLogs()).toBe(1);
  await server.sql("DELETE FROM tails WHERE size = 30000");
});

test("a missing key, a wrong key and an R2 that does not answer are not damage", async () => {
  await server.configure({ CAIRN_ENCRYPTION_KEYS: keyEntry("k") });
  await packAndTail();
  for (const keys of ["", keyEntry("k", "another")]) {
    await server.configure({ CAIRN_ENCRYPTION_KEYS: keys });
    await server.admin.ok("POST", "/v1/admin/sweep");
    expect((await statusOf(server)).verification.all.bytes).toBeGreaterThan(70_000);
  }
  await server.configure({ CAIRN_ENCRYPTION_KEYS: keyEntry("k") });
  await server.inject({
    store: "r2",
    op: "get",
    match: `${(await server.sql("SELECT id FROM store"))[0].id}/`,
    times: 100,
  });
  expect((await server.admin.ok("POST", "/v1/admin/sweep")).failures).toBeGreaterThan(0);
  expect(await damagedLogs()).toBe(0);
});

test("a pack that is deleted while it is being verified is not damage", async () => {
  const key = await packAndTail();
  const { id } = await owner.save({ session: "s", parent: null, parts: { h: { text: "kept" } } });
  await server.inject({ mode: "pause", store: "r2", op: "get", match: key });
  const verifying = cronAfter(240);
  await server.paused();
  for (const old of await owner.list("/v1/checkpoints"))
    if (old.id !== id) await owner.ok("DELETE", `/v1/checkpoints/${old.id}`);
  await server.sweep();
  expect((await server.objects()).map((object) => object.key)).not.toContain(key);
  await server.inject();
  await verifying;
  expect(await damagedLogs()).toBe(0);
});
