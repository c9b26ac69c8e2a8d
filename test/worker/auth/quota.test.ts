import { base64, noise } from "../../harness/data.js";
import { expectError } from "../../harness/errors.js";
import { useServer } from "../../harness/server.js";

const server = useServer();
const blob = (seed, length) => ({ base64: base64(noise(seed, length)) });
const usageOf = (owner) => owner.ok("GET", "/v1/usage");
const setQuota = (owner, quota) => server.admin.ok("PATCH", `/v1/admin/owners/${owner.id}`, { quota });

/**
 * Sends saves at once, and returns how many were taken. The rest must have been refused for the quota.
 * None commits before all have looked at the usage, so that only the batch's own guard can refuse them.
 */
async function race(owner, count, body) {
  await server.inject({ mode: "pause", name: "insert-checkpoint", times: count });
  await server.calls();
  const saves = Array.from({ length: count }, (_, index) => owner.send("POST", "/v1/checkpoints", body(index)));
  for (let looks = 0; looks < count; )
    looks += (await server.calls()).filter(({ store, writes }) => store === "d1" && !writes).length;
  await server.inject();
  const answers = await Promise.all(saves);
  const refused = answers.filter(({ status }) => status !== 201);
  for (const answer of refused) expectError(answer, 403, "QUOTA_EXCEEDED", "quota of");
  return count - refused.length;
}

test("of concurrent saves, exactly as many as the quota of checkpoints allows are taken", async () => {
  const owner = await server.newOwner({ quota: { checkpoints: 7 } });
  expect(await race(owner, 16, (index) => ({ session: `s${index}` }))).toBe(7);
  expect(await owner.list("/v1/checkpoints")).toHaveLength(7);
  expect(await usageOf(owner)).toMatchObject({ checkpoints: 7, quota: { checkpoints: 7, bytes: null } });
});

test.for([5000, 70_000])("concurrent saves of %i bytes fill the quota of bytes to the last one", async (size) => {
  const owner = await server.newOwner();
  const body = (index) => ({ session: `s${index}`, parts: { p: blob(index, size) } });
  await owner.save(body(99));
  const { storedBytes: each } = await usageOf(owner);
  await setQuota(owner, { bytes: 5 * each });
  expect(await race(owner, 10, body)).toBe(4);
  await server.sweep();
  expect(await usageOf(owner)).toMatchObject({ sessions: 5, storedBytes: 5 * each });
  const objects = (await server.objects()).filter(({ key }) => key.includes(`/${owner.id.slice(4)}/`));
  expect(objects.reduce((sum, object) => sum + object.size, 0)).toBe(5 * each);
});

test("over quota, everything that adds is refused, and reads, replays and deletes still work", async () => {
  const owner = await server.newOwner();
  const request = { session: "s", key: "k", parts: { p: blob(1, 5000) } };
  const { id } = await owner.save(request, { "idempotency-key": "once" });
  await setQuota(owner, { bytes: 100, checkpoints: 0 });
  for (const [path, body] of [
    ["/v1/checkpoints", { session: "s" }],
    [`/v1/checkpoints/${id}/fork`, { session: "fork" }],
    ["/v1/uploads", "bytes"],
    ["/v1/sessions/s/attachments", { key: "k", attachments: { a: { text: "x" } } }],
    ["/api/webhooks/agent/checkpoints", { runId: "s", sessionId: "a", sessionHistory: "h", volumeSnapshots: [] }],
  ])
    expectError(await owner.send("POST", path, body), 403, "QUOTA_EXCEEDED");
  expect((await owner.save(request, { "idempotency-key": "once" })).id).toBe(id);
  expect((await owner.part(id, "p")).equals(noise(1, 5000))).toBe(true);
  await owner.ok("POST", `/v1/checkpoints/${id}/restore`);
  await owner.ok("DELETE", `/v1/checkpoints/${id}`);
  await owner.ok("DELETE", "/v1/sessions/s");
});

test("a deleted checkpoint's place is free at once, and its bytes after the sweep", async () => {
  const owner = await server.newOwner({ quota: { checkpoints: 1, bytes: 8000 } });
  const save = (seed) => owner.send("POST", "/v1/checkpoints", { session: "s", parts: { p: blob(seed, 5000) } });
  await owner.ok("DELETE", `/v1/checkpoints/${(await save(1)).body.id}`);
  expect(expectError(await save(2), 403, "QUOTA_EXCEEDED").details).toMatchObject({ unit: "bytes", quota: 8000 });
  await server.sweep();
  expect((await save(2)).status).toBe(201);
});

test("an upload counts once, and a save that adds no bytes fits a full quota", async () => {
  const owner = await server.newOwner();
  const uploads = [await owner.upload(noise(1, 5000))];
  const { storedBytes } = await usageOf(owner);
  await setQuota(owner, { bytes: storedBytes });
  const { id } = await owner.save({ session: "s", parts: { p: { uploads } } });
  await owner.ok("POST", `/v1/checkpoints/${id}/fork`, { session: "fork" });
  expect(await usageOf(owner)).toMatchObject({ checkpoints: 2, storedBytes });
});

describe("a quota of bytes bounds what an owner has in D1", () => {
  const big = "x".repeat(20_000);
  const wide = (index) => `${index}`.padEnd(500, "語");
  const scopes = ["read"];
  const routes = {
    metadata: () => ["POST", "/v1/checkpoints", { session: "s", metadata: { big } }],
    "parts that an empty checkpoint inherits": () => ["POST", "/v1/checkpoints", { session: "s" }],
    forks: (index, [id]) => ["POST", `/v1/checkpoints/${id}/fork`, { session: `f${index}` }],
    notes: (index, ids) => ["PATCH", `/v1/checkpoints/${ids[index % 4]}`, { notes: big }],
    "sessions' vars": (index) => ["PUT", `/v1/sessions/v${index}`, { vars: { big } }],
    attachments: (index) => [
      "POST",
      "/v1/sessions/s/attachments",
      { key: wide(index), attachments: Object.fromEntries([1, 2, 3].map((name) => [wide(name), { text: "" }])) },
    ],
    tokens: () => ["POST", "/v1/tokens", { scopes, name: "\ud800".repeat(500), session: wide(0) }],
    shares: (_, [checkpoint]) => ["POST", "/v1/shares", { checkpoint, name: "\ud800".repeat(500) }],
  };

  test.for(Object.keys(routes))("by %s, and deleting gives the room back", async (route) => {
    const owner = await server.newOwner({ quota: { bytes: 30_000 } });
    const parts = Object.fromEntries([1, 2, 3].map((name) => [wide(name), { text: "" }]));
    const start = async (count) => {
      const ids = [];
      while (ids.length < count) ids.push((await owner.save({ session: "s", parts })).id);
      return ids;
    };
    const ids = await start(4);
    let answer = await owner.send(...routes[route](0, ids));
    expect(answer.status).toBeLessThan(300);
    for (let index = 1; index < 25 && answer.status < 300; index++)
      answer = await owner.send(...routes[route](index, ids));
    expectError(answer, 403, "QUOTA_EXCEEDED");
    expect((await usageOf(owner)).recordBytes).toBeLessThan(60_000);

    for (const { id } of await owner.list("/v1/sessions")) await owner.ok("DELETE", `/v1/sessions/${id}`);
    for (const { id, createdBy } of await owner.list("/v1/tokens"))
      if (createdBy) await owner.ok("DELETE", `/v1/tokens/${id}`);
    await server.sweep();
    await owner.ok(...routes[route](0, await start(1)));
  });

  test("by an import, and by rows from before the quota, over several pages", async () => {
    const [source, owner] = [await server.newOwner(), await server.newOwner({ quota: { bytes: 30_000 } })];
    for (let index = 0; index < 3; index++) await source.save({ session: "s", notes: big.repeat(3) });
    const { bytes } = await source.send("GET", "/v1/sessions/s/export");
    expectError(await owner.send("POST", "/v1/imports", bytes), 403, "QUOTA_EXCEEDED");

    await server.sql(
      `WITH RECURSIVE n (i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n WHERE i < 3000)
        INSERT INTO sessions (id, owner, position, name, created_at, active_at) SELECT i, ?, 100 + i, i, 0, 0 FROM n`,
      Number.parseInt(source.id.slice(4), 36),
    );
    await setQuota(source, { bytes: 900_000 });
    await server.sweep();
    expectError(await source.send("PUT", "/v1/sessions/new"), 403, "QUOTA_EXCEEDED");
  });

  test("by receipts, of which it keeps the newest", async () => {
    const owner = await server.newOwner({ quota: { bytes: 1000 } });
    const id = Number.parseInt(owner.id.slice(4), 36);
    await server.sql(
      `WITH RECURSIVE n (i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n WHERE i < 100)
        INSERT INTO receipts SELECT 0, i, ?, i, '' FROM n`,
      id,
    );
    await owner.ok("PUT", "/v1/sessions/s", {}, { "idempotency-key": "k" });
    const kept = await server.sql("SELECT min(number) AS oldest, count(*) AS count FROM receipts WHERE owner = ?", id);
    expect(kept).toEqual([{ oldest: 2, count: 100 }]);
  });
});
