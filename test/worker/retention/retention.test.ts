import { base64, entry, noise } from "../../harness/data.js";
import { expectError } from "../../harness/errors.js";
import { emptyStore, leftovers, storedBlocks } from "../../harness/leftovers.js";
import { useServer } from "../../harness/server.js";

const DAY = 86_400;
const server = useServer();
let owner = server.client();
beforeEach(async () => {
  await server.configure({ CAIRN_GC_GRACE_SECONDS: "0", CAIRN_SWEEP_QUERIES: "" });
  await server.deployWindow(30);
  await emptyStore(server);
  owner = await server.newOwner();
});
const live = async () => (await owner.list("/v1/checkpoints?order=asc")).map(({ name }) => name).join(" ");
const stored = async () =>
  (await server.sql("SELECT fields ->> 'name' AS name FROM checkpoints ORDER BY position"))
    .map(({ name }) => name)
    .join(" ");
const setOwner = (retention, query = "") =>
  server.admin.ok("PATCH", `/v1/admin/owners/${owner.id}${query}`, { retention });
const setSession = (retention, query = "") => owner.ok("PUT", `/v1/sessions/s${query}`, { retention });

test("past its window a checkpoint is 404 at once, and after the cron nothing of it is left", async () => {
  const parts = { big: { base64: base64(noise(1, 100_000)) }, small: { text: "tail" } };
  const { id } = await owner.save({ session: "s", key: "k", parts }, { "idempotency-key": "k" });
  await owner.ok("POST", "/v1/sessions/s/attachments", { key: "k", attachments: { a: { text: "a" } } });
  await owner.upload(noise(2, 1000));
  await server.advance(30 * DAY - 60);
  await owner.ok("GET", `/v1/checkpoints/${id}`);
  expect((await owner.ok("GET", "/v1/usage")).expiringSoon).toMatchObject([{ session: "s" }]);
  await server.advance(60);
  for (const path of [id, `${id}/parts/big`])
    expectError(await owner.send("GET", `/v1/checkpoints/${path}`), 404, "NOT_FOUND");
  expect(await owner.ok("GET", "/v1/usage")).toMatchObject({ checkpoints: 0, logicalBytes: 0 });
  expect(await leftovers(server)).toMatchObject({ checkpoints: 1, objects: 2 });

  await server.logLines();
  await server.cron();
  expect(await server.logLines()).toMatchObject([
    { event: "sweep", checkpointsExpired: 1, objectsDeleted: 2, failures: 0, more: false },
  ]);
  expect(await leftovers(server)).toEqual({ sessions: 1, heads: 1, ownersWithUsage: 1 });
  await server.advance(30 * DAY);
  await server.cron();
  expect(await leftovers(server)).toEqual({});
});

test.for(["tails", "packs"])(
  "a secret in %s that only a deleted checkpoint held is removed, while its descendants still read",
  async (where) => {
    const [start, secret, end] = [noise(1, 3000), noise(2, 200), noise(3, 3000)];
    const versions = [
      [start, secret, end],
      [start, end],
      [start, end, noise(4, 500)],
    ].map((pieces) => Buffer.concat(pieces));
    const saved = [];
    for (const bytes of versions)
      saved.push(await owner.save({ session: "s", parts: { p: { base64: base64(bytes) } } }));
    if (where === "packs") await server.sweep();
    const holdsSecret = async () => (await storedBlocks(server)).includes(secret.subarray(50, 66));
    expect(await holdsSecret()).toBe(true);

    await owner.ok("DELETE", `/v1/checkpoints/${saved[0].id}`);
    await server.cron();
    expect(await holdsSecret()).toBe(false);
    expect((await storedBlocks(server)).includes(end.subarray(1000, 1016))).toBe(true);
    for (const index of [1, 2]) expect((await owner.part(saved[index].id, "p")).equals(versions[index])).toBe(true);
  },
);

test("objects outlast the grace period, counted from when they were found unreferenced", async () => {
  await server.configure({ CAIRN_GC_GRACE_SECONDS: "1000" });
  await owner.save({ session: "s", parts: { p: { base64: base64(noise(1, 100_000)) } } });
  await owner.ok("DELETE", "/v1/sessions/s");
  await server.advance(5000);
  await server.cron();
  await server.advance(990);
  await server.cron();
  expect(await leftovers(server)).toEqual({ packs: 1, objects: 1 });
  await server.advance(10);
  expect(await server.admin.ok("POST", "/v1/admin/sweep?dryRun=true")).toMatchObject({
    dryRun: true,
    objectsDeleted: 1,
  });
  expect(await server.objects()).toHaveLength(1);
  await server.cron();
  expect(await leftovers(server)).toEqual({});
});

test("a pin, a ttl, the session, the owner and the deployment apply in that order, under the ceiling", async () => {
  const days = async (fields) => {
    const { createdAt, expiresAt } = await owner.save({ session: "s", ...fields });
    return expiresAt && (Date.parse(expiresAt) - Date.parse(createdAt)) / DAY / 1000;
  };
  expect(await days({})).toBe(30);
  await server.configure({ CAIRN_RETENTION_DAYS: "40" });
  expect(await days({})).toBe(40);
  await setOwner({ maxAgeSeconds: 50 * DAY });
  expect(await days({})).toBe(50);
  await setSession({ maxAgeSeconds: 60 * DAY });
  expect([await days({}), await days({ ttlSeconds: 70 * DAY }), await days({ ttlSeconds: 1, pinned: true })]).toEqual([
    60,
    70,
    null,
  ]);
  await setOwner({ ceilingSeconds: 10 * DAY });
  expect([await days({}), await days({ ttlSeconds: DAY }), await days({ pinned: true })]).toEqual([10, 1, 10]);
  await server.advance(10 * DAY);
  await server.cron();
  expect(await server.sql("SELECT id FROM checkpoints")).toEqual([]);
});

test.for([
  ["session", (days) => setSession({ maxAgeSeconds: days * DAY })],
  ["owner", (days) => setOwner({ maxAgeSeconds: days * DAY })],
  ["ceiling", (days) => setOwner({ ceilingSeconds: days * DAY })],
  ["deployment", (days) => server.deployWindow(days)],
])("a changed %s policy applies to what is live, and a longer one revives nothing", async ([, setDays]) => {
  await owner.save({ session: "s", name: "old" });
  await server.advance(5 * DAY);
  await owner.save({ session: "s", name: "new" });
  await setDays(3);
  expect([await live(), await stored()]).toEqual(["new", "old new"]);
  await setDays(20);
  expect(await live()).toBe("new");
  await server.cron();
  await server.advance(10 * DAY);
  expect([await live(), await stored()]).toEqual(["new", "new"]);
  await setDays(9);
  await server.cron();
  expect(await stored()).toBe("");
});

test("a Worker with a shorter setting leaves the window, and a deploy that shortens it counts what expires", async () => {
  await server.deployWindow(90);
  await owner.save({ session: "s", name: "old" });
  await owner.save({ session: "s", name: "pinned", pinned: true });
  await owner.save({ session: "s", name: "ttl", ttlSeconds: 80 * DAY });
  await owner.ok("PUT", "/v1/sessions/own", { retention: { maxAgeSeconds: 80 * DAY } });
  await owner.save({ session: "own", name: "own" });
  await server.advance(45 * DAY);
  const { id } = await owner.save({ session: "s", name: "new" });
  const { secret } = await owner.ok("POST", "/v1/shares", { checkpoint: id });

  await server.configure({ CAIRN_RETENTION_DAYS: "30" });
  await server.client(secret).ok("GET", "/v1/shared");
  await server.cron();
  expect(await live()).toBe("old pinned ttl own new");
  expect((await server.admin.ok("GET", "/v1/admin/status")).window).toEqual({
    seconds: 90 * DAY,
    settingSeconds: 30 * DAY,
  });

  expect(await server.deployWindow(30)).toEqual([
    "CAIRN_RETENTION_DAYS shortens the window from 90 to 30 days. That expires 1 checkpoint now.",
  ]);
  await server.cron();
  expect(await stored()).toBe("pinned ttl own new");
  expect(await server.deployWindow(30)).toEqual([]);
});

test("a longer deployment window takes hold although checkpoints keep expiring between the sweep's steps", async () => {
  for (const ttlSeconds of [10, 20]) await owner.save({ session: "busy", ttlSeconds });
  await server.advance(10);
  await server.configure({ CAIRN_RETENTION_DAYS: "90" });
  await server.inject({ mode: "pause", name: "find-due-sessions", skip: 1 });
  const sweeping = server.cron();
  await server.paused();
  await server.advance(10);
  const { createdAt, expiresAt } = await owner.save({ session: "s" });
  await server.inject();
  await sweeping;
  expect((Date.parse(expiresAt) - Date.parse(createdAt)) / 1000).toBe(90 * DAY);
});

test("a dry run of a policy counts what it would remove", async () => {
  for (const name of ["a", "b", "c"]) {
    await owner.save({ session: "s", name });
    await server.advance(DAY);
  }
  expect(await setSession({ maxAgeSeconds: 1.5 * DAY }, "?dryRun=true")).toEqual({
    dryRun: true,
    checkpoints: 2,
    more: false,
  });
  expect((await setSession({ maxCount: 2 }, "?dryRun=true")).checkpoints).toBe(1);
  expect((await setOwner({ ceilingSeconds: 60 }, "?dryRun=true")).checkpoints).toBe(3);
  await server.sweep();
  expect(await live()).toBe("a b c");
});

test("an expired head is never replaced by an older checkpoint, and cannot be pinned back to life", async () => {
  await owner.save({ session: "s", name: "older", pinned: true });
  const { id } = await owner.save({ session: "s", ttlSeconds: 10 });
  await server.advance(10);
  expectError(await owner.send("PATCH", `/v1/checkpoints/${id}`, { pinned: true }), 404, "NOT_FOUND");
  for (const _ of ["before the sweep", "after it"]) {
    expect(expectError(await owner.send("GET", "/v1/sessions/s/latest"), 404, "NOT_FOUND").details.reason).toBe(
      "expired",
    );
    await server.sweep();
  }
  expect((await owner.save({ session: "s", expectedHead: null })).parent).toBeNull();
});

test("unpinning lets a checkpoint expire by its age, and must be forced if that is at once", async () => {
  const { id } = await owner.save({ session: "s", name: "pinned", pinned: true });
  await server.advance(100 * DAY);
  await server.cron();
  expect(await live()).toBe("pinned");
  expectError(await owner.send("PATCH", `/v1/checkpoints/${id}`, { pinned: false }), 409, "PINNED");
  expect(await live()).toBe("pinned");
  await owner.ok("PATCH", `/v1/checkpoints/${id}?force=true`, { pinned: false });
  await server.cron();
  expect(await stored()).toBe("");
});

test("maxCount is applied by the sweep, and spares heads and pins", async () => {
  await setSession({ maxCount: 2 });
  await owner.save({ session: "s", name: "pin", pinned: true, parts: { h: { text: entry(0), append: true } } });
  await owner.save({ session: "s", name: "sub", namespace: "sub" });
  const saved = [];
  for (const name of "abcde")
    saved.push(await owner.save({ session: "s", name, parts: { h: { text: name, append: true } } }));
  await owner.ok("POST", `/v1/checkpoints/${saved[1].id}/restore`);
  expect(await live()).toBe("pin sub a b c d e");
  await server.cron();
  expect(await live()).toBe("pin sub b d e");
  expect((await owner.part(saved[4].id, "h")).toString()).toBe(`${entry(0)}abcde`);
});

test("a checkpoint that is pinned while the sweep is choosing is spared", async () => {
  await setSession({ maxCount: 1 });
  const { id } = await owner.save({ session: "s", name: "a" });
  await owner.save({ session: "s", name: "b" });
  await server.inject({ mode: "pause", name: "delete-checkpoints" });
  const sweeping = server.cron();
  await server.paused();
  await owner.ok("PATCH", `/v1/checkpoints/${id}`, { pinned: true });
  await server.inject();
  await sweeping;
  expect(await live()).toBe("a b");
});

test("an empty session goes after its window, but not while a sub-session lives", async () => {
  await owner.ok("PUT", "/v1/sessions/parent");
  const { id } = await owner.save({ session: "child", parentSession: "parent", pinned: true });
  await owner.ok("PUT", "/v1/sessions/alone");
  const after = async (days) => {
    await server.advance(days * DAY);
    await server.cron();
    return (await owner.list("/v1/sessions")).map((session) => session.id);
  };
  expect(await after(31)).toEqual(["child", "parent"]);
  await owner.ok("DELETE", `/v1/checkpoints/${id}?force=true`);
  expect(await after(29)).toEqual(["child", "parent"]);
  expect(await after(2)).toEqual([]);
});

test("a sweep keeps to its budget, says that there is more, and later runs finish the work", async () => {
  await server.configure({ CAIRN_SWEEP_QUERIES: "50" });
  // Their logs are packed thirty at a time.
  const parts = Object.fromEntries(
    Array.from({ length: 160 }, (_, index) => [`p${index}`, { text: entry(index, 100) }]),
  );
  await owner.save({ session: "s", parts });
  await server.calls();
  expect((await server.admin.ok("POST", "/v1/admin/sweep")).more).toBe(true);
  expect((await server.calls()).filter((call) => call.store === "d1").length).toBeLessThanOrEqual(50);
  await server.sweep();
  expect(await leftovers(server)).toMatchObject({ objects: 160 });
  expect((await leftovers(server)).tails).toBeUndefined();
});

test("a job whose batch is always refused is reported, and does not use up the sweep", async () => {
  const { id } = await owner.save({ session: "s", parts: { p: { text: "x" } } });
  await owner.ok("DELETE", `/v1/checkpoints/${id}`);
  await server.logLines();
  await server.inject({ name: "delete-dead-revisions", times: 1000, message: "FOREIGN KEY constraint failed" });
  expect(await server.admin.ok("POST", "/v1/admin/sweep")).toMatchObject({ failures: 1, more: true });
  expect(await server.inject()).toBe(20);
  expect((await server.logLines())[0]).toMatchObject({ job: "collect", cause: expect.stringContaining("FOREIGN KEY") });
});

test("a wrong setting stops the service, and the sweep removes nothing", async () => {
  await owner.save({ session: "s", name: "kept" });
  await server.configure({ CAIRN_RETENTION_DAYS: "thirty" });
  expectError(await server.client().send("GET", "/health"), 503, "UNAVAILABLE", "CAIRN_RETENTION_DAYS");
  await expect(server.cron()).rejects.toThrow("outcome");
  expect(await stored()).toBe("kept");
});
