import { cp, rename, rm } from "node:fs/promises";
import { join } from "node:path";
import { base64, entry, noise } from "../../harness/data.js";
import { expectError } from "../../harness/errors.js";
import { leftovers } from "../../harness/leftovers.js";
import { statusOf, verifyAll } from "../../harness/operations.js";
import { useServer } from "../../harness/server.js";

const server = useServer();
const DAY = 86_400;
const NONE = { owners: 0, sessions: 0, revisions: 0, logs: 0 };
const packed = (seed) => ({ base64: base64(noise(seed, 70_000)) });
const rowsWritten = async () => (await server.calls()).reduce((rows, call) => rows + call.rowsWritten, 0);

/** A session of 2,500 checkpoints. All but the first are copied in SQL, which takes a moment and not a minute. */
async function hugeSession(owner) {
  const { id } = await owner.save({ session: "huge", parts: { p: packed(1), h: { text: entry(1) } } });
  const copies = "WITH RECURSIVE n (i) AS (SELECT 2 UNION ALL SELECT i + 1 FROM n WHERE i < 2500)";
  const first = "(SELECT * FROM checkpoints WHERE id = ?1) c";
  for (const statement of [
    `${copies} INSERT INTO checkpoints (id, owner, position, session, sequence, namespace, pinned, created_by, created_at, born_at, fields)
      SELECT id || i, owner, position + i, session, i, '', 0, created_by, created_at, born_at, fields FROM n, ${first}`,
    `${copies} INSERT INTO parts SELECT p.session, i, name, log, revision, content_type, NULL
      FROM n, ${first} JOIN parts p ON p.session = c.session AND p.sequence = 1`,
    `UPDATE sessions SET checkpoints = 2500, last_sequence = 2500, logical_bytes = 2500 * logical_bytes FROM ${first} WHERE sessions.id = c.session`,
    `UPDATE owners SET checkpoints = 2500, position = owners.position + 2500, logical_bytes = 2500 * logical_bytes FROM ${first} WHERE owners.id = c.owner`,
  ])
    await server.sql(statement, id);
  return id;
}

test("a new deployment has nothing to report", async () => {
  const notStarted = { startedAt: null, progress: 0, bytes: 0, lastEndedAt: null };
  expect(await statusOf(server)).toEqual({
    lastSweep: null,
    oldestOverdue: null,
    pendingDeletions: NONE,
    garbage: { objects: 0, bytes: 0, goneAt: null },
    damage: { logs: 0, owners: [] },
    verification: { written: notStarted, all: notStarted },
    keys: [],
    bucket: { state: "unclaimed", problem: null },
    databaseFull: false,
    databases: [
      {
        number: 1,
        problem: null,
        owners: 0,
        bytes: expect.any(Number),
        full: false,
        bytesPerDay: null,
        daysLeft: null,
        lastSweptAt: null,
        moves: [],
      },
    ],
    window: { seconds: 30 * DAY, settingSeconds: 30 * DAY },
    databaseBytes: expect.toSatisfy((bytes) => bytes > 50_000 && bytes % 4096 === 0),
    graceSeconds: 0,
  });
});

test("status names the work that has waited longest, until the cron has run", async () => {
  const owner = await server.newOwner();
  const { expiresAt } = await owner.save({ session: "s", ttlSeconds: 60, parts: { p: { text: "x" } } });
  expect((await statusOf(server)).oldestOverdue).toBeNull();
  const now = await server.advance(3600);
  expect((await statusOf(server)).oldestOverdue).toEqual({ kind: "expiry", since: expiresAt });
  await server.cron();
  const { oldestOverdue, lastSweep } = await statusOf(server);
  expect([oldestOverdue, lastSweep.checkpointsExpired, Date.parse(lastSweep.at) >= now]).toEqual([null, 1, true]);
  await owner.ok("DELETE", "/v1/sessions/s");
  await server.sweep();
});

test("deleting a huge session writes a few rows and hides it, and status follows the sweep", async () => {
  const owner = await server.newOwner();
  const id = await hugeSession(owner);
  await server.calls();
  expect(await owner.ok("DELETE", "/v1/sessions/huge")).toMatchObject({ checkpoints: 2500 });
  expect(await rowsWritten()).toBeLessThan(20);
  for (const path of ["sessions/huge", `checkpoints/${id}`, `checkpoints/${id}2500/parts/p`])
    expectError(await owner.send("GET", `/v1/${path}`), 404, "NOT_FOUND");
  expect(await owner.list("/v1/checkpoints")).toEqual([]);
  expect(await statusOf(server)).toMatchObject({
    pendingDeletions: { ...NONE, sessions: 1 },
    oldestOverdue: { kind: "session" },
  });
  expect((await server.sweep()).checkpointsPurged).toBe(2500);
  expect((await statusOf(server)).pendingDeletions).toEqual(NONE);
  expect(await leftovers(server)).toEqual({});
});

test("deleting an owner ends its tokens at once, and small sweeps remove all of it and nothing else", async () => {
  const [owner, other] = [await server.newOwner(), await server.newOwner()];
  const id = await hugeSession(owner);
  await owner.ok("POST", `/v1/checkpoints/${id}/fork`, { session: "fork" }, { "idempotency-key": "k" });
  await owner.ok("POST", "/v1/sessions/fork/attachments", { key: "k", attachments: { a: { text: "x" } } });
  await owner.upload("unused");
  const child = server.client((await owner.ok("POST", "/v1/tokens", { scopes: ["read"] })).token);
  const kept = await other.save({ session: "huge", parts: { p: packed(1) } });
  const path = `/v1/admin/owners/${owner.id}`;
  expect(await server.admin.ok("DELETE", `${path}?dryRun=true`)).toMatchObject({ sessions: 2, checkpoints: 2501 });
  await child.ok("GET", "/v1/me");

  await server.calls();
  await server.admin.ok("DELETE", path);
  expect(await rowsWritten()).toBeLessThan(5);
  for (const client of [owner, child]) expectError(await client.send("GET", "/v1/me"), 401, "UNAUTHORIZED");
  expectError(await server.admin.send("GET", path), 404, "NOT_FOUND");
  expect((await server.admin.list("/v1/admin/owners")).map((listed) => listed.id)).not.toContain(owner.id);

  await server.configure({ CAIRN_SWEEP_QUERIES: "50" });
  let runs = 0;
  for (; (await statusOf(server)).pendingDeletions.owners > 0 && runs < 30; runs++) await server.cron();
  await server.configure({ CAIRN_SWEEP_QUERIES: "" });
  expect(runs).toBeGreaterThan(1);
  expect((await statusOf(server)).pendingDeletions).toEqual(NONE);
  expect((await other.part(kept.id, "p")).equals(noise(1, 70_000))).toBe(true);
  await other.ok("DELETE", "/v1/sessions/huge");
  await server.sweep();
  expect(await leftovers(server)).toEqual({});
});

test("a save that is under way when its owner is deleted fails, and leaves nothing", async () => {
  const owner = await server.newOwner();
  await server.inject({ mode: "pause", op: "put" });
  const saving = owner.send("POST", "/v1/checkpoints", { session: "s", parts: { p: packed(1) } });
  await server.paused();
  await server.admin.ok("DELETE", `/v1/admin/owners/${owner.id}`);
  await server.sweep();
  await server.inject();
  expectError(await saving, 401, "UNAUTHORIZED");
  await server.sweep();
  expect(await leftovers(server)).toEqual({});
});

test("by default, deleted objects outlast the 30 days of Time Travel, and go a day later", async () => {
  await server.configure({ CAIRN_GC_GRACE_SECONDS: "" });
  const owner = await server.newOwner();
  await owner.save({ session: "s", parts: { p: packed(1) } });
  await owner.ok("DELETE", "/v1/sessions/s");
  const deletedAt = await server.advance(0);
  await server.sweep();
  const { garbage, graceSeconds, pendingDeletions } = await statusOf(server);
  const [{ size }] = await server.objects();
  expect([graceSeconds, pendingDeletions, garbage.objects, garbage.bytes]).toEqual([31 * DAY, NONE, 1, size]);
  expect(Math.floor((Date.parse(garbage.goneAt) - deletedAt) / 1000 / DAY)).toBe(31);
  await server.advance(30 * DAY + 3600);
  await server.cron();
  expect(await server.objects()).toHaveLength(1);
  await server.advance(DAY);
  await server.cron();
  expect(await leftovers(server)).toEqual({});
});

test("a rewound database reads what was deleted since, keeps its revocations, and orphans what came after", async () => {
  const [live, copy] = [join(server.data, "d1"), join(server.data, "d1-earlier")];
  const whileStopped = async (work) => {
    await server.runtime.miniflare.dispose();
    await work();
    await server.start();
    await server.configure({ CAIRN_GC_GRACE_SECONDS: "" });
  };
  const owner = await server.newOwner();
  const { id } = await owner.save({ session: "s", parts: { p: packed(1), h: { text: entry(1) } } });
  const revoked = await owner.ok("POST", "/v1/tokens", { scopes: ["read"] });
  await whileStopped(() => cp(live, copy, { recursive: true }));

  await owner.ok("DELETE", "/v1/sessions/s");
  await owner.ok("DELETE", `/v1/tokens/${revoked.id}`);
  const later = await owner.save({ session: "later", parts: { p: packed(2) } });
  await server.sweep();
  await server.advance(29 * DAY);
  await server.sweep();
  await whileStopped(() => rm(live, { recursive: true }).then(() => rename(copy, live)));

  await server.admin.ok("POST", "/v1/admin/claim");
  expectError(await server.client(revoked.token).send("GET", "/v1/usage"), 401, "UNAUTHORIZED");
  expect(await server.sweep()).toMatchObject({ orphansFound: 1, packsMissing: 0, objectsDeleted: 0 });
  expect((await owner.part(id, "p")).equals(noise(1, 70_000))).toBe(true);
  expect(await verifyAll(owner, { deep: true })).toMatchObject({ problems: [], parts: 2 });
  expectError(await owner.send("GET", `/v1/checkpoints/${later.id}`), 404, "NOT_FOUND");
});
