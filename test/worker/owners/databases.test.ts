import { expectError } from "../../harness/errors.js";
import { emptyStore } from "../../harness/leftovers.js";
import { statusOf } from "../../harness/operations.js";
import { useServer } from "../../harness/server.js";

const server = useServer({}, { databases: 3 });
const down = (database) => server.inject({ database, times: 1e6 });
const databasesCalled = async () => (await server.calls()).map(({ store, database }) => database ?? store);

test("new owners spread over the databases, and are listed as one deployment in the order of their making", async () => {
  const made = [];
  for (const database of [undefined, undefined, undefined, 3, 3, 2, undefined]) {
    made.push((await server.newOwner({ database })).owner);
    await server.advance(1);
  }
  expect(made.map(({ database }) => database)).toEqual([1, 2, 3, 3, 3, 2, 1]);
  for (const limit of [1, 2, 100]) {
    expect(await server.admin.list(`/v1/admin/owners?order=asc&limit=${limit}`)).toEqual(made);
    expect(await server.admin.list(`/v1/admin/owners?limit=${limit}`)).toEqual(made.toReversed());
  }
  expect(await server.admin.list("/v1/admin/owners?order=asc&database=2")).toEqual([made[1], made[5]]);
  expect(await server.admin.ok("GET", `/v1/admin/owners/${made[2].id}`)).toEqual(made[2]);
  const nowhere = await server.admin.send("POST", "/v1/admin/owners", { name: "x", database: 4 });
  expectError(nowhere, 400, "BAD_REQUEST", "no database 4");
});

test("a repeat under the same key makes no second owner, though another database is now the emptiest", async () => {
  const create = () => server.admin.ok("POST", "/v1/admin/owners", { name: "once" }, { "idempotency-key": "once" });
  expect(await create()).toEqual(await create());
});

test("a save and a share go straight to their database, with the calls that they make in a lone one", async () => {
  const owner = await server.newOwner({ database: 3 });
  const save = () => owner.save({ session: "s", parts: { history: { text: "more", append: true } } });
  await server.calls();
  await save();
  expect(await databasesCalled()).toEqual([3, 3]);
  const { id } = await save();
  expect(await databasesCalled()).toEqual([3]);
  const { secret } = await owner.ok("POST", "/v1/shares", { checkpoint: id });
  await server.calls();
  await server.client(secret).ok("GET", "/v1/shared");
  expect(await databasesCalled()).toEqual([3]);
});

test("a token or a secret with another hint opens nothing", async () => {
  for (const database of [1, 2]) {
    const owner = await server.newOwner({ database });
    const { secret } = await owner.ok("POST", "/v1/shares", { checkpoint: (await owner.save({ session: "s" })).id });
    for (const [credential, path] of [
      [owner.token, "/v1/me"],
      [secret, "/v1/shared"],
    ]) {
      const bare = /^.*_.{32}/.exec(credential)[0];
      const altered = ["", "1", "2", "3", "4", "02", "0", "999", "2a"].map((hint) => bare + hint);
      expect(altered).toContain(credential);
      for (const text of altered)
        expect((await server.client(text).send("GET", path)).status, text).toBe(text === credential ? 200 : 401);
    }
  }
});

test("a database that is down fails only its own owners, and the admin is told which it is", async () => {
  const [lost, fine] = [await server.newOwner({ database: 1 }), await server.newOwner({ database: 2 })];
  await fine.save({ session: "s", ttlSeconds: 1 });
  await server.advance(2);
  await down(1);
  expectError(await lost.send("POST", "/v1/checkpoints", { session: "s" }), 503, "UNAVAILABLE");
  await fine.save({ session: "s" });
  await server.client().ok("GET", "/health");
  expect((await server.newOwner()).owner.database).not.toBe(1);
  await server.admin.ok("PATCH", `/v1/admin/owners/${fine.id}`, { name: "renamed" }, { "idempotency-key": "rename" });
  expectError(await server.admin.send("GET", `/v1/admin/owners/${lost.id}`), 503, "UNAVAILABLE");
  expectError(await server.admin.send("GET", "/v1/admin/owners"), 503, "UNAVAILABLE", "Database 1");
  expect(await server.admin.ok("POST", "/v1/admin/sweep")).toMatchObject({ checkpointsExpired: 1, failures: 1 });
  expect((await statusOf(server)).databases).toMatchObject([
    { number: 1, problem: expect.stringContaining("did not answer"), bytes: null },
    { number: 2, problem: null },
    { number: 3, problem: null },
  ]);
});

test("the status tells how long each database lasts, and a full one refuses only its own owners", async () => {
  await emptyStore(server);
  const [large, small] = [await server.newOwner({ database: 1 }), await server.newOwner({ database: 2 })];
  for (const _ of ["the first note", "the second"]) {
    await server.advance(86_400);
    await server.cron();
  }
  const before = (await statusOf(server)).databases;
  for (let count = 0; count < 8; count++) await large.save({ session: "s", notes: "n".repeat(60_000) });
  const [{ bytes }] = (await statusOf(server)).databases;
  const growth = bytes - before[0].bytes;
  await server.configure({ CAIRN_DATABASE_BYTES: (bytes + 5.25 * growth) / 0.95 });
  const { databases, databaseBytes } = await statusOf(server);
  expect(databases[0].bytesPerDay / growth).toBeCloseTo(1, 2);
  expect([databaseBytes, databases]).toMatchObject([
    bytes,
    [{ daysLeft: 5.2 }, { daysLeft: null }, { bytesPerDay: 0 }],
  ]);
  // It has as few owners as the second, and more bytes.
  await server.newOwner({ database: 3 });
  expect((await server.newOwner()).owner.database).toBe(2);

  await server.configure({ CAIRN_DATABASE_BYTES: bytes });
  expectError(await large.send("POST", "/v1/checkpoints", { session: "s" }), 507, "STORAGE_FULL");
  await small.save({ session: "s" });
  expect(await statusOf(server)).toMatchObject({
    databaseFull: true,
    databases: [{ full: true }, { full: false }, {}],
  });
});
