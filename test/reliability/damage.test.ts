import { Cairn } from "../../src/client/index.js";
import { base64, noise } from "../harness/data.js";
import { expectError } from "../harness/errors.js";
import { emptyStore, leftovers } from "../harness/leftovers.js";
import { flipped, namedBy, newestPack, statusOf, verifyAll } from "../harness/operations.js";
import { useServer } from "../harness/server.js";

const server = useServer();
beforeEach(() => emptyStore(server));

const inPack = (change) => async (id) => {
  const key = await newestPack(server, id, "history");
  await server.setObject(key, change(await server.getObject(key)));
};
const inTail = (change) => async () => {
  const [{ id, data }] = await server.sql("SELECT id, data FROM tails ORDER BY start DESC LIMIT 1");
  const changed = change(Buffer.from(data, "base64"));
  if (changed) await server.sql("UPDATE tails SET data = ? WHERE id = ?", base64(changed), id);
  else await server.sql("DELETE FROM tails WHERE id = ?", id);
};
const cut = (bytes) => bytes.subarray(0, -1);
const PACKED = 70_000;
const HARMS = [
  { what: "a flipped bit in a pack", size: PACKED, harm: inPack(flipped), needsBytes: true },
  { what: "a cut pack", size: PACKED, harm: inPack(cut) },
  { what: "an emptied pack", size: PACKED, harm: inPack(() => Buffer.alloc(0)) },
  { what: "a removed pack", size: PACKED, harm: inPack(() => null) },
  { what: "a flipped bit in a tail", size: 900, harm: inTail(flipped), needsBytes: true },
  { what: "a cut tail", size: 900, harm: inTail(cut) },
  { what: "a removed tail", size: 900, harm: inTail(() => null) },
];

/** A history of three steps, of which the second is the one to damage, and a fork of the last. */
async function harmedHistory({ size, harm }) {
  const owner = await server.newOwner();
  const steps = [noise(1, size), noise(2, size), noise(3, 500)];
  const append = (bytes) => owner.save({ session: "s", parts: { history: { base64: base64(bytes), append: true } } });
  const first = await append(steps[0]);
  const second = await append(steps[1]);
  await harm(second.id);
  const third = await append(steps[2]);
  const fork = await owner.ok("POST", `/v1/checkpoints/${third.id}/fork`, { session: "fork" });
  return { owner, steps, first, third, affected: [second.id, third.id, fork.id].sort() };
}

test.for(HARMS)("after $what, no reader gets wrong bytes and the session goes on", async (harm) => {
  const { owner, steps, first, third, affected } = await harmedHistory(harm);
  for (const path of [`checkpoints/${third.id}/parts/history`, "sessions/s/latest?include=parts"])
    expectError(await owner.send("GET", `/v1/${path}`), 500, "DATA_CORRUPT");
  expect((await owner.part(first.id, "history")).equals(steps[0])).toBe(true);
  expect(await namedBy(owner)).toEqual(affected);

  const append = { session: "s", parts: { history: { text: "more", append: true } } };
  expectError(await owner.send("POST", "/v1/checkpoints", append), 409, "BASE_GONE", "damaged");
  const whole = Buffer.concat(steps);
  await owner.save({ session: "s", parts: { history: { base64: base64(whole) } } });
  const next = await owner.save(append);
  await server.sweep();
  expect((await owner.part(next.id, "history")).equals(Buffer.concat([whole, Buffer.from("more")]))).toBe(true);
  expect(await namedBy(owner, { deep: true })).toEqual(affected);

  await emptyStore(server);
  expect(await leftovers(server)).toEqual({});
});

test.for(HARMS)("verify finds $what before any reader does", async (harm) => {
  const { owner, affected } = await harmedHistory(harm);
  const shallow = await verifyAll(owner);
  expect(shallow.bytes).toBe(0);
  expect(shallow.problems.map((problem) => problem.checkpoint).sort()).toEqual(harm.needsBytes ? [] : affected);
  expect(await namedBy(owner, { deep: true })).toEqual(affected);
  expect((await statusOf(server)).damage).toEqual({ logs: 1, owners: [owner.id] });
});

test.for(["application/octet-stream", "text/plain", "application/json"])(
  "damage late in a large part of type %s breaks the transfer off",
  async (contentType) => {
    const owner = await server.newOwner();
    const uploads = [await owner.upload(noise(1, 5_000_000))];
    const { id } = await owner.save({ session: "s", parts: { history: { uploads, contentType } } });
    await inPack(flipped)(id);
    await expect(owner.part(id, "history")).rejects.toThrow("aborted");
  },
);

test("a save cannot keep a part that is known to be damaged, but can drop it", async () => {
  const { owner } = await harmedHistory(HARMS[3]);
  await verifyAll(owner);
  const state = { json: 1 };
  const refused = await owner.send("POST", "/v1/checkpoints", { session: "s", parts: { state } });
  expect(expectError(refused, 409, "BASE_GONE", "cannot be kept").details.parts).toEqual(["history"]);
  expect(Object.keys((await owner.save({ session: "s", parts: { state, history: null } })).parts)).toEqual(["state"]);
});

test("the SDK sends a part whole by itself when its base is damaged", async () => {
  const owner = await server.newOwner();
  const session = new Cairn({ url: server.url, token: owner.token }).session("s");
  const history = noise(1, PACKED);
  await inPack(() => null)((await session.save({ history })).id);
  await verifyAll(owner);
  const grown = Buffer.concat([history, noise(2, 100)]);
  expect((await owner.part((await session.save({ history: grown })).id, "history")).equals(grown)).toBe(true);
});

test("a whole save that meets damage in its base stores everything anew", async () => {
  const { owner, steps } = await harmedHistory(HARMS[0]);
  const edited = flipped(Buffer.concat(steps), 0);
  const { id } = await owner.save({ session: "s", parts: { history: { base64: base64(edited) } } });
  expect((await owner.part(id, "history")).equals(edited)).toBe(true);
});

test("the mark is cleared once the pack is put back and read in full", async () => {
  let restore: () => Promise<unknown>;
  const { owner, third, steps } = await harmedHistory({
    size: PACKED,
    async harm(id) {
      const key = await newestPack(server, id, "history");
      const bytes = await server.getObject(key);
      await server.setObject(key, null);
      restore = () => server.setObject(key, bytes);
    },
  });
  expect(await namedBy(owner)).toHaveLength(3);
  await restore();
  expect(await namedBy(owner, { deep: true })).toEqual([]);
  expect((await statusOf(server)).damage).toEqual({ logs: 0, owners: [] });
  await owner.save({ session: "s", parts: { history: { text: "x", append: true } } });
  expect((await owner.part(third.id, "history")).equals(Buffer.concat(steps))).toBe(true);
});

test.for([HARMS[0], HARMS[3], HARMS[4]])("deleting the checkpoints that $what affects mends the log", async (harm) => {
  const { owner, first, steps, affected } = await harmedHistory(harm);
  await verifyAll(owner, { deep: true });
  for (const id of affected) await owner.ok("DELETE", `/v1/checkpoints/${id}`);
  expect((await server.sweep()).failures).toBe(0);
  expect(await namedBy(owner)).toEqual([]);
  expect((await statusOf(server)).damage.logs).toBe(0);
  expect((await owner.part(first.id, "history")).equals(steps[0])).toBe(true);
});

describe("the sweep's look at the bucket", () => {
  test.for([HARMS[1], HARMS[3]])("notices $what", async (harm) => {
    const { owner } = await harmedHistory(harm);
    await server.advance(86_400);
    await server.cron();
    const { lastSweep, damage } = await statusOf(server);
    expect([lastSweep.packsMissing, damage.owners]).toEqual([1, [owner.id]]);
  });

  test("notices missing packs past the first page", async () => {
    const owner = await server.newOwner();
    const { id } = await owner.save({ session: "s", parts: { history: { base64: base64(noise(1, PACKED)) } } });
    await server.sweep();
    await server.sql(
      `WITH RECURSIVE n (i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n WHERE i < 2100)
      INSERT INTO packs SELECT i, (SELECT id FROM store) || '/0/' || i, 'live', 0, log, 9000000, 1, '' FROM n, packs WHERE key = ?`,
      await newestPack(server, id, "history"),
    );
    expect(await server.sweep()).toMatchObject({ packsMissing: 2100, orphansFound: 0 });
  });

  test("does not take a pack that is saved or replaced meanwhile for a missing one", async () => {
    const owner = await server.newOwner();
    const save = (session) => owner.save({ session, parts: { history: { base64: base64(noise(1, PACKED)) } } });
    await save("old");
    await server.inject({ mode: "pause", op: "list" });
    const sweeping = server.admin.ok("POST", "/v1/admin/sweep");
    await server.paused();
    await save("new");
    await owner.ok("DELETE", "/v1/sessions/old");
    expect((await server.sweep()).objectsDeleted).toBe(1);
    await server.inject();
    expect(await sweeping).toMatchObject({ packsMissing: 0, orphansFound: 0 });
    expect((await statusOf(server)).damage.logs).toBe(0);
  });

  test("deletes an object without a row after the grace period, and none outside the store", async () => {
    const [{ id }] = await server.sql("SELECT id FROM store");
    for (const key of [`${id}/1/orphan`, "other/1/pack"]) await server.setObject(key, noise(1, 10));
    await server.configure({ CAIRN_GC_GRACE_SECONDS: "1000" });
    expect(await server.sweep()).toMatchObject({ orphansFound: 1, objectsDeleted: 0 });
    await server.advance(900);
    expect(await server.sweep()).toMatchObject({ orphansFound: 0, objectsDeleted: 0 });
    await server.advance(101);
    await server.sweep();
    expect(await server.objects()).toEqual([{ key: "other/1/pack", size: 10 }]);
  });
});

test.for(["the sweep", "the save"])("an upload whose damage %s finds is asked for again", async (finder) => {
  const owner = await server.newOwner();
  const uploads = [await owner.upload("lost")];
  for (const { key } of await server.objects()) await server.setObject(key, null);
  // A save reads its uploads back only if there are several.
  if (finder === "the sweep") await server.sweep();
  else uploads.push(await owner.upload("sound"));
  const refused = await owner.send("POST", "/v1/checkpoints", { session: "s", parts: { history: { uploads } } });
  expect(expectError(refused, 404, "NOT_FOUND", uploads[0]).details.reason).toBe("upload");
  expect(await owner.list("/v1/checkpoints")).toEqual([]);
});
