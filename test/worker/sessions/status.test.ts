import { expectError } from "../../harness/errors.js";
import { useServer } from "../../harness/server.js";

const DAY = 86_400;
const server = useServer();
let owner = server.client();
beforeEach(async () => {
  owner = await server.newOwner();
});

const save = (key, fields = {}) => owner.save({ session: "s", key, name: key, status: "running", ...fields });
const attach = (key, status) =>
  owner.ok("POST", "/v1/sessions/s/attachments", { key, attachments: { note: { text: status, status } } });
const status = async (session = "s") => (await owner.ok("GET", `/v1/sessions/${session}`)).status;
const listed = async (query) => (await owner.list(`/v1/sessions?${query}`)).map(({ id }) => id);
/** The same before and after a sweep. */
async function live() {
  const names = async () => (await owner.list("/v1/checkpoints?order=asc")).map(({ name }) => name).join(" ");
  const before = await names();
  await server.sweep();
  expect(await names()).toBe(before);
  expect((await owner.ok("GET", "/v1/sessions/s")).checkpointCount).toBe(before.split(" ").filter(Boolean).length);
  return before;
}

test("an attachment's status holds while its checkpoint is the head, whichever of the two comes first", async () => {
  await save("a");
  await attach("c", "waiting");
  await attach("lost-a-race", "failed");
  await save("b");
  expect(await status()).toBe("running");
  const c = await save("c");
  await attach("b", "failed");
  expect(await status()).toBe("waiting");
  expect((await owner.ok("POST", `/v1/checkpoints/${c.id}/fork`, { session: "fork" })).expiresAt).toBeNull();
  expect(await status("fork")).toBe("waiting");

  const d = await save("d", { status: "completed" });
  expect(await status()).toBe("completed");
  await owner.ok("POST", `/v1/checkpoints/${d.id}/fork`, { session: "other" });
  expect(await status("other")).toBe("running");
  await owner.ok("DELETE", `/v1/checkpoints/${d.id}`);
  expect(await status()).toBe("waiting");
  await attach("c", "running");
  expect(await status()).toBe("running");

  const both = { x: { text: "", status: "waiting" }, y: { text: "", status: "failed" } };
  await save("e", { attachments: { e: both } });
  expect(await status()).toBe("waiting");
  const inSubgraph = { namespace: "sub", key: "k", attachments: both };
  expectError(await owner.send("POST", "/v1/sessions/s/attachments", inSubgraph), 400, "BAD_REQUEST");
});

test("sessions are listed by one status or by several, page by page", async () => {
  const statuses = ["waiting", "running", "failed", "interrupted", "waiting", "completed", "waiting"];
  for (const [index, status] of statuses.entries()) await owner.ok("PUT", `/v1/sessions/s${index}`, { status });
  await owner.ok("DELETE", "/v1/sessions/s6");
  expect(await listed("status=waiting&limit=1")).toEqual(["s4", "s0"]);
  expect(await listed("status=waiting,failed&limit=2&order=asc")).toEqual(["s0", "s2", "s4"]);
  expect(await listed("status=failed&status=interrupted")).toEqual(["s3", "s2"]);
  for (const bad of ["", "paused"])
    expectError(await owner.send("GET", `/v1/sessions?status=${bad}`), 400, "BAD_REQUEST");
});

test("a wait keeps what is live, revives nothing, and leaves a whole window to go on in", async () => {
  await save("expired");
  await server.advance(20 * DAY);
  await save("old");
  await save("brief", { ttlSeconds: 15 * DAY });
  await server.advance(11 * DAY);
  await save("asks");
  await attach("asks", "waiting");
  expect(await live()).toBe("old brief asks");
  await server.advance(400 * DAY);
  expect(await live()).toBe("old asks");
  expect(await owner.ok("GET", "/v1/sessions/s")).toMatchObject({ status: "waiting", expiresAt: null });

  await attach("asks", "running");
  await server.advance(29 * DAY);
  expect(await live()).toBe("old asks");
  // A second question keeps the old head, but not the history behind it.
  await attach("asks", "waiting");
  await server.advance(100 * DAY);
  expect(await live()).toBe("asks");
  await attach("asks", "failed");
  await server.advance(30 * DAY + 1);
  expect(await live()).toBe("");
});

test("once a run that waited is completed, its old checkpoints expire", async () => {
  await save("asks", { status: "waiting" });
  await server.advance(40 * DAY);
  await save("acts");
  expect(await live()).toBe("asks acts");
  await save("done", { status: "completed" });
  expect(await live()).toBe("acts done");
});

test("the owner's ceiling ends a wait, which is listed as expiring before that", async () => {
  await server.admin.ok("PATCH", `/v1/admin/owners/${owner.id}`, { retention: { ceilingSeconds: 90 * DAY } });
  const soon = async () => (await owner.ok("GET", "/v1/usage")).expiringSoon;
  await save("asks");
  await owner.ok("PUT", "/v1/sessions/s", { status: "waiting" });
  await server.advance(29 * DAY);
  expect(await soon()).toEqual([]);
  await server.advance(55 * DAY);
  expect(await live()).toBe("asks");
  expect(await soon()).toMatchObject([{ session: "s" }]);
  await server.advance(6 * DAY);
  expect(await live()).toBe("");
  expect(await owner.list("/v1/sessions?status=waiting")).toMatchObject([{ id: "s", head: null }]);
});

test("an imported session has its labels, and still waits", async () => {
  await save("asks", { status: "waiting", labels: { user: "ann" } });
  const archive = (await owner.send("GET", "/v1/sessions/s/export")).bytes;
  owner = await server.newOwner();
  await owner.ok("POST", "/v1/imports", archive);
  await server.advance(40 * DAY);
  expect(await live()).toBe("asks");
  expect(await listed('status=waiting&labels={"user":"ann"}')).toEqual(["s"]);
});
