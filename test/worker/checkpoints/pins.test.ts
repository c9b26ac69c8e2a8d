import { expectError } from "../../harness/errors.js";
import { useServer } from "../../harness/server.js";

const server = useServer();
let owner = server.client();
beforeEach(async () => {
  owner = await server.newOwner();
});

/** Each way to delete, with a checkpoint that it would take. */
const DELETES = {
  "the checkpoint": async () => {
    const { id } = await owner.save({ session: "s" });
    return { id, client: owner, path: `/v1/checkpoints/${id}?` };
  },
  "its session, from another namespace": async () => {
    const { id } = await owner.save({ session: "s", namespace: "sub", ttlSeconds: 60 });
    return { id, client: owner, path: "/v1/sessions/s?" };
  },
  "a session two above its own": async () => {
    await owner.save({ session: "s" });
    await owner.save({ session: "child", parentSession: "s" });
    const { id } = await owner.save({ session: "grandchild", parentSession: "child" });
    return { id, client: owner, path: "/v1/sessions/s?" };
  },
  "a session with its forks, by a limited token": async () => {
    const source = await owner.save({ session: "s" });
    const { id } = await owner.ok("POST", `/v1/checkpoints/${source.id}/fork`, { session: "s/f", parentSession: "s" });
    const { token } = await owner.ok("POST", "/v1/tokens", { scopes: ["delete"], session: "s" });
    return { id, client: server.client(token), path: "/v1/sessions/s?forks=true&" };
  },
  "a session with the forks of its forks": async () => {
    const source = await owner.save({ session: "s" });
    const fork = await owner.ok("POST", `/v1/checkpoints/${source.id}/fork`, { session: "f" });
    const { id } = await owner.ok("POST", `/v1/checkpoints/${fork.id}/fork`, { session: "g" });
    return { id, client: owner, path: "/v1/sessions/s?forks=true&" };
  },
  "its owner": async () => {
    const { id } = await owner.save({ session: "s" });
    return { id, client: server.admin, path: `/v1/admin/owners/${owner.id}?` };
  },
};
const pin = (id) => owner.send("PATCH", `/v1/checkpoints/${id}`, { pinned: true });
const exists = async (id) => (await owner.send("GET", `/v1/checkpoints/${id}`)).status === 200;

test.each(Object.keys(DELETES))("a pin holds against deleting %s, unless that is forced", async (name) => {
  const { id, client, path } = await DELETES[name]();
  // The pin comes after the delete has looked, and before it writes.
  await server.inject({ mode: "pause", store: "d1", writes: true });
  const racing = client.send("DELETE", path);
  await server.paused();
  const { session, sequence } = (await pin(id)).body;
  await server.inject();
  for (const response of [
    await racing,
    await client.send("DELETE", path),
    await client.send("DELETE", `${path}dryRun=true`),
  ]) {
    expectError(response, 409, "PINNED", id);
    expect(response.body.error.details).toEqual({ pinned: [{ id, session, sequence }], more: false });
  }
  await client.ok("DELETE", `${path}dryRun=true&force=true`);
  expect(await exists(id)).toBe(true);
  await client.ok("DELETE", `${path}force=true`);
  expect(await exists(id)).toBe(false);
});

test.each(["the checkpoint", "a session two above its own", "its owner"])(
  "a pin that loses the race with deleting %s is not acknowledged",
  async (name) => {
    const { id, client, path } = await DELETES[name]();
    await server.inject({ mode: "pause", store: "d1", writes: true });
    const pinning = pin(id);
    await server.paused();
    await client.ok("DELETE", path);
    await server.inject();
    expectError(await pinning, 404, "NOT_FOUND");
  },
);

test("a pin in a fork that stays, or one that the owner's ceiling has expired, holds nothing", async () => {
  await server.admin.ok("PATCH", `/v1/admin/owners/${owner.id}`, { retention: { ceilingSeconds: 100 } });
  await owner.save({ session: "s", pinned: true });
  await server.advance(101);
  const { id } = await owner.save({ session: "s" });
  const fork = await owner.ok("POST", `/v1/checkpoints/${id}/fork`, { session: "f", pinned: true });
  await owner.ok("DELETE", "/v1/sessions/s");
  expect(await exists(fork.id)).toBe(true);
});

test("looking for pins reads no other checkpoint, and lists at most 20", async () => {
  const { id } = await owner.save({ session: "s" });
  await server.sql(
    `WITH RECURSIVE n (i) AS (SELECT 2 UNION ALL SELECT i + 1 FROM n WHERE i < 2000)
    INSERT INTO checkpoints (id, owner, position, session, sequence, namespace, pinned, created_by, created_at, born_at, fields)
    SELECT id || i, owner, position + i, session, i, namespace, i > 1900, created_by, created_at, born_at, fields FROM checkpoints, n WHERE id = ?`,
    id,
  );
  await server.calls();
  const { details } = (await owner.send("DELETE", "/v1/sessions/s")).body.error;
  expect([details.pinned.length, details.more]).toEqual([20, true]);
  expect((await server.calls()).reduce((rows, call) => rows + call.rowsRead, 0)).toBeLessThan(150);
});
