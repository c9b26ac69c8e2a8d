import { noise } from "../harness/data.js";
import { emptyStore, leftovers } from "../harness/leftovers.js";
import { keyEntry, statusOf, verifyAll } from "../harness/operations.js";
import { TestServer, useServer } from "../harness/server.js";
import { withOldWorker } from "./old-worker.js";
import { everything } from "./stored.js";

const server = useServer();

test("the first release's Worker does no harm on today's schema, and what it writes there opens whole", async () => {
  const owner = await server.newOwner();
  const append = (session, text) => owner.save({ session, parts: { history: { text, append: true } } });
  await owner.save({
    session: "new",
    pinned: true,
    parts: { large: { uploads: [await owner.upload(noise(1, 100_000))] } },
  });
  await owner.save({ session: "new", parts: { history: { text: "one" } } });
  await server.sweep();
  await append("new", " two");
  const before = await everything(owner);

  const rolledBack = await withOldWorker(server, async () => {
    const { components } = await (await fetch(`${server.url}/openapi.json`)).json();
    expect(components.schemas.Status.properties).not.toHaveProperty("verification");
    const unwanted = await append("old", "unwanted");
    await append("old", " and wanted");
    await owner.ok("DELETE", `/v1/checkpoints/${unwanted.id}`);
    await server.cron();
    expect(await server.admin.ok("POST", "/v1/admin/sweep")).toMatchObject({ failures: 0, more: false });
    return everything(owner);
  });
  expect(rolledBack.checkpoints.slice(0, -1)).toEqual(before.checkpoints);
  expect(rolledBack.checkpoints.at(-1).parts.history.text).toBe("unwanted and wanted");

  expect(await server.sweep()).toMatchObject({ failures: 0 });
  expect(await everything(owner)).toMatchObject(rolledBack);
  expect((await verifyAll(owner, { deep: true })).problems).toEqual([]);
  expect((await statusOf(server)).damage.logs).toBe(0);
  await emptyStore(server);
  expect(await leftovers(server)).toEqual({});
});

test("revisions that died under either Worker, and that it had not yet swept, are collected after the upgrade", async () => {
  const owner = await server.newOwner();
  const saved = [];
  for (const text of ["one", "two", "three", "kept"])
    saved.push(await owner.save({ session: "s", parts: { p: { text } } }));
  const remove = (index) => owner.ok("DELETE", `/v1/checkpoints/${saved[index].id}`);
  await remove(0);
  await withOldWorker(server, async () => {
    await remove(1);
    expect(await server.admin.ok("POST", "/v1/admin/sweep")).toMatchObject({ failures: 0, revisionsCollected: 1 });
    await remove(2);
  });
  expect((await statusOf(server)).pendingDeletions.revisions).toBe(2);
  expect(await server.sweep()).toMatchObject({ failures: 0, revisionsCollected: 2 });
  expect(await server.sql("SELECT sum(live) AS live FROM blocks")).toEqual([{ live: "kept".length }]);
  expect(String(await owner.part(saved[3].id, "p"))).toBe("kept");
  await emptyStore(server);
  expect(await leftovers(server)).toEqual({});
});

test("the first release's Worker cannot shorten the window, by a request or by its sweep", async () => {
  const server = await new TestServer({ CAIRN_RETENTION_DAYS: "90" }).start();
  onTestFinished(() => server.stop());
  const owner = await server.newOwner();
  await server.advance(-45 * 86_400);
  const { id, expiresAt } = await owner.save({ session: "s", parts: { state: { text: "kept" } } });
  const visit = async () => {
    await owner.send("GET", "/v1/usage");
    await server.cron();
  };
  await withOldWorker(server, visit, { CAIRN_RETENTION_DAYS: "30" });
  expect(await owner.ok("GET", `/v1/checkpoints/${id}`)).toMatchObject({ expiresAt });
});

test("the first release's Worker reads, exports and sweeps a shared log rightly, and writes nothing to it", async () => {
  await emptyStore(server);
  const owner = await server.newOwner();
  const first = await owner.save({
    session: "s",
    key: "k",
    attachments: { k: { w: { text: "kept, dropped" } } },
    parts: { a: { text: "first", pieces: [5] } },
  });
  await owner.save({
    session: "s",
    sources: [{ checkpoint: first.id, part: "a" }, { part: "z" }],
    parts: {
      a: {
        text: "",
        pieces: [
          [0, 0, 3],
          [1, 0, 4],
        ],
      },
      z: { text: "last", pieces: [4] },
    },
  });
  const head = async () => (await owner.ok("GET", "/v1/sessions/s/latest?include=parts")).parts;
  const expected = { a: { text: "firlast" }, z: { text: "last" } };
  const append = () =>
    owner.send("POST", "/v1/checkpoints", { session: "s", parts: { z: { text: "!", append: true } } });

  const archive = await withOldWorker(server, async () => {
    // It would take the part `a` for the base, since that is the parent's first in the log.
    expect((await append()).status).toBe(503);
    await owner.ok("DELETE", `/v1/checkpoints/${first.id}`);
    expect(await server.admin.ok("POST", "/v1/admin/sweep")).toMatchObject({ failures: 0, logsScrubbed: 1 });
    expect(await head()).toMatchObject(expected);
    return (await owner.send("GET", "/v1/sessions/s/export")).bytes;
  });
  expect(await server.sql("SELECT sum(live) AS live FROM blocks")).toEqual([{ live: 7 }]);
  await owner.ok("DELETE", "/v1/sessions/s");
  await owner.ok("POST", "/v1/imports", archive);
  expect(await head()).toMatchObject(expected);
  const marks = await server.sql(
    "SELECT DISTINCT shared_revision FROM logs JOIN parts ON log = id WHERE label IS NULL",
  );
  expect(marks).toEqual([{ shared_revision: 2 }]);
  expect((await append()).status).toBe(201);
  expect((await head()).z.text).toBe("last!");
  await emptyStore(server);
});

test("the first release imports an export in pieces, and its tokens and rows carry over", async () => {
  const [source, owner] = [await server.newOwner(), await server.newOwner({ quota: { bytes: 50_000 } })];
  await source.save({ session: "run", parts: { history: { text: "one" } } });
  const { id } = await source.ok("GET", "/v1/sessions/run/export?resumable=true");
  const archive = (await source.send("GET", `/v1/sessions/run/export?id=${id}`)).bytes;
  const request = { scopes: ["read", "write"], session: "run" };
  const sandbox = await withOldWorker(server, async () => {
    const { head } = await owner.ok("POST", "/v1/imports", archive);
    expect(String(await owner.part(head, "history"))).toBe("one");
    const limited = server.client((await owner.ok("POST", "/v1/tokens", request)).token);
    await limited.save({ session: "helper", parentSession: "run", notes: "n".repeat(60_000) });
    await limited.save({ session: "helper", notes: "n".repeat(30_000) });
    return limited;
  });
  await sandbox.save({ session: "helper" });
  expect((await owner.send("POST", "/v1/tokens", { ...request, session: "helper" })).status).toBe(409);
  expect((await owner.ok("GET", "/v1/usage")).recordBytes).toBeGreaterThan(90_000 - 65_536);
});

test("the first release's Worker leaves alone the encrypted data that it cannot read", async () => {
  const server = await new TestServer({ CAIRN_ENCRYPTION_KEYS: keyEntry("a") }).start();
  onTestFinished(() => server.stop());
  const owner = await server.newOwner();
  const append = (part) => owner.save({ session: "s", parts: { history: { ...part, append: true } } });
  const unwanted = await owner.save({ session: "s", parts: { history: { text: "one" }, dead: { text: "dead" } } });
  const { id } = await owner.save({ session: "s", parts: { history: { text: " two", append: true }, dead: null } });
  const large = await owner.save({
    session: "large",
    parts: { p: { uploads: [await owner.upload(noise(1, 100_000))] } },
  });
  const upload = await owner.upload(Buffer.from(" four"));
  const noted = await owner.save({ session: "noted", notes: "a note", vars: { a: 1 } });

  const last = await withOldWorker(server, async () => {
    expect((await owner.send("GET", `/v1/checkpoints/${id}/parts/history`)).status).toBe(503);
    expect((await owner.send("PATCH", `/v1/checkpoints/${noted.id}`, { name: "renamed" })).status).toBe(500);
    await append({ text: " three" });
    await owner.ok("DELETE", `/v1/checkpoints/${unwanted.id}`);
    const saved = await append({ uploads: [upload] });
    await owner.send("POST", "/v1/verify", { deep: true });
    await server.admin.ok("POST", "/v1/admin/sweep");
    return saved;
  });
  expect((await statusOf(server)).damage.logs).toBe(0);
  expect(await owner.ok("GET", `/v1/checkpoints/${noted.id}`)).toEqual(noted);
  for (const _ of ["as left", "swept"]) {
    expect((await owner.part(last.id, "history")).toString()).toBe("one two three four");
    expect((await owner.part(large.id, "p")).equals(noise(1, 100_000))).toBe(true);
    expect((await verifyAll(owner, { deep: true })).problems).toEqual([]);
    expect(await server.sweep()).toMatchObject({ failures: 0 });
  }
});
