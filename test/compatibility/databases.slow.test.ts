import { emptyStore, leftovers } from "../harness/leftovers.js";
import { killMoveAt, move, PACKED, saveInPack } from "../harness/moves.js";
import { statusOf, verifyAll } from "../harness/operations.js";
import { TestServer } from "../harness/server.js";
import { withOldWorker } from "./old-worker.js";
import { openStore } from "./open-store.js";
import { everything } from "./stored.js";

test("the first release's store grows to four databases, and its owner is moved with all that it has", async () => {
  const { server, owner, expected } = await openStore("1", { databases: 4 });
  const { id } = (await owner.ok("GET", "/v1/me")).owner;
  const checkpoint = expected.checkpoints[0].id;
  const { secret } = await withOldWorker(server, () => owner.ok("POST", "/v1/shares", { checkpoint }));
  await move(server, id, 4);
  for (const _ of ["as moved", "swept"]) {
    expect(await everything(owner)).toMatchObject(expected);
    expect((await server.client(secret).ok("GET", "/v1/shared")).id).toBe(checkpoint);
    expect((await verifyAll(owner, { deep: true })).problems).toEqual([]);
    expect(await server.sweep()).toMatchObject({ failures: 0, orphansFound: 0, packsMissing: 0 });
  }
  expect((await statusOf(server)).databases.map(({ owners }) => owners)).toEqual([0, 0, 0, 1]);

  const before = await owner.ok("GET", "/v1/sessions/run/latest?include=parts");
  const saved = await owner.save({ session: "run", parts: { history: { text: "more", append: true } } });
  expect(String(await owner.part(saved.id, "history"))).toBe(`${before.parts.history.text}more`);
  await server.advance(400 * 86_400);
  await emptyStore(server);
  expect(await leftovers(server)).toEqual({});
});

test("after a rollback, the first release takes no pack of a moved owner, and spoils no move that is under way", async () => {
  const server = await new TestServer({}, { databases: 2 }).start();
  onTestFinished(() => server.stop());
  const owners = await Promise.all([1, 2, 1, 2, 1].map((database) => server.newOwner({ database })));
  const [left, came, frozen, coming, stayed] = owners;
  for (const owner of owners) owner.saved = await saveInPack(owner);
  await move(server, left.id, 2);
  await move(server, came.id, 1);
  await killMoveAt(server, frozen.id, 2, "clearing");
  await killMoveAt(server, coming.id, 1, "copied");

  await withOldWorker(server, async () => {
    const save = async (owner) => (await owner.send("POST", "/v1/checkpoints", { session: "old" })).status;
    expect([await save(left), await save(frozen), await save(stayed)]).toEqual([401, 503, 201]);
    await frozen.ok("PATCH", `/v1/checkpoints/${frozen.saved.id}`, { pinned: true });
    expect(await server.admin.ok("POST", "/v1/admin/sweep")).toMatchObject({ orphansFound: 0, objectsDeleted: 0 });
  });
  await expect(move(server, frozen.id, 2)).rejects.toThrow("0.1.0 has run");
  await expect(move(server, coming.id, 1)).rejects.toThrow("0.1.0 has run");
  await move(server, frozen.id, 2);
  await move(server, coming.id, 1);
  expect((await frozen.ok("GET", `/v1/checkpoints/${frozen.saved.id}`)).pinned).toBe(true);
  await server.sweep();
  for (const owner of owners) expect((await owner.part(owner.saved.id, "p")).equals(PACKED)).toBe(true);
  expect((await statusOf(server)).damage.logs).toBe(0);
});
