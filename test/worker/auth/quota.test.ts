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
